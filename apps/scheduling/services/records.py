"""Keeps what each round did, and why."""

from collections.abc import Iterator
from datetime import datetime

from apps.clusters.database import keep_newest
from apps.clusters.history.recording import record_evictions
from apps.clusters.models import Cluster, Outcome
from apps.engine.accounting import account
from apps.engine.difference import Difference
from apps.engine.plans import Plan
from apps.engine.snapshot import Snapshot
from apps.scheduling.models import Event, Round
from apps.scheduling.services.entitlement import entitlement

ROUNDS_KEPT = 5000


def record_round(
    *,
    cluster: Cluster,
    snapshot: Snapshot,
    difference: Difference,
    plan: Plan | None,
    now: datetime,
    trigger: str | None = None,
) -> Round:
    """Records what really happened. `plan` gives the reasons; it is None when Storm decided.

    Call it under the cluster's lock, and before `store_advice`, to which it compares the reasons for waiting.
    """
    trigger = trigger or cluster.trigger
    events = list(_events(cluster, snapshot, difference, plan))
    last = cluster.rounds.first()
    if not events and last and last.trigger == trigger and not last.events.exists():
        record = last
        record.repeats += 1
    else:
        record = Round(cluster=cluster, first_at=now, trigger=trigger, restarted_workers=difference.restarted)
    record.at, record.revision, record.seconds = now, cluster.revision, plan.seconds if plan else 0
    record.save()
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


def _events(
    cluster: Cluster, snapshot: Snapshot, difference: Difference, plan: Plan | None
) -> Iterator[Event]:
    topologies = {topology.id: topology for topology in snapshot.topologies}
    evictions = {eviction.topology: eviction for eviction in plan.evictions} if plan else {}
    before = account(snapshot) if evictions else None

    def event(kind: str, key: str, **why: str) -> Event:
        return Event(
            kind=kind,
            topology=key,
            topology_name=topologies[key].name,
            tenant=topologies[key].owner,
            new_workers=difference.new_workers.get(key, 0),
            stopped_workers=difference.stopped_workers.get(key, 0),
            **why,
        )

    for key in difference.evicted:
        if before and (found := evictions.get(key)):
            kind = Event.Kind.EVICTED if found.for_ else Event.Kind.REVOKED
            claim = {"for_topology": found.for_ or "", "entitlement": entitlement(found, before)}
            yield event(kind, key, code=found.code, reason=found.reason, **claim)
        else:
            yield event(Event.Kind.EVICTED, key)
    for kind in (Event.Kind.STARTED, Event.Kind.REPAIRED, Event.Kind.MOVED):
        yield from (event(kind, key) for key in getattr(difference, kind))
    if plan:
        known = dict(Outcome.objects.filter(topology__cluster=cluster).values_list("topology__key", "code"))
        for key, outcome in plan.topologies.items():
            if outcome.code and outcome.code != known.get(key) and key not in difference.stopped_workers:
                yield event(Event.Kind.WAITING, key, code=outcome.code, reason=outcome.reason or "")


def prune_rounds() -> None:
    for cluster in Cluster.objects.all():
        keep_newest(cluster.rounds.all(), ROUNDS_KEPT)
