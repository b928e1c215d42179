"""How one plan differs from another, for each topology and for each tenant."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct, field

from apps.engine.accounting import Amounts, Ledger, TenantUse, Utilization
from apps.engine.plans import Plan
from apps.engine.snapshot import Snapshot, Topology, Worker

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
    """Topology ids, each in at most one list, with an entry of `details` for each."""

    started: list[str]
    moved: list[str]
    evicted: list[str]
    killed: list[str]
    waiting: list[str]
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


def effects_of(snapshot: Snapshot, baseline: Plan, edited: Snapshot, plan: Plan) -> Effects:
    """`baseline` is the plan of `snapshot`, and `plan` that of `edited`."""
    found = [*_of_survivors(snapshot, baseline, edited, plan), *_of_killed(snapshot, baseline, edited)]
    details = sorted(found, key=lambda effect: (KINDS.index(effect.kind), effect.topology))
    return Effects(
        **{kind: [effect.topology for effect in details if effect.kind == kind] for kind in KINDS},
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


def _of_survivors(snapshot: Snapshot, baseline: Plan, edited: Snapshot, plan: Plan) -> Iterator[Effect]:
    gone = _only_in(baseline.workers, plan.workers)
    losers = {worker.topology for worker in gone}
    # Two plans can place a new worker differently. Only one that exists now can be restarted.
    unborn = set(map(id, _only_in(baseline.workers, snapshot.workers)))
    restarted = Counter(worker.topology for worker in gone if id(worker) not in unborn)
    added = Counter(worker.topology for worker in _only_in(plan.workers, baseline.workers))
    evictions = {eviction.topology: eviction for eviction in plan.evictions}
    for topology in edited.topologies:
        key, was, will = topology.id, baseline.topologies.get(topology.id), plan.topologies[topology.id]
        ran = was is not None and was.state == "running"
        stopped, new = restarted[key], added[key]
        if will.state == "running":
            if not ran or stopped:
                yield _effect("moved" if ran else "started", topology, stopped, new)
        elif key in losers:
            effect = _effect("evicted", topology, stopped, new)
            if eviction := evictions.get(key):
                effect.for_, effect.reason = eviction.for_, eviction.reason
            else:
                effect.reason = f"It loses workers that cannot be replaced. {will.reason}"
            yield effect
        elif ran or was is None:
            yield Effect("waiting", key, topology.name, topology.owner, reason=will.reason)


def _of_killed(snapshot: Snapshot, baseline: Plan, edited: Snapshot) -> Iterator[Effect]:
    left = {topology.id for topology in edited.topologies}
    if killed := [topology for topology in snapshot.topologies if topology.id not in left]:
        workers = Counter(worker.topology for worker in baseline.workers)
        yield from (_effect("killed", topology, workers[topology.id], 0) for topology in killed)


def _effect(kind: Kind, topology: Topology, stopped: int, new: int) -> Effect:
    return Effect(kind, topology.id, topology.name, topology.owner, stopped, new)


def _only_in(workers: list[Worker], others: list[Worker]) -> list[Worker]:
    # A plan passes on the workers that it leaves alone, so identity settles nearly all of them.
    shared = set(map(id, workers)) & set(map(id, others))
    slots = {(w.supervisor, w.port): (w.topology, w.executors) for w in others if id(w) not in shared}
    rest = (worker for worker in workers if id(worker) not in shared)
    return [w for w in rest if slots.get((w.supervisor, w.port)) != (w.topology, w.executors)]
