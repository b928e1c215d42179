import django_tables2 as tables

from apps.clusters.models import Tenant
from apps.dashboard import markup, text
from apps.dashboard.tables.base import NUMBER, Figure, Link, Table


class TenantTable(Table):
    name = Link("Tenant", "tenant")
    nodes = tables.Column(
        "Isolated supervisors", accessor="isolated_nodes", attrs=NUMBER, initial_sort_descending=True
    )
    guarantee_cpu = Figure("Guarantee, cores", text.cores)
    requested_cpu = Figure("Requested, cores", text.cores)
    used_cpu = Figure("Used, cores", text.cores)
    cpu_utilization = tables.Column(
        "CPU utilization", empty_values=(), order_by="cpu_rank", initial_sort_descending=True
    )
    guarantee_memory = Figure("Guarantee, GiB", text.gib)
    requested_memory = Figure("Requested, GiB", text.gib)
    used_memory = Figure("Used, GiB", text.gib)
    memory_utilization = tables.Column(
        "Memory utilization", empty_values=(), order_by="memory_rank", initial_sort_descending=True
    )
    running = Figure("Running")
    pending = Figure("Pending")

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
