"""Starts, pauses, resumes and cancels a maintenance, and takes the hosts that are patched."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

import msgspec

from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster, Maintenance, MaintenanceHost
from apps.clusters.services.audit import audit_entry
from apps.clusters.store.locking import locked
from apps.clusters.store.writing import writing
from apps.engine.validation import InputError
from apps.engine.wording import some
from apps.scheduling.maintenance import progress
from apps.scheduling.maintenance.requests import NAMES_SHOWN, MaintenanceRequest, hosts_for

Job, Turn = Maintenance.State, MaintenanceHost.State


def start(*, cluster: Cluster, request: MaintenanceRequest, actor: str) -> Maintenance:
    """Raises InputError or Conflict."""
    with writing(cluster, trigger=None) as draft:
        hosts = hosts_for(cluster, request)
        job = cluster.maintenances.create(
            reason=request.reason,
            author=actor,
            max_hosts=request.max_hosts,
            max_restarting=request.max_restarting,
            created_at=draft.now,
        )
        turns = (
            MaintenanceHost(cluster=cluster, maintenance=job, host=host, rack=rack, supervisors=supervisors)
            for host, rack, supervisors in hosts
        )
        MaintenanceHost.objects.bulk_create(turns, batch_size=1000)
        draft.trigger = f"start {job} by {actor}"
        asked = msgspec.to_builtins(request) | {"hosts": [host.name for host in hosts]}
        _audit(job, "start_maintenance", actor, asked)
        progress.advance_soon(cluster)
    return job


def finish_hosts(*, job: Maintenance, hosts: list[str], actor: str) -> None:
    """All or none. A host that is already finished is left as it is."""
    with locked(job.cluster):
        job.refresh_from_db()
        named = set(hosts)
        turns = [turn for turn in job.hosts.all() if turn.host in named]
        if unknown := sorted(named - {turn.host for turn in turns}):
            raise InputError("hosts", f"{job} has no host named {some(unknown, NAMES_SHOWN)}")
        if not (turns := [turn for turn in turns if turn.state not in (Turn.RETURNING, Turn.PATCHED)]):
            return
        if early := [turn.host for turn in turns if not turn.was_ready and not job.ended_at]:
            raise Conflict(f"Not ready to be taken out yet, so not finished: {some(early, NAMES_SHOWN)}.")
        names = [turn.host for turn in turns]
        with _changing(job, f"{job}: finish {some(names, NAMES_SHOWN)} by {actor}") as now:
            progress.set_state(turns, Turn.RETURNING)
            _audit(job, "finish_hosts", actor, {"hosts": names})
            progress.reopen_returned(job, now)


def pause(*, job: Maintenance, actor: str, cause: str = "") -> None:
    """`cause` is given when it pauses itself. Hosts that are out stay closed."""
    with _changing(job, f"pause {job} by {actor}"):
        if job.state != Job.PAUSED:
            job.state, job.pause_cause, job.shortage = Job.PAUSED, cause, None
            job.save()
            _audit(job, "pause_maintenance", actor, note=cause)


def resume(*, job: Maintenance, actor: str) -> None:
    """Workers that are overdue get the whole time again, and go on counting as restarting."""
    with _changing(job, f"resume {job} by {actor}") as now:
        if job.state == Job.PAUSED:
            job.state, job.pause_cause = Job.RUNNING, ""
            job.save()
            job.cluster.restarts.filter(overdue=True).update(overdue=False, timed_from=now)
            _audit(job, "resume_maintenance", actor)


def cancel(*, job: Maintenance, actor: str, note: str = "") -> None:
    """Every host that it closed reopens. No worker moves back."""
    with locked(job.cluster):
        job.refresh_from_db()
        if job.state == Job.CANCELLED:
            return
        with _changing(job, f"cancel {job} by {actor}") as now:
            out = job.hosts.filter(state__in=MaintenanceHost.OUT)
            _audit(job, "cancel_maintenance", actor, {"reopened": [turn.host for turn in out]}, note)
            out.filter(was_ready=True).update(trusted_until=now + progress.TRUST)
            out.filter(state=Turn.RETURNING).update(state=Turn.PATCHED)
            out.update(state=Turn.WAITING)
            progress.end(job, Job.CANCELLED, now)


@contextmanager
def _changing(job: Maintenance, trigger: str) -> Iterator[datetime]:
    cluster = job.cluster
    with writing(cluster, trigger=trigger) as draft:
        job.refresh_from_db()
        job.cluster = cluster
        if job.ended_at:
            raise Conflict(f"This maintenance is {job.state}.")
        yield draft.now
        progress.advance_soon(cluster)


def _audit(job: Maintenance, action: str, actor: str, after: object = None, note: str = "") -> None:
    audit_entry(
        cluster=job.cluster, actor=actor, action=action, target=str(job), after=after, note=note
    ).save()
