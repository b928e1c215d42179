"""Takes each maintenance as far as the cluster allows. All that it needs is in the database."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.models import Cluster, Maintenance, MaintenanceHost
from apps.clusters.selectors.snapshots import read_state
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.wakeups import enqueue
from apps.clusters.state import ClusterState
from apps.clusters.store.locking import locked
from apps.clusters.store.writing import writing
from apps.engine.maintenance import next_hosts
from apps.engine.snapshot import Snapshot
from apps.engine.wording import some
from apps.scheduling import cache
from apps.scheduling.maintenance.requests import NAMES_SHOWN
from apps.scheduling.maintenance.selectors import (
    Progress,
    empty_and_safe,
    out_of_room,
    with_supervisors_present,
)
from apps.scheduling.maintenance.shortages import Shortage, find_shortage

Job, Turn = Maintenance.State, MaintenanceHost.State

ACTOR = "maintenance"
# By default Storm remembers a fault for 5 minutes, and then blacklists for 30.
TRUST = timedelta(hours=1)
RETRY = timedelta(seconds=20)  # of a host that was passed over
RECHECK_SECONDS = 10  # of a cluster that has not changed


def advance_soon(cluster: Cluster) -> None:
    enqueue("scheduling.advance_maintenances", cluster.pk)


def tick(now: datetime) -> None:
    for cluster in Cluster.objects.filter(maintenances__isnull=False, maintenances__ended_at=None).distinct():
        revisions = f"{cluster.planned_revision}:{cluster.followed_revision}"
        seen = f"{cluster.state_id}:{revisions}:{bool(cluster.why_blind)}"
        if cache.is_first(f"maintenance:{seen}", RECHECK_SECONDS):
            advance_soon(cluster)
    lapsed = MaintenanceHost.objects.filter(trusted_until__lte=now).exclude(state__in=MaintenanceHost.OUT)
    for cluster in Cluster.objects.filter(pk__in=lapsed.values("cluster")):
        with writing(cluster, trigger="Storm's suspicion of patched hosts counts again"):
            lapsed.filter(cluster=cluster).update(trusted_until=None)


def advance(cluster_id: int) -> None:
    with suppress(Cluster.DoesNotExist, Maintenance.DoesNotExist):
        for job in Maintenance.objects.filter(cluster_id=cluster_id, ended_at=None).order_by("pk"):
            cluster = job.cluster
            with locked(cluster):
                job.refresh_from_db()
                job.cluster = cluster
                if job.ended_at or cluster.why_blind:
                    continue
                _follow_hosts(job)
            # Choosing is slow, so it takes the lock only if the cluster would not keep still.
            if not _take_next(job):
                with locked(cluster):
                    _take_next(job)


def set_state(turns: Iterable[MaintenanceHost], state: str, **values: object) -> None:
    """Call it inside `writing`."""
    turns, values = list(turns), values | {"state": state}
    for turn in turns:
        for name, value in values.items():
            setattr(turn, name, value)
    MaintenanceHost.objects.bulk_update(turns, list(values), batch_size=500)


def reopen_returned(job: Maintenance, now: datetime) -> None:
    """Call it inside `writing`."""
    if back := _returned(job):
        set_state(back, Turn.PATCHED, trusted_until=now + TRUST)
        _audit(job, "reopen_hosts", back)
        if not job.hosts.exclude(state=Turn.PATCHED).exists():
            end(job, Job.DONE, now)
            audit_entry(cluster=job.cluster, actor=ACTOR, action="end_maintenance", target=str(job)).save()


def end(job: Maintenance, state: str, now: datetime) -> None:
    job.state, job.ended_at, job.pause_cause, job.shortage = state, now, "", None
    job.save()


def _returned(job: Maintenance) -> list[MaintenanceHost]:
    return with_supervisors_present(job.cluster, list(job.hosts.filter(state=Turn.RETURNING)))


def _follow_hosts(job: Maintenance) -> None:
    cluster = job.cluster
    if back := _returned(job):
        with writing(cluster, trigger=f"{job}: reopen {_names(back)}") as draft:
            reopen_returned(job, draft.now)
    closed = list(job.hosts.filter(state__in=(Turn.DRAINING, Turn.READY)))
    safe = empty_and_safe(cluster, closed)
    goes_on = job.state != Job.PAUSED and not cluster.hold
    ready = [turn for turn in closed if turn.state == Turn.DRAINING and turn.host in safe and goes_on]
    refilled = [turn for turn in closed if turn.state == Turn.READY and turn.host not in safe]
    if ready or refilled:
        with writing(cluster, trigger=None) as draft:
            set_state(ready, Turn.READY, was_ready=True, trusted_until=draft.now + TRUST)
            set_state(refilled, Turn.DRAINING)
    if goes_on:
        _pass_over(job, [turn for turn in closed if turn.state == Turn.DRAINING and not turn.was_ready])


def _pass_over(job: Maintenance, draining: list[MaintenanceHost]) -> None:
    """Reopens the hosts whose drains have run out of room, unless another will bring some back."""
    cluster = job.cluster
    if not draining or cluster.planned_revision < cluster.revision:
        return
    obstacles = out_of_room(cluster, draining)
    stuck = [turn for turn in draining if turn.host in obstacles]
    if stuck and len(stuck) == job.hosts.filter(state__in=MaintenanceHost.OUT).count():
        with writing(cluster, trigger=f"{job}: pass over {_names(stuck)}") as draft:
            for turn in stuck:
                set_state([turn], Turn.WAITING, passed_over_at=draft.now, obstacle=obstacles[turn.host])
            _audit(job, "pass_over_hosts", stuck)


def _take_next(job: Maintenance) -> bool:
    """Starts the next drains, or says what is lacking. False if the cluster changed meanwhile."""
    cluster = job.cluster
    state = read_state(cluster)
    state_id, settings = cluster.state_id, state.policy.settings
    own = next((m for m in state.policy.maintenances if m.name == str(job.pk)), None)
    if not own or own.paused or settings.hold or settings.moves_paused:
        return True
    if not own.to_come or len(own.draining) >= job.max_hosts:
        return True
    waiting = job.hosts.filter(state=Turn.WAITING)
    resting = waiting.filter(passed_over_at__gt=timezone.now() - RETRY).values_list("host", flat=True)
    chosen = set(next_hosts(_without(state, own.name, resting), own.name, job.max_hosts - len(own.draining)))
    if not chosen and own.draining:
        return True
    shortage = None if chosen else find_shortage(state, own.name)
    with locked(cluster):
        if cluster.state_id != state_id:
            return False
        job.refresh_from_db(fields=["state", "shortage"])
        if chosen or shortage != Progress(job).shortage:
            _store_next(job, [turn for turn in waiting if turn.host in chosen], shortage)
    return True


def _store_next(job: Maintenance, turns: list[MaintenanceHost], shortage: Shortage | None) -> None:
    cluster = job.cluster
    with writing(cluster, trigger=f"{job}: drain {_names(turns)}" if turns else None):
        job.state, job.shortage = Job.STUCK if shortage else Job.RUNNING, msgspec.to_builtins(shortage)
        job.save(update_fields=["state", "shortage"])
        if turns:
            set_state(turns, Turn.DRAINING, closed_in=cluster.revision + 1, passed_over_at=None, obstacle="")
            _audit(job, "drain_hosts", turns)


def _without(state: ClusterState, name: str, hosts: Iterable[str]) -> Snapshot:
    skipped = set(hosts)
    jobs = [
        replace(m, to_come=[host for host in m.to_come if host not in skipped]) if m.name == name else m
        for m in state.policy.maintenances
    ]
    return replace(state.planner_input, maintenances=jobs)


def _names(turns: list[MaintenanceHost]) -> str:
    return some([turn.host for turn in turns], NAMES_SHOWN)


def _audit(job: Maintenance, action: str, turns: list[MaintenanceHost]) -> None:
    after = {"hosts": [turn.host for turn in turns]}
    audit_entry(cluster=job.cluster, actor=ACTOR, action=action, target=str(job), after=after).save()
