"""Starts and ends alerts as conditions come and go."""

from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.clusters import clock, leases
from apps.clusters.models import Cluster
from apps.clusters.store.stamps import shown_on
from apps.reports.models import Alert, Watch
from apps.reports.selectors.conditions import Condition, conditions
from apps.reports.services.lookouts import look_out
from apps.reports.services.webhook import send_unsent

LEASE = timedelta(seconds=60)
KEPT = timedelta(days=30)


def watch(now: datetime | None = None) -> None:
    """Any process may call this at any time: the lease lets one at a time check and send."""
    now = now or timezone.now()
    Watch.objects.get_or_create(pk=1, defaults={"retry_at": now})
    if (held := leases.claim(Watch.objects.all(), LEASE, now)) is None:
        return
    try:
        _reconcile(now, held)
        send_unsent(now)
    finally:
        leases.release(held)


def prune_alerts(now: datetime) -> None:
    Alert.objects.filter(ended_at__lt=now - KEPT).delete()


def _reconcile(now: datetime, held: QuerySet[Watch]) -> None:
    look_out(now)
    known = {(a.cluster_name, a.kind, a.subject): a for a in Alert.objects.filter(ended_at=None)}
    started = {key for key, alert in known.items() if alert.started_at}
    holding = {found[:3]: found for found in conditions(now) if not found.doubtful or found[:3] in started}
    gone = [alert for key, alert in known.items() if key not in holding]
    changed = [alert for key, found in holding.items() if (alert := _updated(known.get(key), found, now))]
    if not gone and not changed:
        return
    clusters = {cluster.name: cluster for cluster in Cluster.objects.all()}
    touched = {alert.cluster_name for alert in [*gone, *changed] if alert.started_at}
    showing = [cluster for name, cluster in clusters.items() if touched & {name, ""}]
    with shown_on(*showing), transaction.atomic():
        if not leases.renew(held, LEASE):
            return  # another process has taken over, and would start the same alerts
        for alert in gone:
            alert.ended_at = max(now, alert.started_at or now)  # the clock may have gone back
        for alert in [*gone, *changed]:
            alert.cluster = clusters.get(alert.cluster_name)
            if alert.ended_at and not alert.started_at:  # it passed before it had lasted long enough
                alert.delete()
            else:
                alert.save()


def _updated(alert: Alert | None, condition: Condition, now: datetime) -> Alert | None:
    """The alert, if there is anything to save."""
    cluster_name, kind, subject, summary, since, patience, *concerned, _ = condition
    alert = alert or Alert(cluster_name=cluster_name, kind=kind, subject=subject, since=min(since, now))
    if rewound := not alert.started_at and alert.since > now:  # the clock has gone back
        alert.since = now
    starts = not alert.started_at and clock.elapsed(alert.since, now) >= timedelta(seconds=patience)
    # A cluster may have been deleted and made again since the last check.
    orphaned = cluster_name and not alert.cluster_id
    differs = alert.summary != summary or [alert.tenant, alert.host, alert.rack] != concerned
    if not (starts or orphaned or rewound or differs):
        return None
    alert.summary, alert.started_at = summary, now if starts else alert.started_at
    alert.tenant, alert.host, alert.rack = concerned
    return alert
