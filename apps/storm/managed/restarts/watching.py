"""Clears the mark of a worker that works, and pauses all moves for one that is overdue."""

from contextlib import suppress
from datetime import datetime, timedelta

import msgspec
from django.utils import timezone

from apps.clusters import clock, leases
from apps.clusters.database import batches
from apps.clusters.models import Cluster, Restart, RestartWatch
from apps.clusters.selectors.snapshots import read_policy
from apps.clusters.services.audit import audit_entry
from apps.clusters.store.locking import locked
from apps.clusters.store.stamps import shown_on
from apps.clusters.store.writing import writing
from apps.engine.wording import some
from apps.measurements.selectors.workers import Readiness, readiness
from apps.scheduling.maintenance import jobs
from apps.scheduling.maintenance.progress import ACTOR
from apps.storm.managed.restarts.heartbeats import Heartbeat, Heartbeats, doubt
from apps.storm.models import Connection
from apps.storm.observe.client import StormUi, UiError, UiUnavailable

LEASE = timedelta(seconds=60)
UNWATCHED = timedelta(seconds=90)  # after such a gap in our checks, no worker is to blame for being late
MOST_PAGES = 20  # of Storm's UI, after which a check takes no further worker
PREPARING = "Its reporter says that not every executor has reached its loop."
NO_SOURCE = "It has sent no report, and the cluster has no Storm UI to ask."


def check_all() -> None:
    for cluster_id in set(Restart.objects.values_list("cluster", flat=True)):
        check_restarts(cluster_id)


def check_restarts(cluster_id: int) -> None:
    with suppress(Cluster.DoesNotExist):
        cluster, now = Cluster.objects.get(pk=cluster_id), timezone.now()
        watch, _ = RestartWatch.objects.get_or_create(cluster=cluster)
        if (
            held := leases.claim(RestartWatch.objects.filter(pk=watch.pk), LEASE, now, checked_at=now)
        ) is None:
            return
        try:
            if watch.checked_at and now - watch.checked_at > UNWATCHED:
                cluster.restarts.exclude(left=[]).filter(overdue=False).update(timed_from=now)
            _check(cluster, now)
        finally:
            leases.release(held)


def count_as_working(*, cluster: Cluster, actor: str, ids: list[int] | None = None) -> int:
    """An operator's word for the overdue workers, or for those of them that `ids` names. Returns how many."""
    with writing(cluster, trigger=f"count overdue workers as working by {actor}"):
        overdue = [r for r in cluster.restarts.filter(overdue=True) if ids is None or r.pk in ids]
        for restart in overdue:
            audit_entry(
                cluster=cluster,
                actor=actor,
                action="count_as_working",
                target=restart.topology,
                note=str(restart),
            ).save()
        _delete(overdue)
    return len(overdue)


def _check(cluster: Cluster, now: datetime) -> None:
    restarts, watched = list(cluster.restarts.all()), read_policy(cluster).watches_restarts
    doubts = _doubts(cluster, restarts, now) if watched else {}
    with shown_on(cluster):
        for restart in (r for r in restarts if doubts.get(r.pk, r.sign) not in (r.sign, "")):
            restart.sign = doubts[restart.pk]
            Restart.objects.filter(pk=restart.pk).update(sign=restart.sign)
    ended, late, cutoff = [], [], clock.ago(timedelta(seconds=cluster.seconds_to_come_up), now)
    for restart in restarts:
        is_late = restart.timed_from <= cutoff
        if doubts.get(restart.pk) == "" or (is_late and not (watched and restart.left)):
            ended.append(restart)
        elif is_late and not restart.overdue:
            late.append(restart)
    if ended:
        with writing(cluster, trigger=None):
            _delete(ended)
    if late:
        _pause_for(cluster, late)


def _doubts(cluster: Cluster, restarts: list[Restart], now: datetime) -> dict[int, str]:
    """By restart, for those that were looked at: why it is not known to work, or nothing if it is."""
    reports = readiness(cluster, [(restart.supervisor, restart.port) for restart in restarts])
    # Storm starts no executor of these, so a process is all that there is to wait for.
    stopped = cluster.topologies.filter(spec__status__in=["inactive", "killed"])
    inactive, doubts = set(stopped.values_list("key", flat=True)), {}
    for restart in restarts:
        if (report := reports.get((restart.supervisor, restart.port))) and _is_from(restart, report):
            doubts[restart.pk] = "" if report.ready or restart.topology in inactive else PREPARING
    return doubts | _ask_storm(cluster, [r for r in restarts if r.pk not in doubts], inactive, now)


def _is_from(restart: Restart, report: Readiness) -> bool:
    """An earlier process in the slot may have been ready, and its reports may still be arriving."""
    return report.topology == restart.topology_name and (report.started or report.since) >= restart.placed_at


def _ask_storm(
    cluster: Cluster, restarts: list[Restart], inactive: set[str], now: datetime
) -> dict[int, str]:
    if not (connection := Connection.objects.filter(cluster=cluster).first()):
        return {restart.pk: NO_SOURCE for restart in restarts}
    due = [
        r
        for r in restarts
        if not r.counted_at or abs(now - r.counted_at).total_seconds() >= connection.interval
    ]
    if not due:
        return {}
    due.sort(key=lambda restart: (restart.counted_at or restart.placed_at, restart.topology))
    doubts: dict[int, str] = {}
    with StormUi(connection.access) as ui:
        heartbeats = Heartbeats(ui)
        for restart in due:
            if len(heartbeats.pages) >= MOST_PAGES or timezone.now() - now > LEASE / 3:
                break
            Restart.objects.filter(pk=restart.pk).update(counted_at=now)
            try:
                doubts[restart.pk] = _compare(
                    restart, heartbeats.of(restart), restart.topology not in inactive
                )
            except UiUnavailable as error:
                cluster.restarts.update(counted_at=now)
                return {other.pk: str(error) for other in due} | doubts
            except UiError as error:
                doubts[restart.pk] = str(error)
    return doubts


def _compare(restart: Restart, latest: Heartbeat | None, active: bool) -> str:
    first = msgspec.convert(restart.counts, Heartbeat) if restart.counts else None
    if latest and latest.uptime > clock.elapsed(restart.placed_at, timezone.now()).total_seconds():
        latest = None  # an earlier process in the slot left it
    if latest and (not first or latest.uptime < first.uptime):  # a new process counts from nothing
        Restart.objects.filter(pk=restart.pk).update(counts=msgspec.to_builtins(latest))
    return doubt(first, latest, active=active)


def _pause_for(cluster: Cluster, late: list[Restart]) -> None:
    with locked(cluster):
        # An operator may have given them more time, or Nimbus another slot, since they were read.
        current = set(cluster.restarts.values_list("pk", "timed_from"))
        if not (late := [restart for restart in late if (restart.pk, restart.timed_from) in current]):
            return
        cause = f"Not up within {cluster.seconds_to_come_up:,} s: {some([*map(str, late)], 3)}."
        with writing(cluster, trigger="a moved worker did not come up"):
            for pks in batches(restart.pk for restart in late):
                Restart.objects.filter(pk__in=pks).update(overdue=True)
            audit_entry(cluster=cluster, actor=ACTOR, action="pause_moves", note=cause).save()
        for job in cluster.maintenances.filter(ended_at=None):
            jobs.pause(job=job, actor=ACTOR, cause=cause)


def _delete(restarts: list[Restart]) -> None:
    for pks in batches(restart.pk for restart in restarts):
        Restart.objects.filter(pk__in=pks).delete()
