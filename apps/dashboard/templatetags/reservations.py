"""Reservations and requests, on their own pages and on others."""

from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

from django import template
from django.template import RequestContext
from django.utils.html import format_html

from apps.clusters.models import Cluster, Reservation, Tenant
from apps.dashboard import markup
from apps.scheduling.models import TenantRequest
from apps.scheduling.selectors import requests

register = template.Library()
register.filter("in_words", requests.in_words)

MOST_SHOWN = 5
TONES = {"active": "good", "upcoming": "info", "pending": "warn", "approved": "good", "declined": "bad"}


@register.filter
def standing_badge(row: Reservation | TenantRequest) -> str:
    return markup.badge(row.get_state_display(), TONES.get(row.state, ""))


@register.filter
def reserved(row: Reservation) -> str:
    return requests.in_words({name: amount for name in ("cpu", "memory") if (amount := getattr(row, name))})


@register.filter
def on_clock(moment: datetime, zone: ZoneInfo | None = None) -> str:
    shown = moment.astimezone(zone or UTC)
    text = f"{shown:%a %Y-%m-%d %H:%M %Z}"
    return format_html('<time class="nowrap" datetime="{}">{}</time>', moment.isoformat(), text)


@register.inclusion_tag("requests/awaiting.html", takes_context=True)
def awaiting_notice(context: RequestContext, cluster: Cluster) -> dict[str, Any]:
    return {"cluster": cluster, "count": requests.awaiting(context["request"].user, cluster=cluster).count()}


@register.inclusion_tag("reservations/tenant.html", takes_context=True)
def reservations_of_tenant(context: RequestContext, cluster: Cluster, tenant: Tenant) -> dict[str, Any]:
    """With those below it that add to its guarantee, which is why that is above the one in its form."""
    rows = cluster.reservations.filter(state__in=Reservation.OPEN).order_by("starts", "pk")
    below = cluster.tenants.filter(name__in=rows.values("tenant")) if tenant.children else []
    names = [other.name for other in below if tenant.name in other.ancestors]
    own = rows.filter(tenant=tenant.name) | rows.filter(tenant__in=names, within_parent=False)
    return {
        "cluster": cluster,
        "tenant": tenant.name,
        "reservations": own[:MOST_SHOWN],
        "requests": requests.requests(cluster=cluster).filter(tenant=tenant.name)[:MOST_SHOWN],
        "is_member": context["request"].user.tenant == tenant.name,
    }
