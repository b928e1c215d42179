"""Filters and tags for every page. docs/dashboard.md lists them."""

from typing import Any, cast

from django import template
from django.core.paginator import Page
from django.forms import BoundField
from django.template import RequestContext
from django.templatetags.static import static
from django.utils.html import format_html

from apps.clusters.models import Cluster
from apps.dashboard import markup, navigation, text
from apps.dashboard.access import LAST_CLUSTER_COOKIE, PageRequest
from apps.dashboard.charts.figures import Chart
from apps.dashboard.forms.amounts import AmountField
from apps.scheduling.selectors import history, requests

register = template.Library()

for _format in (text.number, text.cores, text.gib, text.percent, text.duration):
    register.filter(_format)
register.filter("counted", text.count)
register.filter(markup.event_badge)
register.filter("event_summary", history.summary)
register.filter(markup.age)
register.filter(markup.state_badge)
register.filter(markup.status_badge)
register.simple_tag(markup.when)
register.simple_tag(markup.meter)
register.simple_tag(markup.utilization)


@register.filter
def is_amount(field: BoundField) -> bool:
    return isinstance(field.field, AmountField)


@register.filter
def echo(field: BoundField) -> str:
    return cast(AmountField, field.field).echo(field.value())


@register.simple_tag
def icon(name: str) -> str:
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("icons.svg"), name
    )


@register.simple_tag(takes_context=True)
def link(context: RequestContext, page: str, name: str, label: str = "") -> str:
    return markup.link(context["cluster"], page, name, label)


@register.inclusion_tag("parts/chart.html")
def chart(chart: Chart) -> dict[str, Any]:
    return {"chart": chart}


@register.inclusion_tag("parts/pager.html", takes_context=True)
def pager(context: RequestContext, page: "Page[Any]", field: str = "page") -> dict[str, Any]:
    query = context["request"].GET.copy()
    links = []
    for number in page.paginator.get_elided_page_range(page.number, on_each_side=2, on_ends=1):
        query[field] = number
        links.append((number, f"?{query.urlencode()}" if isinstance(number, int) else None))
    return {"page": page, "field": field, "links": links}


@register.inclusion_tag("parts/sidebar.html", takes_context=True)
def sidebar(context: RequestContext) -> dict[str, Any]:
    request = context["request"]
    clusters = list(request.user.clusters().only("name", "mode"))
    # A page of no cluster keeps the links of the last one visited.
    last = next((one for one in clusters if one.name == request.COOKIES.get(LAST_CLUSTER_COOKIE)), None)
    cluster = context.get("cluster") or last
    links = _links(request, cluster, navigation.SIDEBAR) if cluster else []
    awaiting = requests.awaiting(request.user, cluster=cluster).count() if cluster else 0
    return {
        "cluster": cluster,
        "clusters": clusters,
        "links": links,
        "user": request.user,
        "awaiting": awaiting,
    }


@register.inclusion_tag("parts/tabs.html", takes_context=True)
def tabs(context: RequestContext, section: str) -> dict[str, Any]:
    return {"links": _links(context["request"], context["cluster"], navigation.TABS[section])}


def _links(
    request: PageRequest, cluster: Cluster, pages: tuple[navigation.Page, ...]
) -> list[navigation.Link]:
    return navigation.links(pages, cluster=cluster, account=request.user, path=request.path)
