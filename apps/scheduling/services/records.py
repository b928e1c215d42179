"""Keeps what each round did, and why."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from msgspec.structs import replace

from apps.clusters.database import batches, keep_newest
from apps.clusters.history.recording import record_evictions
from apps.clusters.models import Cluster, Outcome
from apps.engine.accounting import account
from apps.engine.collecting import grouped
from apps.engine.difference import Difference, by_topology, squeezed
from apps.engine.order import covered_topologies
from apps.engine.pace import described
from apps.engine.plans import Move, Plan
from apps.engine.snapshot import Snapshot, Topology
from apps.engine.stops import Stop, irreplaceable
from apps.scheduling.models import Event, Round
from apps.scheduling.selectors.causes import joined
from apps.scheduling.services.entitlement import entitlement

ROUNDS_KEPT = 5000


def record_round(
    *,
    cluster: Cluster,
    snapshot: Snapshot,
    difference: Difference,
    plan: Plan | None,
    now: datetime,
    trigger: str,
    stops: Sequence[Stop] = (),
    causes: Mapping[str, str] | None = None,
) -> Round:
    """Records what really happened: one event for each topology, which counts each stopped worker once.

    `plan` gives the reasons, and is None when Storm decided. `stops` explain the workers that no plan
    stopped; but for kills, `difference` counts them too. `causes` are by topology.
    Call it under the cluster's lock, and before `store_advice`, to which it compares the reasons for waiting.
    """
    events = [
        *_events(cluster, snapshot, difference, plan, stops),
        *_stopped_before_a_kill(snapshot, stops),
        *_new_waits(cluster, snapshot, difference, plan),
    ]
    killed_by = {stop.topology: stop.cause for stop in stops if stop.code == "killed"}
    for event in events:
        own = killed_by[event.topology] if event.kind == Event.Kind.KILLED else event.cause
        event.cause = own or (causes or {}).get(event.topology, "")
    trigger = joined([event.cause for event in events if event.cause]) or trigger
    seconds = plan.seconds if plan else 0
    if not events:
        return record_quiet_rounds(cluster=cluster, trigger=trigger, now=now, seconds=seconds)
    record = cluster.rounds.create(
        first_at=now,
        at=now,
        revision=cluster.revision,
        trigger=trigger,
        seconds=seconds,
        restarted_workers=difference.restarted,
    )
    for event in events:
        event.round = record
    Event.objects.bulk_create(events, batch_size=1000)
    record_evictions(
        cluster,
        evicted=[event.tenant for event in events if event.kind == Event.Kind.EVICTED],
        revoked=[event.tenant for event in events if event.kind == Event.Kind.REVOKED],
        now=now,
    )
    return record


def record_quiet_rounds(
    *, cluster: Cluster, trigger: str, now: datetime, seconds: float = 0, count: int = 1
) -> Round:
    """Rounds that changed nothing. They join the last record, if that is of the same."""
    record = cluster.rounds.first()
    if not record or record.trigger != trigger or record.events.exists():
        record = Round(cluster=cluster, first_at=now, trigger=trigger, repeats=0)
    record.repeats += count
    record.at, record.revision, record.seconds = now, cluster.revision, seconds
    record.save()
    return record


def _events(
    cluster: Cluster, snapshot: Snapshot, difference: Difference, plan: Plan | None, stops: Sequence[Stop]
) -> Iterator[Event]:
    topologies = {topology.id: topology for topology in snapshot.topologies}
    evictions = {eviction.topology: eviction for eviction in plan.evictions} if plan else {}
    ledger = account(snapshot) if evictions else None
    inside = covered_topologies(snapshot, plan.running) if plan and evictions else set()
    stops_of: dict[str, list[Stop]] = {}
    for stop in (stop for stop in stops if stop.code != "killed"):
        stops_of.setdefault(stop.topology, []).append(stop)
    stopped_by = _last_stops(cluster, difference.started) if cluster.traits.live else {}
    moves_of = grouped((plan.moves if plan else None) or (), lambda move: move.topology)
    names = {key: topology.name for key, topology in topologies.items()} if moves_of else {}
    squeezes = _squeezes(snapshot, difference, plan) if plan and difference.moved else {}

    for key, kind in sorted(
        difference.kinds, key=lambda pair: (pair[1] != "evicted", pair[1] != "started", pair)
    ):
        event, own = _event(kind, topologies[key]), stops_of.get(key, [])
        event.new_workers = difference.new_workers.get(key, 0)
        event.stopped_workers = difference.stopped_workers.get(key, 0)
        reasons = [stop.reason for stop in own]
        event.code = own[0].code if own else ""
        if ledger and (eviction := evictions.get(key)) and kind == Event.Kind.EVICTED:
            event.kind = Event.Kind.REVOKED if eviction.code == "revoked" else Event.Kind.EVICTED
            event.for_topology = eviction.for_ or ""
            event.entitlement = entitlement(eviction, ledger, inside)
            event.code = eviction.code
            reasons.append(eviction.reason)
        elif kind == Event.Kind.EVICTED and own and cluster.traits.live:
            event.kind = Event.Kind.STOPPED
        elif kind == Event.Kind.EVICTED and plan:
            reasons.append(irreplaceable(plan.topologies[key].reason if key in plan.topologies else None))
        elif kind == Event.Kind.MOVED and event.code == "rebalanced":
            event.kind = Event.Kind.REBALANCED
        elif kind == Event.Kind.MOVED and key in squeezes:
            reasons.append(squeezes[key])
        elif kind == Event.Kind.STARTED and stopped_by.get(key) == "rebalanced":
            event.kind, event.code = Event.Kind.REBALANCED, "rebalanced"
            reasons.append("A rebalance took its workers")
        elif kind == Event.Kind.STARTED and key in stopped_by:
            event.kind, event.code = Event.Kind.REPAIRED, stopped_by[key]
        _attribute(event, moves_of.get(key, []))
        event.reason = ". ".join(reasons + described(moves_of.get(key, []), names))
        yield event
    for key in stops_of.keys() - {key for key, _ in difference.kinds}:
        if (stop := stops_of[key][0]).code == "rebalanced" and not stop.workers:
            yield _event(Event.Kind.REBALANCED, topologies[key], code=stop.code, reason=stop.reason)
    yield from _kills(cluster, [stop for stop in stops if stop.code == "killed"])


def _attribute(event: Event, moves: list[Move]) -> None:
    """A maintenance moves workers round after round, whichever change happened to come last."""
    if not moves:
        return
    event.code = event.code or moves[0].cause
    maintenances = [f"maintenance {move.for_}" for move in moves if move.cause == "maintenance"]
    if len(maintenances) >= event.stopped_workers:
        event.cause = joined(maintenances)


def _squeezes(snapshot: Snapshot, difference: Difference, plan: Plan) -> dict[str, str]:
    has = by_topology(plan.workers)
    had = has + Counter(difference.stopped_workers) - Counter(difference.new_workers)
    return squeezed(snapshot, had, has)


def _last_stops(cluster: Cluster, topologies: list[str]) -> dict[str, str]:
    """The code of each one whose workers Storm has stopped, if nothing but a wait has happened since."""
    events = Event.objects.filter(round__cluster=cluster).exclude(kind=Event.Kind.WAITING)
    last = {
        key: (kind, code)
        for keys in batches(topologies)
        for key, kind, code in events.filter(topology__in=keys).values_list("topology", "kind", "code")
    }
    return {key: code for key, (kind, code) in last.items() if kind == Event.Kind.STOPPED}


def _kills(cluster: Cluster, stops: list[Stop]) -> Iterator[Event]:
    """A topology may lose its workers while Storm waits to remove it. Its removal is then no news."""
    recorded = Event.objects.filter(round__cluster=cluster, kind=Event.Kind.KILLED)
    for key, own in grouped(stops, lambda stop: stop.topology).items():
        stop = replace(own[0], workers=sum(stop.workers for stop in own))
        if stop.workers or not recorded.filter(topology=key).exists():
            names = {"topology": key, "topology_name": stop.name, "tenant": stop.tenant}
            yield Event(kind=Event.Kind.KILLED, **names, reason=stop.reason, stopped_workers=stop.workers)


def _new_waits(
    cluster: Cluster, snapshot: Snapshot, difference: Difference, plan: Plan | None
) -> Iterator[Event]:
    if not plan:
        return
    known = dict(Outcome.objects.filter(topology__cluster=cluster).values_list("topology__key", "code"))
    topologies = {topology.id: topology for topology in snapshot.topologies}
    for key, outcome in plan.topologies.items():
        if outcome.code and outcome.code != known.get(key) and key not in difference.stopped_workers:
            yield _event(Event.Kind.WAITING, topologies[key], code=outcome.code, reason=outcome.reason or "")


def _event(kind: str, topology: Topology, **why: str) -> Event:
    return Event(kind=kind, topology=topology.id, topology_name=topology.name, tenant=topology.owner, **why)


def _stopped_before_a_kill(snapshot: Snapshot, stops: Sequence[Stop]) -> Iterator[Event]:
    """Workers that one change stopped, of a topology that another killed before the round."""
    survivors = {topology.id for topology in snapshot.topologies}
    for stop in (stop for stop in stops if stop.code != "killed" and stop.topology not in survivors):
        names = {"topology": stop.topology, "topology_name": stop.name, "tenant": stop.tenant}
        why = {"code": stop.code, "reason": stop.reason, "cause": stop.cause}
        yield Event(kind=Event.Kind.STOPPED, **names, **why, stopped_workers=stop.workers)


def prune_rounds() -> None:
    for cluster in Cluster.objects.all():
        keep_newest(cluster.rounds.all(), ROUNDS_KEPT)
