"""How one plan differs from another, for each topology and for each tenant."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from apps.clusters.state import ClusterState
from apps.engine.accounting import Amounts, Ledger, TenantUse, Utilization
from apps.engine.difference import by_topology, in_both, missing, squeezed
from apps.engine.plans import Plan
from apps.engine.snapshot import Snapshot, Topology
from apps.engine.stops import irreplaceable

Kind = Literal["evicted", "killed", "waiting", "started", "moved"]
KINDS: tuple[Kind, ...] = ("evicted", "killed", "waiting", "started", "moved")


class Effect(Struct):
    """What would happen to one topology."""

    kind: Kind
    topology: str
    name: str
    tenant: str
    stopped_workers: int = 0
    new_workers: int = 0
    for_: str | None = field(default=None, name="for")
    reason: str | None = None


class Effects(Struct, kw_only=True):
    """Topology ids, each in at most one of the first five lists, with an entry of `details` for each."""

    started: list[str]
    moved: list[str]
    evicted: list[str]
    killed: list[str]
    waiting: list[str]
    squeezed: list[str]  # also in `moved`: under the multitenant scheduler, these would run on fewer workers
    restarted_workers: int
    details: list[Effect]


class TenantStanding(Struct):
    guarantee: Amounts
    used: Amounts
    utilization: Utilization
    running: int
    pending: int


class TenantShift(Struct):
    name: str
    before: TenantStanding | None
    after: TenantStanding | None


class ClusterStanding(Struct):
    """Here `utilization` is used ÷ capacity, revocable capacity included."""

    capacity: Amounts
    guarantees: Amounts
    used: Amounts
    utilization: Utilization
    running: int
    pending: int

    @classmethod
    def of(cls, ledger: Ledger) -> "ClusterStanding":
        totals = ledger.totals
        share = Utilization.of(totals.used, Amounts.total([totals.capacity, totals.revocable]))
        return cls(totals.capacity, totals.guarantees, totals.used, share, totals.running, totals.pending)


def effects_of(state: ClusterState, baseline: Plan, edited: ClusterState, plan: Plan) -> Effects:
    """`baseline` is the plan of `state`, and `plan` that of `edited`."""
    found = [
        *_of_survivors(state, baseline, edited, plan),
        *_of_killed(state.snapshot, baseline, edited.snapshot),
    ]
    details = sorted(found, key=lambda effect: (KINDS.index(effect.kind), effect.topology))
    return Effects(
        **{kind: [effect.topology for effect in details if effect.kind == kind] for kind in KINDS},
        squeezed=[effect.topology for effect in details if effect.kind == "moved" and effect.reason],
        restarted_workers=sum(effect.stopped_workers for effect in details if effect.kind != "killed"),
        details=details,
    )


def tenant_shifts(before: Ledger, after: Ledger) -> list[TenantShift]:
    """Only the tenants whose figures change."""
    shifts = (
        TenantShift(name, _standing(before.tenants.get(name)), _standing(after.tenants.get(name)))
        for name in sorted(before.tenants.keys() | after.tenants.keys())
    )
    return [shift for shift in shifts if shift.before != shift.after]


def _standing(use: TenantUse | None) -> TenantStanding | None:
    return TenantStanding(use.guarantee, use.used, use.utilization, use.running, use.pending) if use else None


def _of_survivors(state: ClusterState, baseline: Plan, edited: ClusterState, plan: Plan) -> Iterator[Effect]:
    # A worker restarts if it runs now, would run on, and is stopped by the changes or by the plan.
    # One that the changes stop counts even if the plan puts the same executors in the same slot.
    running_on = in_both(state.planner_input.workers, baseline.workers)
    stopped_workers = missing(running_on, in_both(edited.planner_input.workers, plan.workers))
    restarted = by_topology(stopped_workers)
    added = by_topology(missing(plan.workers, missing(baseline.workers, stopped_workers)))
    losers = restarted + by_topology(missing(baseline.workers, plan.workers))
    squeezes = squeezed(edited.planner_input, by_topology(baseline.workers), by_topology(plan.workers))
    evictions = {eviction.topology: eviction for eviction in plan.evictions}
    for topology in edited.snapshot.topologies:
        key, was, will = topology.id, baseline.topologies.get(topology.id), plan.topologies[topology.id]
        ran = was is not None and was.state == "running"
        stopped, new = restarted[key], added[key]
        if will.state == "running":
            if not ran:
                yield _effect("started", topology, stopped, new)
            elif stopped or key in squeezes:
                yield replace(_effect("moved", topology, stopped, new), reason=squeezes.get(key))
        elif key in losers:
            effect = _effect("evicted", topology, stopped, new)
            if eviction := evictions.get(key):
                effect.for_, effect.reason = eviction.for_, eviction.reason
            else:
                effect.reason = irreplaceable(will.reason)
            yield effect
        elif ran or was is None:
            yield Effect("waiting", key, topology.name, topology.owner, reason=will.reason)


def _of_killed(snapshot: Snapshot, baseline: Plan, edited: Snapshot) -> Iterator[Effect]:
    left = {topology.id for topology in edited.topologies}
    if killed := [topology for topology in snapshot.topologies if topology.id not in left]:
        workers = by_topology(baseline.workers)
        yield from (_effect("killed", topology, workers[topology.id], 0) for topology in killed)


def _effect(kind: Kind, topology: Topology, stopped: int, new: int) -> Effect:
    return Effect(kind, topology.id, topology.name, topology.owner, stopped, new)
