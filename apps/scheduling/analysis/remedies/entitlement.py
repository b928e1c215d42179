"""Candidates that give a topology a better claim to the room that there is."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.charges import total_of
from apps.engine.snapshot import MAX_AMOUNT
from apps.engine.units import amount
from apps.engine.wording import counted
from apps.scheduling.analysis.remedies.candidates import (
    Candidate,
    Proposal,
    WaitingTopology,
    one_size,
    requests_of,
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


def raise_guarantee(waiting: WaitingTopology) -> Iterator[Candidate]:
    """The order goes by the resource that a tenant is shortest of, as a share of the cluster.

    So each size guarantees the queue up to this topology, plus or minus the same share of every resource.
    """
    if waiting.slots_only:
        return
    tenant = waiting.tenant
    capacity = {name: total / 1000 for name, total in total_of(waiting.snapshot.supervisors).items()}
    has = {"cpu": tenant.cpu, "memory": tenant.memory} | tenant.resources
    reserved = {name: has.get(name, 0) - own for name, own in waiting.standing(tenant.name).amounts.items()}
    wants = requests_of(
        [t for t in waiting.ahead if not t.best_effort or waiting.topology.best_effort] + [waiting.topology]
    )
    generic = waiting.snapshot.settings.priority_strategy == "generic"
    steps = {
        "cpu": 100 if capacity["cpu"] > 2000 else 10,
        "memory": 1024 if capacity["memory"] > 20480 else 128,
    }
    steps |= dict.fromkeys(sorted(capacity.keys() - steps.keys()) if generic else (), 1)
    sizes = max(1, *(math.ceil(capacity[name] / step) for name, step in steps.items()))

    def propose(size: int) -> Proposal:
        raised = {}
        for name, step in steps.items():
            level = wants[name] + (size / sizes - 1) * capacity[name]
            value = min(math.ceil(round(level / step, 6)) * step, capacity[name], MAX_AMOUNT)
            if value > has.get(name, 0):
                raised[name] = value - reserved.get(name, 0)
        figures = " and ".join(amount(name, value) for name, value in raised.items())
        change = replace(
            ops.SetGuarantee(tenant.name), **{n: v for n, v in raised.items() if n in ("cpu", "memory")}
        )
        if others := {name: value for name, value in raised.items() if name not in ("cpu", "memory")}:
            change.resources = tenant.resources | others
        return f"Raise {tenant.name}'s guarantee to {figures}", [change]

    yield Candidate("guarantee", 2 * sizes + 1, propose, reorders=True)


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
