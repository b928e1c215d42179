"""What a route is told. Plain text throughout."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from django.utils.text import Truncator

from apps.clusters.times import in_utc
from apps.engine.collecting import grouped
from apps.engine.wording import counted, some
from apps.paging.models import Delivery
from apps.reports.models import Alert

Kind = Alert.Kind

MOST_LINES = 5  # of each kind
LONGEST_LINE = 400
LONGEST_TITLE = 150
# All that a tenant's route can hear. An alert's own summary may name the tenant that took the room.
FOR_TENANTS: dict[str, str] = {
    Kind.EVICTION: "{subject} of {tenant} was evicted.",
    Kind.TOPOLOGY_PENDING: "{subject} of {tenant} is still pending.",
    Kind.GUARANTEE_UNMET: "{tenant} has work waiting, and less than it is owed.",
    Kind.WORKER_RESTARTING: "A worker of {subject} of {tenant} keeps restarting.",
    Kind.TOPOLOGY_UNREADABLE: "{subject} of {tenant} cannot be read.",
}


class Message(NamedTuple):
    title: str
    body: str
    incident: str
    is_ending: bool = False


def kind_label(kind: str) -> str:
    return Kind(kind).label.capitalize().replace("nimbus", "Nimbus")


def compose(deliveries: Sequence[Delivery], *, incident: str, for_tenant: bool) -> Message:
    """Of alerts of one cluster. It is an ending if they have all ended."""
    alerts = [delivery.alert for delivery in deliveries]
    ends = [alert.ended_at for alert in alerts if alert.ended_at]
    is_ending = len(ends) == len(alerts)
    by_kind = grouped(sorted(deliveries, key=_order), lambda delivery: delivery.alert.kind)
    headlines = "; ".join(_headline([one.alert for one in same]) for same in by_kind.values())
    title = f"[{alerts[0].cluster_name or 'Fairweather'}] {'Over: ' if is_ending else ''}{headlines}"
    times = f"Began {in_utc(min(alert.since for alert in alerts))}"
    times += f", and ended {in_utc(max(ends))}." if is_ending else "."
    lines = [line for same in by_kind.values() for line in _lines(same, for_tenant)]
    # So that an ending's lines are not read as news.
    lines = [times, "It was:", *lines] if is_ending else [*lines, times]
    return Message(_one_line(title, LONGEST_TITLE), "\n".join(lines), incident, is_ending)


def _order(delivery: Delivery) -> tuple[bool, str, str]:
    return delivery.alert.kind != Kind.HOST_LOST, delivery.alert.kind, delivery.alert.subject


def _headline(alerts: Sequence[Alert]) -> str:
    first = alerts[0]
    if len(alerts) == 1:
        return kind_label(first.kind) + (f": {first.subject}" if first.subject else "")
    if first.kind == Kind.HOST_LOST:
        racks = sorted({alert.rack for alert in alerts if alert.rack})
        where = f" in {'rack' if len(racks) == 1 else 'racks'} {some(racks, 3)}" if racks else ""
        return f"{counted(len({alert.subject for alert in alerts}), 'host')} lost{where}"
    return f"{kind_label(first.kind)} ({len(alerts):,})"


def _lines(deliveries: Sequence[Delivery], for_tenant: bool) -> Iterator[str]:
    for delivery in deliveries[:MOST_LINES]:
        alert = delivery.alert
        own = FOR_TENANTS.get(alert.kind, "").format(subject=alert.subject, tenant=delivery.tenant)
        yield _one_line(own if for_tenant else alert.summary, LONGEST_LINE)
    if rest := [
        delivery.alert.subject or kind_label(delivery.alert.kind) for delivery in deliveries[MOST_LINES:]
    ]:
        yield _one_line(f"Also {some(rest, 8)}.", LONGEST_LINE)


def _one_line(text: str, longest: int) -> str:
    return Truncator(" ".join(text.split())).chars(longest)
