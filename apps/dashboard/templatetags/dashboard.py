"""Filters and tags for every page. docs/dashboard.md lists them."""

from datetime import datetime
from typing import Any

from django import template
from django.core.paginator import Page
from django.template import RequestContext
from django.templatetags.static import static
from django.urls import reverse
from django.utils.html import format_html

from apps.dashboard import navigation, text
from apps.dashboard.charts.figures import Chart

register = template.Library()

for _format in (text.number, text.cores, text.gib, text.percent, text.duration):
    register.filter(_format)


@register.filter
def age(moment: datetime | None) -> str:
    if not moment:
        return "never"
    return format_html(
        '<time datetime="{}" title="{}" data-age>{}</time>',
        moment.isoformat(),
        f"{moment:%Y-%m-%d %H:%M:%S %Z}",
        text.age(moment),
    )


@register.simple_tag
def icon(name: str) -> str:
    return format_html(
        '<svg class="icon" aria-hidden="true"><use href="{}#{}"/></svg>', static("icons.svg"), name
    )


@register.simple_tag
def meter(used: float, total: float) -> str:
    """A bar to go beside a figure, which it only illustrates."""
    share = min(used / total, 1) if total else float(used > 0)
    return format_html(
        '<span class="meter"><span class="{}" style="width: {}%"></span></span>',
        "over" if used > total else "",
        f"{share * 100:.1f}",
    )


@register.simple_tag(takes_context=True)
def link(context: RequestContext, page: str, name: str, label: str = "") -> str:
    """A link to the page of a tenant, topology or host in the current cluster."""
    if not name:
        return text.UNKNOWN
    url = reverse(f"dashboard:{page}", args=[context["cluster"].name, name])
    return format_html('<a href="{}">{}</a>', url, label or name)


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
    return {"links": _links(context, navigation.SIDEBAR)}


@register.inclusion_tag("parts/tabs.html", takes_context=True)
def tabs(context: RequestContext, section: str) -> dict[str, Any]:
    return {"links": _links(context, navigation.TABS[section])}


def _links(context: RequestContext, pages: tuple[navigation.Page, ...]) -> list[navigation.Link]:
    cluster = context.get("cluster")
    if cluster is None:
        return []
    return navigation.links(pages, cluster=cluster.name, mode=cluster.mode, path=context["request"].path)
