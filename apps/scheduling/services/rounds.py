"""A round of a sandbox or an observed cluster: claim, plan, apply, record."""

from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import F, QuerySet
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters import leases
from apps.clusters.models import Cluster
from apps.clusters.modes import modes_where
from apps.clusters.selectors.snapshots import read_state
from apps.clusters.services.advice import store_advice
from apps.clusters.services.timings import record_timing
from apps.clusters.services.triggers import forget_triggers
from apps.clusters.services.wakeups import enqueue
from apps.clusters.store.locking import locked
from apps.clusters.store.writing import writing
from apps.engine.difference import compare
from apps.scheduling.selectors.causes import Triggers
from apps.scheduling.services.brake import plan_round
from apps.scheduling.services.records import record_round
from apps.scheduling.services.traffic import refresh_submitted

DRAIN_PAUSE = timedelta(seconds=5)
NEXT_BATCH = "next batch of a drain"
NEXT_MOVES = "next moves of a repack"
PAUSE_AFTER_FAILURE = timedelta(seconds=3)


def claimable(now: datetime) -> QuerySet[Cluster]:
    """Clusters with a revision that no round has planned, and none is planning."""
    planned_by_tasks = modes_where(lambda mode: not mode.fed_by_plugin)
    due = Cluster.objects.filter(mode__in=planned_by_tasks, planned_revision__lt=F("revision"))
    return due.filter(leases.is_free(now))


def run_round(cluster_id: int, *, now: datetime | None = None) -> bool:
    """Runs a round if one is due and nobody else is on it. `now` is for a simulated clock."""
    if (mine := _claim(cluster_id)) is None:
        return False
    try:
        applied = _plan_and_apply(Cluster.objects.get(pk=cluster_id), mine, now)
    except Cluster.DoesNotExist:
        return False
    except Exception:
        leases.renew(mine, PAUSE_AFTER_FAILURE, unfinished_claims=0)
        raise
    if claimable(timezone.now()).filter(pk=cluster_id).exists():
        enqueue("scheduling.run_round", cluster_id)
    return applied


def _claim(cluster_id: int) -> QuerySet[Cluster] | None:
    now = timezone.now()
    free = claimable(now).filter(pk=cluster_id)
    unfinished = free.values_list("unfinished_claims", flat=True).first()
    if unfinished is None:
        return None
    # Each lost lease doubles the next, so that a round slower than the lease still ends.
    length = timedelta(seconds=settings.ROUND_LEASE_SECONDS * 2 ** min(unfinished, 5))
    return leases.claim(free, length, now, unfinished_claims=unfinished + 1)


def _plan_and_apply(cluster: Cluster, mine: QuerySet[Cluster], now: datetime | None) -> bool:
    refresh_submitted(cluster, now)
    if _attempt(cluster, mine, now):
        return True
    if not mine.exists():
        return False
    # An edit came in between. Planning under the lock keeps a stream of edits from starving the round.
    with locked(cluster):
        return _attempt(cluster, mine, now)


def _attempt(cluster: Cluster, mine: QuerySet[Cluster], now: datetime | None) -> bool:
    """Plans, and applies the plan unless the cluster has changed meanwhile."""
    state = read_state(cluster, now=now)
    facts, plan = state.facts, plan_round(cluster=cluster, state=state)
    planned = compare(facts.topologies, facts.workers, plan.workers)
    triggers = Triggers(cluster, cluster.revision)
    causes = triggers.causes(facts, planned, otherwise=cluster.trigger)
    applies = not cluster.traits.live
    more_to_drain = applies and planned and (plan.has_more_moves or (cluster.drain_batch and plan.stuck))
    pause = DRAIN_PAUSE if cluster.drain_batch and plan.stuck else timedelta(0)
    # Locked through a copy: refreshing `cluster` would hide an edit from this check.
    with locked(Cluster(pk=cluster.pk)):
        if not leases.release(
            mine.filter(revision=cluster.revision, state_id=cluster.state_id),
            planned_revision=cluster.revision,
            followed_revision=cluster.revision,
            due_since=None,
            next_round_at=timezone.now() + pause if more_to_drain else None,
            unfinished_claims=0,
        ):
            return False
        now = now or timezone.now()
        if applies:
            if planned:
                with writing(cluster, trigger=None, now=now) as draft:
                    draft.facts = replace(draft.facts, workers=plan.workers)
            record_round(
                cluster=cluster,
                snapshot=state.snapshot,
                difference=compare(facts.topologies, facts.workers, plan.workers, triggers.restarted),
                plan=plan,
                now=now,
                trigger=cluster.trigger,
                stops=triggers.stops,
                causes=causes,
            )
            forget_triggers(cluster, cluster.revision)
        if more_to_drain:  # so that an edit before the next batch is not blamed for it
            text = NEXT_MOVES if plan.repacking else NEXT_BATCH
            cluster.triggers.create(revision=cluster.revision, text=text, hold=cluster.hold)
        store_advice(cluster=cluster, plan=plan, difference=planned, now=now)
        record_timing(cluster=cluster, kind="round", seconds=plan.seconds)
    return True
