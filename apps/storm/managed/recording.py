"""Stores what Nimbus reported. A plan counts as done only when the next snapshot shows it."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from apps.clusters.merging import merge
from apps.clusters.models import Cluster
from apps.clusters.modes import TRAITS, modes_where
from apps.clusters.packing import unpack
from apps.clusters.selectors.snapshots import read_policy
from apps.clusters.services.advice import store_advice
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.facts import mark_stale, replace_facts
from apps.clusters.services.timings import record_timing
from apps.clusters.services.triggers import forget_triggers
from apps.clusters.services.wakeups import enqueue
from apps.clusters.store.locking import locked
from apps.clusters.store.stamps import unshown
from apps.engine.difference import Difference, compare, in_both
from apps.engine.plans import Plan
from apps.engine.snapshot import Snapshot
from apps.engine.stops import Stop
from apps.scheduling.analysis.freeing import SLOT_FREED
from apps.scheduling.selectors.causes import Triggers
from apps.scheduling.services.records import record_round
from apps.storm.decisions import STORM_DECIDED, but_for_evictions, stops_in_storm
from apps.storm.managed.exchange import IDLE_TRIGGER
from apps.storm.models import Exchange

FED_BY_PLUGIN = modes_where(lambda mode: mode.fed_by_plugin)
SILENCE = timedelta(seconds=60)  # six of Nimbus's usual rounds
SILENT = (
    "the plug-in has been silent for a minute (Nimbus is down, or cannot reach or sign in to this server)"
)


def record_exchanges(cluster_id: int) -> None:
    """Records the waiting calls in order, each in a transaction of its own."""
    while cluster := Cluster.objects.filter(pk=cluster_id, exchanges__recorded=False).first():
        with locked(cluster):
            if call := cluster.exchanges.filter(recorded=False).first():
                previous = cluster.exchanges.filter(recorded=True).last()
                _record(cluster, call, previous)
                with unshown(unless=not previous or previous.failure != call.failure):
                    cluster.exchanges.filter(recorded=True).delete()
                    cluster.exchanges.filter(pk=call.pk).update(recorded=True)


def watch(now: datetime) -> None:
    """Finds calls whose task was lost, and clusters whose plug-in has gone silent."""
    for cluster_id in set(Exchange.objects.filter(recorded=False).values_list("cluster", flat=True)):
        enqueue("storm.record_exchanges", cluster_id)
    silent = Cluster.objects.filter(mode__in=FED_BY_PLUGIN).exclude(exchanges__at__gt=now - SILENCE)
    for cluster in silent.exclude(stale_cause=_stale(SILENT)):
        with locked(cluster):
            if silent.filter(pk=cluster.pk).exists():
                mark_stale(cluster=cluster, cause=_stale(SILENT))
                set_fallback(cluster=cluster, cause=SILENT if cluster.traits.nimbus_applies else "")


def set_fallback(*, cluster: Cluster, cause: str) -> None:
    """Call it under the cluster's lock. An empty cause ends the fallback."""
    if cause == cluster.fallback_cause:
        return
    if bool(cause) != bool(cluster.fallback_cause):
        action = "start_fallback" if cause else "end_fallback"
        audit_entry(cluster=cluster, actor="Nimbus", action=action, target=cluster.name, note=cause).save()
    cluster.fallback_cause = cause
    cluster.save(update_fields=["fallback_cause"])


def _stale(cause: str) -> str:
    return f"Nothing new from Nimbus: {cause}."


def _record(cluster: Cluster, call: Exchange, previous: Exchange | None) -> None:
    if cluster.mode not in FED_BY_PLUGIN or call.mode not in FED_BY_PLUGIN:
        return
    set_fallback(cluster=cluster, cause=call.failure if cluster.traits.nimbus_applies else "")
    if call.facts is None or call.plan is None:
        mark_stale(cluster=cluster, cause=_stale(call.failure))
        return

    facts, plan = unpack(call.facts, Snapshot), unpack(call.plan, Plan)
    replace_facts(cluster=cluster, facts=facts, trigger=None, now=max(call.at, cluster.changed_at))
    intended = compare(facts.topologies, facts.workers, plan.workers)
    if previous and previous.facts is not None:
        # What this plan is about to stop is not waiting yet.
        settled = {
            key: outcome for key, outcome in plan.topologies.items() if key not in intended.stopped_workers
        }
        _record_last_round(cluster, call, previous, facts, replace(plan, topologies=settled))
    store_advice(cluster=cluster, plan=plan, difference=intended, now=call.at)
    record_timing(cluster=cluster, kind="round", seconds=plan.seconds)
    caught_up = {"due_since": None} if call.revision == cluster.revision else {}
    Cluster.objects.filter(pk=cluster.pk).update(planned_revision=call.revision, **caught_up)


def _record_last_round(
    cluster: Cluster, call: Exchange, previous: Exchange, facts: Snapshot, latest: Plan
) -> None:
    """The difference between two snapshots, with the reasons of the plan that came between them."""
    assert previous.facts is not None
    assert previous.plan is not None
    before = unpack(previous.facts, Snapshot)
    seen = compare(facts.topologies, before.workers, facts.workers)
    policy, plan, causes = read_policy(cluster), None, {}
    if TRAITS[previous.mode].storm_schedules:
        trigger, stops = STORM_DECIDED, but_for_evictions(stops_in_storm(before, facts), seen, facts)
    elif call.failure:
        trigger, stops = f"fallback: {call.failure}"[:400], stops_in_storm(before, facts)
    else:
        applied = unpack(previous.plan, Plan)
        trigger, plan = previous.trigger, replace(applied, topologies=latest.topologies)
        planned = compare(before.topologies, before.workers, applied.workers)
        stops = stops_in_storm(replace(before, workers=in_both(before.workers, applied.workers)), facts)
        stops += _kills_and_freed_slots(before, applied, planned, facts)
        causes = dict.fromkeys((stop.topology for stop in stops), IDLE_TRIGGER)
        causes |= Triggers(cluster, previous.revision).causes(before, planned, otherwise=IDLE_TRIGGER)
        forget_triggers(cluster, previous.revision)
    tenants = {t.id: t.owner for t in merge(before, policy).topologies}
    record_round(
        cluster=cluster,
        snapshot=merge(facts, policy),
        difference=seen,
        plan=plan,
        now=call.at,
        trigger=trigger,
        stops=[replace(stop, tenant=tenants[stop.topology]) for stop in stops],
        causes=causes,
    )


def _kills_and_freed_slots(
    before: Snapshot, applied: Plan, planned: Difference, after: Snapshot
) -> list[Stop]:
    """Workers that the plan stopped, and for which it records no eviction or move."""
    left = {topology.id for topology in after.topologies}
    return [
        Stop(t.id, t.name, t.owner, "slot_freed" if t.id in left else "killed", planned.stopped_workers[t.id])
        for t in before.topologies
        if t.id in planned.stopped_workers
        and (t.id not in left or applied.topologies[t.id].code == SLOT_FREED)
    ]
