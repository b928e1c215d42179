from datetime import datetime, timedelta
from typing import Any

from django.utils import timezone

from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.services.audit import audit_entry
from apps.clusters.store.locking import locked
from apps.engine.validation import InputError
from apps.paging.models import Silence
from apps.paging.selectors.silences import in_effect

LONGEST = timedelta(days=90)
KEPT = timedelta(days=30)


def add_silence(
    *,
    cluster: Cluster,
    reason: str,
    ends: datetime,
    actor: str,
    kind: str = "",
    tenant: str = "",
    host: str = "",
) -> Silence:
    now = timezone.now()
    if not now < ends <= now + LONGEST:
        raise InputError("ends", f"must be in the next {LONGEST.days} days")
    with locked(cluster):
        cluster.silences.filter(ends__lt=now - KEPT).delete()
        silence = cluster.silences.create(
            kind=kind, tenant=tenant, host=host, reason=reason, ends=ends, author=actor
        )
        _audit(silence, "add_silence", actor, after=_audited(silence))
        return silence


def end_silence(*, silence: Silence, actor: str) -> None:
    with locked(silence.cluster):
        now, before = timezone.now(), _audited(silence)
        if not Silence.objects.filter(in_effect(now), pk=silence.pk).update(ends=now, ended_by=actor):
            raise Conflict("This silence has already ended.")
        silence.refresh_from_db()
        _audit(silence, "end_silence", actor, before=before, after=_audited(silence))


def _audited(silence: Silence) -> dict[str, Any]:
    return {name: getattr(silence, name) for name in ("kind", "tenant", "host", "reason", "ends")}


def _audit(silence: Silence, action: str, actor: str, **sides: Any) -> None:
    audit_entry(cluster=silence.cluster, actor=actor, action=action, target=str(silence), **sides).save()
