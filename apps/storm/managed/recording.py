"""Stores what Nimbus reported. A plan counts as done only when the next snapshot shows it."""

from contextlib import suppress
from datetime import datetime, timedelta

from django.db.models import Q
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters import clock
from apps.clusters.history.recording import catch_up, is_behind
from apps.clusters.merging import Policy
from apps.clusters.models import Advice, Cluster
from apps.clusters.modes import modes_where
from apps.clusters.packing import unpack
from apps.clusters.selectors.snapshots import read_policy
from apps.clusters.services.advice import store_advice
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.facts import mark_seen, mark_stale, replace_facts
from apps.clusters.services.timings import record_timing
from apps.clusters.services.triggers import forget_triggers
from apps.clusters.services.wakeups import enqueue
from apps.clusters.state import ClusterState
from apps.clusters.store.locking import locked
from apps.clusters.store.stamps import unshown
from apps.engine.difference import compare
from apps.scheduling.services.records import record_quiet_rounds
from apps.scheduling.services.traffic import refresh_submitted
from apps.storm.managed import contradictions
from apps.storm.managed.exchange import IDLE_TRIGGER
from apps.storm.managed.policy_cache import OLD
from apps.storm.managed.reports import Report
from apps.storm.managed.restarts.marking import mark_restarts
from apps.storm.managed.rounds import record_rounds_between, trigger_between
from apps.storm.models import CallLog, Exchange

FED_BY_PLUGIN = modes_where(lambda mode: mode.fed_by_plugin)
SILENCE = timedelta(seconds=60)  # six of Nimbus's usual rounds
# After an outage of the database, web processes need a moment to store the calls that they answered.
BENEFIT_OF_DOUBT = timedelta(seconds=15)
SILENT = (
    "the plug-in has been silent for a minute (Nimbus is down, or cannot reach or sign in to this server)"
)


def record_exchanges(cluster_id: int) -> None:
    """Records the waiting calls in order, each in a transaction of its own."""
    with suppress(Cluster.DoesNotExist):
        while cluster := Cluster.objects.filter(pk=cluster_id, exchanges__recorded=False).first():
            with locked(cluster):
                if not _record_next(cluster):
                    return


def watch(now: datetime) -> None:
    """Finds calls whose task was lost, and clusters whose plug-in has gone silent."""
    for cluster_id in set(Exchange.objects.filter(recorded=False).values_list("cluster", flat=True)):
        enqueue("storm.record_exchanges", cluster_id)
    fed = Cluster.objects.filter(mode__in=FED_BY_PLUGIN).exclude(stale_cause=_stale(SILENT))
    lately = clock.ago(SILENCE - BENEFIT_OF_DOUBT, now), now + SILENCE
    for cluster in fed.exclude(exchanges__at__range=lately):
        with suppress(Cluster.DoesNotExist), locked(cluster):
            if cluster.traits.fed_by_plugin and _is_silent(cluster, now):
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


def _is_silent(cluster: Cluster, now: datetime) -> bool:
    """No call for a minute, though the database could have taken one for the last part of it."""
    called_at = cluster.exchanges.order_by("at").values_list("at", flat=True).last() or cluster.created_at
    if called_at > now + SILENCE:  # the clock has gone back, and `seen_at` with it
        called_at = cluster.seen_at or called_at
    with unshown():
        log, _ = CallLog.objects.get_or_create(cluster=cluster)
        if not log.missed_at or log.missed_at < called_at:
            log.missed_at = timezone.now()
            log.save(update_fields=["missed_at"])
    return clock.elapsed(called_at, now) >= SILENCE and clock.elapsed(log.missed_at, now) >= BENEFIT_OF_DOUBT


def _stale(cause: str) -> str:
    return f"Nothing new from Nimbus: {cause}."


def _record_next(cluster: Cluster) -> bool:
    """Whether the oldest waiting call could be dealt with yet."""
    calls = cluster.exchanges.defer(*Exchange.PACKED)
    # Locked, so that no repeat joins its run unseen.
    call, now = calls.filter(recorded=False).select_for_update().first(), timezone.now()
    if not call or (call.due_at and call.due_at > now):
        return False
    recorded = calls.filter(recorded=True)
    previous, last_good = recorded.last(), recorded.exclude(facts=None).last()
    with unshown():
        log, _ = CallLog.objects.get_or_create(cluster=cluster)
    _note_old_policy(log, call)
    in_order = not previous or call.at >= previous.at or previous.at > now  # or a clock was put back
    is_fed = cluster.traits.fed_by_plugin and call.traits.fed_by_plugin
    kept = Q(pk=call.pk)
    if in_order and is_fed and calls.filter(pk=call.pk, facts=None).exists():
        _note_failure(cluster, call)
        mark_stale(cluster=cluster, cause=_stale(call.failure))
        kept |= Q(facts__isnull=False)
    elif in_order and is_fed:
        report, before = Report(call), Report(last_good) if last_good else None
        verdict = contradictions.judge(report, before, log)
        if verdict == "wait":
            return False
        if in_order := verdict == "believe":
            _record(cluster, report, before, log)
    with unshown(unless=not previous or (previous.failure, previous.mode) != (call.failure, call.mode)):
        if in_order:
            recorded.exclude(kept).delete()
            calls.filter(pk=call.pk).update(recorded=True)
        else:
            call.delete()
    return True


def _note_old_policy(log: CallLog, call: Exchange) -> None:
    if call.policy_age > OLD.total_seconds():
        log.old_policy_at, log.old_policy_age = call.at, call.policy_age
        log.save(update_fields=["old_policy_at", "old_policy_age"])


def _note_failure(cluster: Cluster, call: Exchange) -> None:
    set_fallback(cluster=cluster, cause=call.failure if cluster.traits.nimbus_applies else "")


def _record(cluster: Cluster, report: Report, before: Report | None, log: CallLog) -> None:
    call = report.call
    now = max(call.first_at, before.call.at) if before else call.first_at
    _note_failure(cluster, call)
    if before and call.says_the_same(before.call):
        mark_seen(cluster=cluster, now=now)
        _catch_up(cluster, report, now)
        _record_quiet_round(cluster, call, before.call, now)
    else:
        _record_news(cluster, report, before, now)
        contradictions.remember_layout(log, report)
    if call.repeats > 1:
        trigger = trigger_between(call, call, applied=IDLE_TRIGGER)
        record_quiet_rounds(
            cluster=cluster, trigger=trigger, now=call.at, seconds=call.seconds, count=call.repeats - 1
        )
    Advice.objects.filter(cluster=cluster).update(planned_at=call.at)
    caught_up = {"due_since": None} if call.revision == cluster.revision else {}
    Cluster.objects.filter(pk=cluster.pk).update(
        seen_at=call.at,
        planned_revision=max(call.revision, cluster.planned_revision),
        followed_revision=_followed_revision(call, before.call if before else None),
        **caught_up,
    )


def _followed_revision(call: Exchange, previous: Exchange | None) -> int:
    """Nimbus may miss this call's reply, and then falls back on the policy of the one before."""
    earlier = call if call.repeats > 1 else previous
    return min(call.revision, earlier.revision) if earlier and not call.failure else 0


def _record_quiet_round(cluster: Cluster, call: Exchange, previous: Exchange, now: datetime) -> None:
    """It reads neither snapshot, so its cost does not grow with the cluster."""
    trigger = trigger_between(previous, call, applied=previous.trigger)
    record_quiet_rounds(cluster=cluster, trigger=trigger, now=now, seconds=call.seconds)
    record_timing(cluster=cluster, kind="round", seconds=call.seconds)
    intended = Advice.objects.filter(cluster=cluster).values_list("difference", flat=True).first()
    if not (call.failure or (intended and any(intended.values()))):
        forget_triggers(cluster, previous.revision)


def _record_news(cluster: Cluster, report: Report, before: Report | None, now: datetime) -> None:
    facts, plan = report.facts, report.plan
    replace_facts(cluster=cluster, facts=facts, trigger=None, now=now)
    intended = compare(facts.topologies, facts.workers, plan.workers)
    if before:
        mark_restarts(cluster, before, report, now)
        # What this plan is about to stop is not waiting yet.
        settled = {
            key: outcome for key, outcome in plan.topologies.items() if key not in intended.stopped_workers
        }
        record_rounds_between(cluster, before, report, latest=replace(plan, topologies=settled), now=now)
    refresh_submitted(cluster, now)
    store_advice(cluster=cluster, plan=plan, difference=intended, now=now)
    _catch_up(cluster, report, now)
    record_timing(cluster=cluster, kind="round", seconds=plan.seconds)


def _catch_up(cluster: Cluster, report: Report, now: datetime) -> None:
    """An edit that overtook this call is not in the usage history yet. Nor had Nimbus heard of it."""
    if is_behind(cluster):
        call = report.call
        outdated = call.revision < cluster.revision
        policy = unpack(call.policy, Policy) if outdated and call.policy else read_policy(cluster)
        catch_up(cluster, ClusterState(report.facts, policy), now, for_good=not outdated)
