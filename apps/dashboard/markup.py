"""Small pieces of HTML that templates and tables share."""

from datetime import datetime

from django.urls import reverse
from django.utils.html import format_html, format_html_join

from apps.clusters.models import Cluster, Supervisor, Tenant, Topology
from apps.clusters.times import ALL_TIME, TimeRange
from apps.dashboard import text
from apps.engine import units

_STATUS_TONES = {"open": "", "suspect": "warn", "blacklisted": "bad", "draining": "info"}
_EVENT_TONES = {
    "started": "good",
    "repaired": "good",
    "moved": "info",
    "rebalanced": "info",
    "waiting": "warn",
    "stopped": "warn",
    "evicted": "bad",
    "revoked": "bad",
}


def url_of(cluster: Cluster, page: str, name: str) -> str:
    """The page of a tenant, topology or host."""
    return reverse(f"dashboard:{page}", args=[cluster.name, name])


def link(cluster: Cluster, page: str, name: str | None, label: str = "") -> str:
    if not name:
        return text.UNKNOWN
    return format_html('<a href="{}">{}</a>', url_of(cluster, page, name), label or name)


def age(moment: datetime | None) -> str:
    if not moment:
        return "never"
    return format_html(
        '<time datetime="{}" title="{}" data-age>{}</time>',
        moment.isoformat(),
        f"{moment:%Y-%m-%d %H:%M:%S %Z}",
        text.age(moment),
    )


def when(moment: datetime, during: TimeRange | None) -> str:
    """Its age, or its time on the reader's clock if they asked for a range or a zone."""
    if not during or during == ALL_TIME:
        return age(moment)
    shown = f"{moment.astimezone(during.zone):%Y-%m-%d %H:%M:%S %Z}"
    return format_html('<time class="nowrap" datetime="{}">{}</time>', moment.isoformat(), shown)


def badge(label: str, tone: str = "") -> str:
    return format_html('<span class="badge {}">{}</span>', tone, label)


def state_badge(topology: Topology) -> str:
    state = "degraded" if topology.degraded else topology.state
    return badge(state.capitalize(), state)


def status_badge(status: str) -> str:
    return badge(Supervisor.Status(status).label, _STATUS_TONES[status])


def event_badge(kind: str) -> str:
    return badge(kind.capitalize(), _EVENT_TONES.get(kind, ""))


def meter(used: float, total: float) -> str:
    """A bar to go beside a figure, which it only illustrates."""
    share = min(used / total, 1) if total else float(used > 0)
    return _bar(("over" if used > total else "", share))


def gauge(label: str, bar: str) -> str:
    return format_html('<span class="gauge"><span>{}</span>{}</span>', label, bar)


def utilization(tenant: Tenant, resource: str) -> str:
    """Its subtree's use ÷ guarantee, over a bar whose part above that has the colour of borrowing."""
    ratio, used = getattr(tenant.subtree.utilization, resource), getattr(tenant.subtree.used, resource)
    if ratio is None:
        amount = units.amount(resource, used)
        return gauge(f"borrowing {amount}", _bar(("borrowed", 1))) if used else text.UNKNOWN
    within = "isolated" if tenant.isolated_nodes and not tenant.children else "guaranteed"
    parts = [(within, 1 / ratio), ("borrowed", 1 - 1 / ratio)] if ratio > 1 else [(within, ratio)]
    return gauge(text.percent(ratio), _bar(*parts))


def _bar(*parts: tuple[str, float]) -> str:
    spans = format_html_join(
        "",
        '<span class="{}" style="width: {}%"></span>',
        ((name, f"{share * 100:.1f}") for name, share in parts),
    )
    return format_html('<span class="meter">{}</span>', spans)
