from typing import Any

import django_tables2 as tables
from django.urls import reverse
from django.utils.html import format_html, format_html_join

from apps.clusters.models import Tenant
from apps.dashboard import markup, text
from apps.dashboard.tables.base import NUMBER, Figure, Link, Table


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

    def __init__(self, *args: Any, top_depth: int | None = None, **options: Any) -> None:
        """Rows are indented from `top_depth`, unless it is None or the reader has sorted them."""
        super().__init__(*args, **options)
        self.top_depth = None if self.order_by else top_depth

    def render_name(self, record: Any) -> str:
        link, notes = markup.link(self.cluster, "tenant", record.name), self._notes(record)
        if not (notes or record.parent):
            return link
        return format_html(
            '<div class="branch{}" style="--depth: {}">{} <div class="muted small">{}</div></div>',
            " parent" if record.children else "",
            0 if self.top_depth is None else record.depth - self.top_depth,
            link,
            format_html_join(" · ", "{}", zip(notes)),
        )

    def _notes(self, record: Tenant) -> list[str]:
        notes = [f"in {record.parent}"] if record.parent and self.top_depth is None else []
        if record.children:
            address = reverse("dashboard:tenants", args=[self.cluster.name], query={"under": record.name})
            label = "1 child" if record.children == 1 else f"{record.children:,} children"
            notes.append(format_html('<a href="{}">{}</a>', address, label))
        if record.limit and not record.limit_is_default:
            notes.append(f"limit {text.limit(record.limit)}")
        return notes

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
