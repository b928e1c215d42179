"""Turns publishing on and off, and keeps the file in step with the guarantees."""

import os
import tempfile
from datetime import datetime
from pathlib import Path

import msgspec
from django.utils import timezone

from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.modes import modes_where
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.edits import edit
from apps.clusters.store.locking import locked
from apps.clusters.store.stamps import unshown
from apps.clusters.store.writing import writing
from apps.engine.changes import SetGuarantee
from apps.storm.models import Publication
from apps.storm.observe.selectors import reports_guarantees, unread_guarantees_notice
from apps.storm.publish.comparison import Readings, end_waits, start_waits
from apps.storm.publish.document import render
from apps.storm.publish.selectors import Status, guarantee_path, publication_status, tenants_of, waits_of


def enable_publishing(*, cluster: Cluster, confirmed: str, actor: str, now: datetime | None = None) -> None:
    """`confirmed` is the digest of the status that the admin saw. Called again, it writes over drift."""
    now = now or timezone.now()
    with locked(cluster):
        status = publication_status(cluster=cluster, now=now)
        if not cluster.seen_at or cluster.stale_cause:
            raise Conflict(
                "Storm's own guarantees cannot be read just now, so there is no difference to confirm."
            )
        if notice := unread_guarantees_notice(cluster=cluster):
            raise Conflict(f"There is no difference to confirm. {notice}")
        if not reports_guarantees(cluster=cluster):
            raise Conflict(
                "Storm's UI has no /api/v1/owner-resources, so the guarantees that the file would replace"
                " are unknown."
            )
        if confirmed != status.digest:
            raise Conflict("The guarantees have changed, here or in Storm. Review the difference again.")
        if copies := [SetGuarantee.of(tenant) for tenant in status.adopted]:
            edit(
                cluster=cluster, changes=copies, actor=actor, note="Copied from Storm for publishing", now=now
            )
        publication = status.publication or Publication(cluster=cluster, guarantees=cluster.source_guarantees)
        publication.confirmed_by, publication.confirmed_at = actor, now
        _replace_file(cluster, publication, status, now)
        if publication.error:
            raise Conflict(publication.error)
        with writing(cluster, trigger=None):  # previews depend on whether we publish
            publication.save()
        before, after = cluster.source_guarantees, status.guarantees
        audit_entry(
            cluster=cluster, actor=actor, action="publish_guarantees", before=before, after=after
        ).save()


def disable_publishing(*, cluster: Cluster, actor: str) -> None:
    """The file stays: without it, Nimbus would fall back on older guarantees."""
    with writing(cluster, trigger=None):
        if Publication.objects.filter(cluster=cluster).delete()[0]:
            audit_entry(cluster=cluster, actor=actor, action="stop_publishing").save()


def publish_due() -> None:
    modes = modes_where(lambda mode: mode.live)
    for publication in Publication.objects.filter(cluster__mode__in=modes).select_related("cluster"):
        cluster = publication.cluster
        is_due = publication.state_id != cluster.state_id or _has_ended_waits(cluster, publication)
        if is_due or _is_unwritten(cluster, publication):
            publish(cluster=cluster)


def publish(*, cluster: Cluster, now: datetime | None = None) -> None:
    """A file that someone else changed is left until the next edit: that is drift, and may be meant."""
    now = now or timezone.now()
    with locked(cluster):
        status = publication_status(cluster=cluster, now=now)
        if not (publication := status.publication):
            return
        shown = _shown(publication)
        edited = status.guarantees != tenants_of(publication.guarantees)
        if edited or _is_unwritten(cluster, publication):
            _replace_file(cluster, publication, status, now)
        published = Readings.of(cluster.scheduler, status.guarantees)
        waits = end_waits(waits_of(publication), published=published, storm=_storms(cluster), now=now)
        publication.waits, publication.state_id = msgspec.to_builtins(waits), cluster.state_id
        with unshown(unless=shown != _shown(publication)):
            publication.save()


def _has_ended_waits(cluster: Cluster, publication: Publication) -> bool:
    waits = waits_of(publication)
    published = Readings.of(cluster.scheduler, tenants_of(publication.guarantees))
    return waits != end_waits(waits, published=published, storm=_storms(cluster), now=timezone.now())


def _shown(publication: Publication) -> object:
    return publication.guarantees, waits_of(publication), publication.error


def _is_unwritten(cluster: Cluster, publication: Publication) -> bool:
    return bool(publication.error) or not os.access(guarantee_path(cluster=cluster), os.F_OK)


def _storms(cluster: Cluster) -> Readings:
    return Readings.of(cluster.scheduler, tenants_of(cluster.source_guarantees))


def _replace_file(cluster: Cluster, publication: Publication, status: Status, now: datetime) -> None:
    waits = start_waits(
        waits_of(publication),
        before=Readings.of(cluster.scheduler, tenants_of(publication.guarantees)),
        after=Readings.of(cluster.scheduler, status.guarantees),
        storm=_storms(cluster),
        now=now,
    )
    publication.waits = msgspec.to_builtins(waits)
    publication.guarantees = msgspec.to_builtins(status.guarantees)
    try:
        _write_by_rename(status.path, render(status.guarantees))
    except OSError as error:
        publication.error = f"{status.path} cannot be written: {error.strerror}."
    else:
        publication.error, publication.published_at = "", now


def _write_by_rename(path: Path, text: str) -> None:
    """Nimbus may read at any moment, and half a file can be valid YAML of the wrong shape."""
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    temporary = Path(name)
    try:
        with os.fdopen(descriptor, "w", encoding="ascii") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
        temporary.chmod(0o644)  # Nimbus runs as another user
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
