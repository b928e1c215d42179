"""What Nimbus did between two calls: the difference of their snapshots, with the plan's reasons."""

from collections.abc import Mapping
from datetime import datetime

from msgspec.structs import replace

from apps.clusters.merging import merge
from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import read_policy
from apps.clusters.services.triggers import forget_triggers
from apps.engine.difference import Difference, compare, in_both, missing
from apps.engine.plans import Plan
from apps.engine.snapshot import Snapshot
from apps.engine.stops import Stop
from apps.scheduling.analysis.freeing import SLOT_FREED
from apps.scheduling.selectors.causes import Triggers
from apps.scheduling.services.records import record_round
from apps.storm.decisions import (
    STORM_DECIDED,
    as_nimbus_shows,
    but_for_evictions,
    seen_in_storm,
    stops_in_storm,
)
from apps.storm.managed.exchange import IDLE_TRIGGER
from apps.storm.managed.reports import Report
from apps.storm.models import Exchange


def trigger_between(previous: Exchange, call: Exchange, *, applied: str) -> str:
    """`applied` is the trigger if Nimbus took our plan."""
    if previous.traits.storm_schedules:
        return STORM_DECIDED
    return f"fallback: {call.failure}"[:400] if call.failure else applied


def record_rounds_between(
    cluster: Cluster, previous: Report, report: Report, *, latest: Plan, now: datetime
) -> None:
    """`latest` says why topologies wait now."""
    before, after = previous.facts, report.facts
    trigger = trigger_between(previous.call, report.call, applied=previous.call.trigger)
    if previous.call.traits.storm_schedules:
        stops = but_for_evictions(stops_in_storm(before, after), seen_in_storm(before, after), after)
        _record(cluster, before, after, as_nimbus_shows(stops, after), trigger=trigger, now=now)
    elif _shows_our_plan(previous, report):
        _record_our_round(cluster, previous, after, latest, now)
    else:
        waits = None
        if _was_applied(previous, report):  # and more has happened since
            before = replace(before, workers=previous.plan.workers)
            _record_our_round(cluster, previous, before, replace(latest, topologies={}), now)
            if not report.call.failure:
                waits = replace(latest, workers=after.workers, evictions=[], moves=None, seconds=0)
        trigger = trigger if report.call.failure else IDLE_TRIGGER
        stops = stops_in_storm(before, after)
        if _follows_a_lost_call(previous, report):
            stops = but_for_evictions(stops, seen_in_storm(before, after), after)
        stops = as_nimbus_shows(stops, after)
        _record(cluster, before, after, stops, trigger=trigger, now=now, plan=waits)


def _follows_a_lost_call(previous: Report, report: Report) -> bool:
    return bool(report.call.applied) and not report.call.follows(previous.call)


def _shows_our_plan(previous: Report, report: Report) -> bool:
    """Whether one round lies between them. A kill since then would hide what it did to that topology."""
    before, after = previous.facts, report.facts
    return not (
        report.call.failure
        or _follows_a_lost_call(previous, report)
        or in_both(missing(before.workers, previous.expected), after.workers)
        or _changes_any(previous, _alive(before) - _alive(after))
    )


def _changes_any(report: Report, topologies: set[str]) -> bool:
    had, gets = ([w for w in of.workers if w.topology in topologies] for of in (report.facts, report.plan))
    return bool(missing(had, gets) or missing(gets, had))


def _alive(snapshot: Snapshot) -> set[str]:
    return {topology.id for topology in snapshot.topologies if topology.status != "killed"}


def _was_applied(previous: Report, report: Report) -> bool:
    """If the plug-in does not say, the workers tell, since the fallback stops none."""
    before, plan, after = previous.facts, previous.plan, report.facts
    stopped, new = missing(before.workers, plan.workers), missing(plan.workers, before.workers)
    if report.call.follows(previous.call):
        return bool(stopped or new) and report.call.applied == previous.call.digest
    if not (stopped or new) or in_both(stopped, after.workers):
        return False
    if not (report.call.failure or report.call.applied) or (new and not missing(new, after.workers)):
        return True
    return any(stop.code == "unexplained" for stop in stops_in_storm(replace(before, workers=stopped), after))


def _record_our_round(
    cluster: Cluster, previous: Report, after: Snapshot, latest: Plan, now: datetime
) -> None:
    before, applied, revision = previous.facts, previous.plan, previous.call.revision
    planned = compare(before.topologies, before.workers, applied.workers)
    spared = replace(before, workers=in_both(before.workers, applied.workers))
    stops = as_nimbus_shows(stops_in_storm(spared, after), after)
    stops += _kills_and_freed_slots(before, applied, planned, after)
    causes = dict.fromkeys((stop.topology for stop in stops), IDLE_TRIGGER)
    causes |= Triggers(cluster, revision).causes(before, planned, otherwise=IDLE_TRIGGER)
    forget_triggers(cluster, revision, more_to_drain=applied.has_more_moves)
    plan = replace(applied, topologies=latest.topologies)
    _record(cluster, before, after, stops, trigger=previous.call.trigger, now=now, plan=plan, causes=causes)


def _record(
    cluster: Cluster,
    before: Snapshot,
    after: Snapshot,
    stops: list[Stop],
    *,
    trigger: str,
    now: datetime,
    plan: Plan | None = None,
    causes: Mapping[str, str] | None = None,
) -> None:
    policy = read_policy(cluster)
    tenants = {t.id: t.owner for t in merge(before, policy).topologies}
    record_round(
        cluster=cluster,
        snapshot=merge(after, policy),
        difference=seen_in_storm(before, after),
        plan=plan,
        now=now,
        trigger=trigger,
        stops=[replace(stop, tenant=tenants[stop.topology]) for stop in stops],
        causes=causes,
    )


def _kills_and_freed_slots(
    before: Snapshot, applied: Plan, planned: Difference, after: Snapshot
) -> list[Stop]:
    """Workers that the plan stopped, and for which it records no eviction or move."""
    alive = _alive(after)
    return [
        Stop(
            t.id, t.name, t.owner, "slot_freed" if t.id in alive else "killed", planned.stopped_workers[t.id]
        )
        for t in before.topologies
        if t.id in planned.stopped_workers
        and (t.id not in alive or applied.topologies[t.id].code == SLOT_FREED)
    ]
