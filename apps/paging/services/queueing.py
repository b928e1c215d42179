"""Records which alerts each route is to be told of. Any process may do this at any time."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Q, QuerySet

from apps.clusters.database import batches
from apps.paging.models import Delivery, Route
from apps.paging.selectors.grouping import FOLLOW_A_LOSS, recovered_losses
from apps.paging.selectors.matching import Matcher
from apps.reports.models import Alert

RECENT = timedelta(hours=1)  # an alert may have started and ended since the last look


def queue_alerts(routes: Sequence[Route], now: datetime) -> None:
    current = Alert.objects.filter(Q(ended_at=None) | Q(ended_at__gte=now - RECENT), started_at__isnull=False)
    alerts, matcher = list(current.order_by("pk")), Matcher(now)
    for route in routes:
        heard = [alert for alert in alerts if matcher.hears(route, alert)]
        if heard:
            _queue(route, heard, route.deliveries.filter(alert__in=current), matcher)
    if recovered := list(recovered_losses(now).values_list("pk", flat=True)):
        still_waiting = Delivery.objects.filter(alert__kind__in=FOLLOW_A_LOSS, alert__ended_at=None)
        still_waiting.filter(incident__in=recovered).update(incident=None, due_since=now)


def _queue(route: Route, alerts: Sequence[Alert], known: QuerySet[Delivery], matcher: Matcher) -> None:
    rows = {row[0]: row[1:] for row in known.values_list("alert", "due_since", "incident__announced")}
    new, to_silence, to_release = [], [], []
    for alert in alerts:
        due_since, announced = rows.get(alert.pk, (None, False))
        if announced or (alert.ended_at and (alert.pk in rows or alert.ended_at <= route.changed_at)):
            continue
        silenced = matcher.is_silenced_on(route, alert)
        if alert.pk not in rows:
            due = None if silenced else matcher.now
            new.append(
                Delivery(route=route, alert=alert, tenant=alert.tenant, due_since=due, was_silenced=silenced)
            )
        elif silenced and due_since:
            to_silence.append(alert.pk)
        elif not silenced and not due_since:
            to_release.append(alert.pk)
    if not (new or to_silence or to_release):
        return
    with transaction.atomic():
        if not Route.objects.select_for_update().filter(pk=route.pk, changed_at=route.changed_at):
            return  # it was edited or deleted meanwhile
        Delivery.objects.bulk_create(new, ignore_conflicts=True)
        for batch in batches(to_silence):
            route.deliveries.filter(alert__in=batch).update(due_since=None, was_silenced=True)
        for batch in batches(to_release):
            route.deliveries.filter(alert__in=batch).update(due_since=matcher.now)
