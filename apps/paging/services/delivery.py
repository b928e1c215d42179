"""Sends what is due. Each route has a thread and a lease of its own, so one that hangs holds up nothing.

A message is marked as sent only after the service has taken it. A crash can repeat one, and loses none.
"""

import logging
import threading
from collections.abc import Iterator, Sequence
from datetime import timedelta

from django.db import connection, transaction
from django.db.models import QuerySet
from django.utils import timezone

from apps.clusters import leases
from apps.clusters.database import batches
from apps.engine.collecting import grouped
from apps.paging import sending
from apps.paging.addresses import PAGERDUTY, SERVICE_OF
from apps.paging.messages import Message, compose
from apps.paging.models import Delivery, Incident, Route
from apps.paging.selectors.grouping import ended_incidents, groups_to_send, ungrouped
from apps.paging.services.queueing import queue_alerts

logger = logging.getLogger(__name__)

LEASE = timedelta(seconds=2 * sending.TIMEOUT_SECONDS)
FIRST_RETRY = timedelta(seconds=15)
LONGEST_RETRY = timedelta(minutes=2)


def send_due() -> list[threading.Thread]:
    """Any process may call this at any time. It does not wait for the threads that it starts."""
    now = timezone.now()
    if not (routes := list(Route.objects.defer("address"))):
        return []
    queue_alerts(routes, now)
    with_work = (ungrouped(now), ended_incidents(now), Incident.objects.filter(announced=False))
    due = {pk for rows in with_work for pk in rows.order_by().values_list("route", flat=True).distinct()}
    threads = []
    for route in routes:
        resting = route.retry_at and now < route.retry_at
        row = Route.objects.filter(pk=route.pk, retry_at=route.retry_at)
        if route.pk in due and not resting and (held := leases.claim(row, LEASE, now)) is not None:
            threads.append(threading.Thread(target=_run, args=[held], name=f"route-{route.pk}", daemon=True))
            threads[-1].start()
    return threads


def record(row: QuerySet[Route], route: Route, outcome: sending.Outcome) -> None:
    now = timezone.now()
    values: dict[str, object] = {"sent_at": now, "failures": 0, "retry_at": None} if outcome.sent else {}
    if outcome.failure:
        logger.warning("The %s failed: %s", route, outcome.failure)
        values |= {"failed_at": now, "failure": outcome.failure, "failures": route.failures + 1}
    if not outcome.sent:
        values["retry_at"] = now + min(FIRST_RETRY * 2 ** min(route.failures, 10), LONGEST_RETRY)
    row.update(**values)


def _run(held: QuerySet[Route]) -> None:
    try:
        try:
            # Nothing new is grouped while the route fails, so what piles up meanwhile shares few messages.
            if _send_incidents(held) and _group(held):
                _send_incidents(held)
        finally:
            leases.release(held)
    except Exception:
        logger.exception("Could not send a route's alerts")
    finally:
        connection.close()


def _group(held: QuerySet[Route]) -> bool:
    """Whether any alert was put in an incident."""
    if not (route := held.first()) or not (groups := groups_to_send(route, timezone.now())):
        return False
    with transaction.atomic():
        if not leases.renew(held, LEASE):
            return False
        for group in groups:
            since = min(delivery.alert.since for delivery in group.deliveries)
            incident = group.joins or route.incidents.create(
                cluster_name=group.cluster_name, topic=group.topic, since=since
            )
            for batch in batches([delivery.pk for delivery in group.deliveries]):
                Delivery.objects.filter(pk__in=batch).update(incident=incident)
    return True


def _send_incidents(held: QuerySet[Route]) -> bool:
    """Whether all that was due has gone."""
    if not (route := held.first()):
        return False
    for message, incidents, held_back in _messages(route):
        # An edit may have changed who is listening.
        if not leases.renew(held.filter(changed_at=route.changed_at), LEASE):
            return False
        connection.close()  # a hanging route must not hold one
        outcome = sending.send(route.address, message)
        with transaction.atomic():
            record(held.filter(changed_at=route.changed_at), route, outcome)
            if outcome.sent and message.is_ending:
                Delivery.objects.filter(incident__in=incidents).update(done=True)
                Incident.objects.filter(pk__in=[incident.pk for incident in incidents]).delete()
            elif outcome.sent:
                Incident.objects.filter(pk=incidents[0].pk).update(announced=True)
                for batch in batches(held_back):  # each gets a message of its own when its silence ends
                    Delivery.objects.filter(pk__in=batch).update(incident=None)
        if not outcome.sent:
            return False
        route.failures = 0
    return True


def _messages(route: Route) -> Iterator[tuple[Message, Sequence[Incident], Sequence[int]]]:
    """Each with the deliveries that a silence keeps out of it.

    Endings come first, since an alert that has ended may have started again.
    """
    if empty := list(route.incidents.filter(deliveries=None).values_list("pk", flat=True)):
        Incident.objects.filter(pk__in=empty).delete()  # its alerts were pruned, or the route was edited
    # PagerDuty resolves each incident by its key. Elsewhere a cluster's endings share a message.
    one_by_one = route.service == SERVICE_OF[PAGERDUTY]
    ended = ended_incidents(timezone.now()).filter(route=route)
    for together in grouped(ended, lambda one: one.key if one_by_one else one.cluster_name).values():
        if over := list(Delivery.objects.filter(incident__in=together).select_related("alert")):
            yield _compose(route, together[0], over), together, []
    for incident in route.incidents.filter(announced=False):
        active = incident.deliveries.filter(alert__ended_at=None).select_related("alert")
        if due := [one for one in active if one.due_since]:
            yield _compose(route, incident, due), [incident], [one.pk for one in active if not one.due_since]


def _compose(route: Route, incident: Incident, deliveries: Sequence[Delivery]) -> Message:
    return compose(deliveries, incident=incident.key.hex, for_tenant=bool(route.tenant))
