"""Which alerts share a message.

Alerts of one cluster and one topic are gathered until no more come. An alert's topic is its kind, except that
the evictions and waits that begin with a loss of hosts have that loss as their topic. What is noticed of a
loss after its message has gone joins that incident, and sends no message of its own.

Stale data and a fallback share a topic. One failed poll or round starts them, so they are sent only if they
last or keep coming back, and their incident stays open for a while in case they do.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.conf import settings
from django.db.models import Count, Exists, F, Max, OuterRef, Q, QuerySet

from apps.engine.collecting import grouped
from apps.paging.models import Delivery, Incident, Route
from apps.reports.models import Alert, Lookout

Kind = Alert.Kind

FOLLOW_A_LOSS = (Kind.EVICTION, Kind.TOPOLOGY_PENDING, Kind.GUARANTEE_UNMET)
ONE_AT_A_TIME = (Kind.ROUNDS_STOPPED, Kind.BRAKE_TRIPPED)
COME_AND_GO = (Kind.STALE_DATA, Kind.FALLBACK)
BEFORE_A_LOSS = timedelta(minutes=1)  # its effects can be seen before the loss itself is
AFTER_A_LOSS = timedelta(minutes=5)
MOST_PAUSES = 8  # so that a steady stream of alerts is still sent
BRIEF_PAUSES = 2  # longer than one failed poll or round, at their usual intervals
REMEMBERED_PAUSES = 20  # after the end of a brief one
MANY_BRIEF = 3
SETTLING_PAUSES = 8  # before an incident's ending is sent
SAME_OUTAGE = timedelta(minutes=5)


@dataclass
class Group:
    cluster_name: str
    topic: str
    deliveries: list[Delivery]
    joins: Incident | None


def ungrouped(now: datetime) -> QuerySet[Delivery]:
    """An alert that is over is never sent if it has been silenced, or was brief and has not come back."""
    brief = Q(alert__kind__in=COME_AND_GO, alert__ended_at__lt=F("alert__started_at") + _pauses(BRIEF_PAUSES))
    forgotten = Q(alert__ended_at__lte=now - _pauses(REMEMBERED_PAUSES))
    due = Delivery.objects.filter(done=False, incident=None, due_since__isnull=False)
    return due.filter(Q(was_silenced=False) | Q(alert__ended_at=None)).exclude(brief & forgotten)


def ended_incidents(now: datetime) -> QuerySet[Incident]:
    span = _pauses(SETTLING_PAUSES)  # an end that far ahead is from before the clock went back
    settling = Q(alert__kind__in=COME_AND_GO, alert__ended_at__gt=now - span, alert__ended_at__lt=now + span)
    unfinished = Delivery.objects.filter(Q(alert__ended_at=None) | settling, incident=OuterRef("pk"))
    return Incident.objects.exclude(Exists(unfinished))


def recovered_losses(now: datetime) -> QuerySet[Incident]:
    """Their hosts have been back for a while, so what still waits has another cause."""
    hosts = Q(deliveries__alert__kind=Kind.HOST_LOST)
    return Incident.objects.annotate(
        lost=Count("deliveries", filter=hosts & Q(deliveries__alert__ended_at=None)),
        back_at=Max("deliveries__alert__ended_at", filter=hosts),
    ).filter(topic=Kind.HOST_LOST, lost=0, back_at__lte=now - AFTER_A_LOSS)


def groups_to_send(route: Route, now: datetime) -> list[Group]:
    waiting = list(ungrouped(now).filter(route=route).select_related("alert").order_by("pk"))
    if not waiting:
        return []
    losses = _losses_since(min(delivery.alert.since for delivery in waiting) - AFTER_A_LOSS)
    open_losses = _open_losses(route, now)
    groups: dict[tuple[str, str, Incident | None], Group] = {}
    for delivery in waiting:
        alert = delivery.alert
        topic = Kind.HOST_LOST if _follows(alert, losses.get(alert.cluster_name, ())) else alert.kind
        joins = _incident_to_join(alert, open_losses) if topic == Kind.HOST_LOST else None
        if topic in COME_AND_GO:
            topic, joins = Kind.STALE_DATA, _outage_to_join(route, alert)
        key = alert.cluster_name, topic, joins
        groups.setdefault(key, Group(alert.cluster_name, topic, [], joins)).deliveries.append(delivery)
    return [
        group for group in groups.values() if _is_complete(group, losses.get(group.cluster_name, ()), now)
    ]


def _pauses(count: int) -> timedelta:
    return timedelta(seconds=count * settings.ALERT_GATHER_SECONDS)


def _losses_since(earliest: datetime) -> dict[str, list[Alert]]:
    """By cluster. Those that are silenced, or have not started, explain an eviction as well.

    A host that only one report has missed has no alert yet, so an unsaved one stands for it.
    """
    lookouts = list(Lookout.objects.select_related("cluster").only("missing", "cluster__name"))
    found = list(Alert.objects.filter(kind=Kind.HOST_LOST, since__gte=earliest))
    alerted = {(alert.cluster_name, alert.subject) for alert in found if not alert.ended_at}
    found += [
        Alert(cluster_name=lookout.cluster.name, since=missing.noticed_at)
        for lookout in lookouts
        for host, missing in lookout.missing_hosts.items()
        if missing.noticed_at >= earliest and (lookout.cluster.name, host) not in alerted
    ]
    return grouped(found, lambda alert: alert.cluster_name)


def _outage_to_join(route: Route, alert: Alert) -> Incident | None:
    began_together = Q(since__range=(alert.since - SAME_OUTAGE, alert.since + SAME_OUTAGE))
    lately = (alert.started_at or alert.since) - _pauses(SETTLING_PAUSES)
    comes_back = Q(deliveries__alert__kind=alert.kind, deliveries__alert__ended_at__gt=lately)
    outages = route.incidents.filter(cluster_name=alert.cluster_name, topic=Kind.STALE_DATA)
    return outages.filter(began_together | comes_back).first()


def _has_lasted(delivery: Delivery, now: datetime) -> bool:
    """If the clock goes back, `due_since` is put back with it, and the alert's times are not."""
    alert = delivery.alert
    since = min(alert.started_at or now, delivery.due_since or now)
    return (alert.ended_at or now) - since >= _pauses(BRIEF_PAUSES)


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
    if group.topic in COME_AND_GO:
        repeats = max(Counter(delivery.alert.kind for delivery in group.deliveries).values())
        return repeats >= MANY_BRIEF or any(_has_lasted(delivery, now) for delivery in group.deliveries)
    waited = [(now - (delivery.due_since or now)).total_seconds() for delivery in group.deliveries]
    pause: float = settings.ALERT_GATHER_SECONDS
    more_to_come = group.topic == Kind.HOST_LOST and any(not loss.started_at for loss in losses)
    return max(waited) >= MOST_PAUSES * pause or (min(waited) >= pause and not more_to_come)
