"""Guesses that give a topology a better claim to the room that there is."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.snapshot import MAX_AMOUNT
from apps.engine.wording import counted
from apps.scheduling.analysis.promises import amount, totals
from apps.scheduling.analysis.remedies.ladders import Case, Ladder, Proposal, once, requests_of


def lift_hold(case: Case) -> Iterator[Ladder]:
    if case.snapshot.settings.hold:
        yield once("lift_hold", ("Lift the hold on the cluster", [ops.SetSettings(hold=False)]))


def change_priority(case: Case) -> Iterator[Ladder]:
    topology = case.topology
    # Equal priorities go by uptime, so passing an older topology takes one less.
    passing = {t.priority - (t.queue_key[1:] < topology.queue_key[1:]) for t in case.ahead}
    values = sorted({max(0, value) for value in passing} - {topology.priority}, reverse=True)

    def propose(rung: int) -> Proposal:
        return case.edit(
            f"Change its priority from {topology.priority} to {values[rung]}", priority=values[rung]
        )

    yield Ladder("priority", len(values), propose, reorders=True)


def raise_guarantee(case: Case) -> Iterator[Ladder]:
    """The order goes by the resource that a tenant is shortest of, as a share of the cluster.

    So each rung guarantees the queue up to this topology, plus or minus the same share of every resource.
    """
    if case.slots_only:
        return
    tenant = case.tenant
    capacity = {name: total / 1000 for name, total in totals(case.snapshot.supervisors).items()}
    has = {"cpu": tenant.cpu, "memory": tenant.memory} | tenant.resources
    wants = requests_of(
        [t for t in case.ahead if not t.best_effort or case.topology.best_effort] + [case.topology]
    )
    generic = case.snapshot.settings.priority_strategy == "generic"
    steps = {
        "cpu": 100 if capacity["cpu"] > 2000 else 10,
        "memory": 1024 if capacity["memory"] > 20480 else 128,
    }
    steps |= dict.fromkeys(sorted(capacity.keys() - steps.keys()) if generic else (), 1)
    rungs = max(1, *(math.ceil(capacity[name] / step) for name, step in steps.items()))

    def propose(rung: int) -> Proposal:
        raised = {}
        for name, step in steps.items():
            level = wants[name] + (rung / rungs - 1) * capacity[name]
            value = min(math.ceil(round(level / step, 6)) * step, capacity[name], MAX_AMOUNT)
            if value > has.get(name, 0):
                raised[name] = value
        figures = " and ".join(amount(name, value) for name, value in raised.items())
        change = replace(
            ops.SetGuarantee(tenant.name), **{n: v for n, v in raised.items() if n in ("cpu", "memory")}
        )
        if others := {name: value for name, value in raised.items() if name not in ("cpu", "memory")}:
            change.resources = tenant.resources | others
        return f"Raise {tenant.name}'s guarantee to {figures}", [change]

    yield Ladder("guarantee", 2 * rungs + 1, propose, reorders=True)


def grow_pool(case: Case) -> Iterator[Ladder]:
    tenant = case.tenant

    def propose(rung: int) -> Proposal:
        nodes = tenant.isolated_nodes + rung + 1
        summary = f"Raise {tenant.name}'s isolated pool to {counted(nodes, 'supervisor')}"
        return summary, [ops.SetGuarantee(tenant.name, isolated_nodes=nodes)]

    if case.slots_only:
        yield Ladder("guarantee", len(case.snapshot.supervisors) - tenant.isolated_nodes, propose, guess=0)


def switch_best_effort(case: Case) -> Iterator[Ladder]:
    if case.topology.best_effort:
        yield once("best_effort", case.edit("Make it ordinary work, not best-effort", best_effort=False))
    elif any(node.revocable for node in case.snapshot.supervisors):
        summary = "Mark it best-effort, to run on capacity that can be taken back"
        yield once("best_effort", case.edit(summary, best_effort=True))
