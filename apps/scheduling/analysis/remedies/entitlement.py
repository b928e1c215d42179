"""Candidates that give a topology a better claim to the room that there is."""

from collections.abc import Iterator

from apps.engine import changes as ops
from apps.engine.wording import counted
from apps.scheduling.analysis.remedies.candidates import (
    Candidate,
    Proposal,
    WaitingTopology,
    one_size,
)


def lift_hold(waiting: WaitingTopology) -> Iterator[Candidate]:
    if waiting.snapshot.settings.hold:
        yield one_size("lift_hold", ("Lift the hold on the cluster", [ops.SetSettings(hold=False)]))


def change_priority(waiting: WaitingTopology) -> Iterator[Candidate]:
    topology = waiting.topology
    # Equal priorities go by uptime, so passing an older topology takes one less.
    passing = {t.priority - (t.queue_key[1:] < topology.queue_key[1:]) for t in waiting.ahead}
    values = sorted({max(0, value) for value in passing} - {topology.priority}, reverse=True)

    def propose(size: int) -> Proposal:
        return waiting.edit(
            f"Change its priority from {topology.priority} to {values[size]}", priority=values[size]
        )

    yield Candidate("priority", len(values), propose, reorders=True)


def grow_pool(waiting: WaitingTopology) -> Iterator[Candidate]:
    tenant = waiting.tenant

    def propose(size: int) -> Proposal:
        supervisors = tenant.isolated_nodes + size + 1
        summary = f"Raise {tenant.name}'s isolated pool to {counted(supervisors, 'supervisor')}"
        return summary, [ops.SetGuarantee(tenant.name, isolated_nodes=supervisors)]

    if waiting.slots_only:
        yield Candidate(
            "guarantee", len(waiting.snapshot.supervisors) - tenant.isolated_nodes, propose, guess=0
        )


def switch_best_effort(waiting: WaitingTopology) -> Iterator[Candidate]:
    if waiting.topology.best_effort:
        yield one_size(
            "best_effort", waiting.edit("Make it ordinary work, not best-effort", best_effort=False)
        )
    elif any(supervisor.revocable for supervisor in waiting.snapshot.supervisors):
        summary = "Mark it best-effort, to run on capacity that can be taken back"
        yield one_size("best_effort", waiting.edit(summary, best_effort=True))
