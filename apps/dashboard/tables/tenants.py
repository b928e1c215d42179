from typing import Any

import django_tables2 as tables
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from apps.clusters.models import Tenant
from apps.dashboard import markup, text
from apps.dashboard.tables.base import NUMBER, Figure, Link, Table
from apps.engine.snapshot import Limit
from apps.engine.units import amount


class TenantTable(Table):
    """Of `selectors.tree.tenants`. A parent's figures cover its subtree."""

    name = Link("Tenant", "tenant")
    nodes = tables.Column(
        "Isolated supervisors", accessor="isolated_nodes", attrs=NUMBER, initial_sort_descending=True
    )
    guarantee_cpu = Figure("Guarantee, cores", text.cores)
    requested_cpu = Figure("Requested, cores", text.cores, accessor="subtree_requested_cpu")
    used_cpu = Figure("Used, cores", text.cores, accessor="subtree_used_cpu")
    cpu_utilization = tables.Column(
        "CPU utilization", empty_values=(), order_by="cpu_rank", initial_sort_descending=True
    )
    guarantee_memory = Figure("Guarantee, GiB", text.gib)
    requested_memory = Figure("Requested, GiB", text.gib, accessor="subtree_requested_memory")
    used_memory = Figure("Used, GiB", text.gib, accessor="subtree_used_memory")
    memory_utilization = tables.Column(
        "Memory utilization", empty_values=(), order_by="memory_rank", initial_sort_descending=True
    )
    running = Figure("Running", accessor="subtree_running")
    pending = Figure("Pending", accessor="subtree_pending")
    limit = tables.Column("Limit", orderable=False, attrs={"td": {"class": "small"}})

    def __init__(self, *args: Any, top_depth: int | None = None, **options: Any) -> None:
        """Rows are indented from `top_depth`, unless it is None or the reader has sorted them."""
        super().__init__(*args, **options)
        self.top_depth = None if self.order_by else top_depth

    def render_name(self, record: Any) -> str:
        link = markup.link(self.cluster, "tenant", record.name)
        if not (record.children or record.parent):
            return link
        notes = []
        if record.children:
            address = reverse("dashboard:tenants", args=[self.cluster.name], query={"under": record.name})
            label = "1 child" if record.children == 1 else f"{record.children:,} children"
            notes.append(format_html('<a class="small" href="{}">{}</a>', address, label))
        if record.parent and self.top_depth is None:
            notes.append(format_html('<span class="muted small">in {}</span>', record.parent))
        return format_html(
            '<span class="branch{}" style="--depth: {}">{} {}</span>',
            " parent" if record.children else "",
            0 if self.top_depth is None else record.depth - self.top_depth,
            link,
            format_html_join(" ", "{}", zip(notes)),
        )

    def render_limit(self, value: Limit, record: Tenant) -> str:
        caps = format_html_join(
            ", ", '<span class="nowrap">{}</span>', ((amount(*cap),) for cap in value.amounts.items())
        )
        return (
            format_html('<span class="muted">{} (default)</span>', caps) if record.limit_is_default else caps
        )

    def render_nodes(self, record: Tenant) -> str:
        if not record.has_pool:
            return text.UNKNOWN
        return f"{record.held_nodes:,} of {record.isolated_nodes:,}"

    def render_cpu_utilization(self, record: Tenant) -> str:
        return markup.utilization(record, "cpu")

    def render_memory_utilization(self, record: Tenant) -> str:
        return markup.utilization(record, "memory")

    def render_pending(self, value: int) -> str:
        return markup.badge(text.number(value), "pending") if value else "0"
