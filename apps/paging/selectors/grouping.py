"""Which alerts share a message.

Alerts of one cluster and one topic are gathered until no more come. An alert's topic is its kind, except that
the evictions and waits that begin with a loss of hosts have that loss as their topic. What is noticed of a
loss after its message has gone joins that incident, and sends no message of its own.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Exists, Max, OuterRef, Q, QuerySet

from apps.engine.collecting import grouped
from apps.paging.models import Delivery, Incident, Route
from apps.reports.models import Alert

Kind = Alert.Kind

FOLLOW_A_LOSS = (Kind.EVICTION, Kind.TOPOLOGY_PENDING, Kind.GUARANTEE_UNMET)
ONE_AT_A_TIME = (Kind.ROUNDS_STOPPED, Kind.STALE_DATA, Kind.FALLBACK, Kind.BRAKE_TRIPPED)
BEFORE_A_LOSS = timedelta(minutes=1)  # its effects can be seen before the loss itself is
AFTER_A_LOSS = timedelta(minutes=5)
MOST_PAUSES = 8  # so that a steady stream of alerts is still sent


@dataclass
class Group:
    cluster_name: str
    topic: str
    deliveries: list[Delivery]
    joins: Incident | None


def ungrouped() -> QuerySet[Delivery]:
    """An alert that has been silenced, and is over before it is sent, is never sent."""
    due = Delivery.objects.filter(done=False, incident=None, due_since__isnull=False)
    return due.filter(Q(was_silenced=False) | Q(alert__ended_at=None))


def ended_incidents() -> QuerySet[Incident]:
    return Incident.objects.exclude(
        Exists(Delivery.objects.filter(incident=OuterRef("pk"), alert__ended_at=None))
    )


def recovered_losses(now: datetime) -> QuerySet[Incident]:
    """Their hosts have been back for a while, so what still waits has another cause."""
    hosts = Q(deliveries__alert__kind=Kind.HOST_LOST)
    return Incident.objects.annotate(
        lost=Count("deliveries", filter=hosts & Q(deliveries__alert__ended_at=None)),
        back_at=Max("deliveries__alert__ended_at", filter=hosts),
    ).filter(topic=Kind.HOST_LOST, lost=0, back_at__lte=now - AFTER_A_LOSS)


def groups_to_send(route: Route, now: datetime) -> list[Group]:
    waiting = list(ungrouped().filter(route=route).select_related("alert").order_by("pk"))
    if not waiting:
        return []
    earliest = min(delivery.alert.since for delivery in waiting) - AFTER_A_LOSS
    # Those that are silenced, or have not lasted long enough to start, explain an eviction as well.
    losses = grouped(Alert.objects.filter(kind=Kind.HOST_LOST, since__gte=earliest), lambda a: a.cluster_name)
    open_losses = _open_losses(route, now)
    groups: dict[tuple[str, str, Incident | None], Group] = {}
    for delivery in waiting:
        alert = delivery.alert
        topic = Kind.HOST_LOST if _follows(alert, losses.get(alert.cluster_name, ())) else alert.kind
        joins = _incident_to_join(alert, open_losses) if topic == Kind.HOST_LOST else None
        key = alert.cluster_name, topic, joins
        groups.setdefault(key, Group(alert.cluster_name, topic, [], joins)).deliveries.append(delivery)
    return [
        group for group in groups.values() if _is_complete(group, losses.get(group.cluster_name, ()), now)
    ]


def _follows(alert: Alert, losses: Sequence[Alert]) -> bool:
    return alert.kind in FOLLOW_A_LOSS and any(
        _began_with(alert, loss.since) and (loss.ended_at or alert.since) >= alert.since for loss in losses
    )


def _began_with(alert: Alert, loss: datetime) -> bool:
    return loss - BEFORE_A_LOSS <= alert.since <= loss + AFTER_A_LOSS


def _open_losses(route: Route, now: datetime) -> dict[Incident, set[str]]:
    """Each with the racks of its hosts."""
    found = route.incidents.filter(topic=Kind.HOST_LOST).exclude(pk__in=recovered_losses(now).values("pk"))
    hosts = Delivery.objects.filter(alert__kind=Kind.HOST_LOST)
    return {one: set(hosts.filter(incident=one).values_list("alert__rack", flat=True)) for one in found}


def _incident_to_join(alert: Alert, open_losses: dict[Incident, set[str]]) -> Incident | None:
    for incident, racks in open_losses.items():
        together = incident.cluster_name == alert.cluster_name and _began_with(alert, incident.since)
        if together and (alert.kind != Kind.HOST_LOST or alert.rack in racks):
            return incident
    return None


def _is_complete(group: Group, losses: Sequence[Alert], now: datetime) -> bool:
    if group.joins or group.topic in ONE_AT_A_TIME:
        return True
    waited = [(now - (delivery.due_since or now)).total_seconds() for delivery in group.deliveries]
    pause: float = settings.ALERT_GATHER_SECONDS
    more_to_come = group.topic == Kind.HOST_LOST and any(not loss.started_at for loss in losses)
    return max(waited) >= MOST_PAUSES * pause or (min(waited) >= pause and not more_to_come)
