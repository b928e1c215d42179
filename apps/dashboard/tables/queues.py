"""The pending, running and invalid topologies of a cluster or a tenant."""

from typing import Any

from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from apps.clusters.models import Cluster, Topology
from apps.dashboard import markup, text
from apps.dashboard.tables.base import Figure, Link, Table
from apps.storm.observe.selectors import with_storm_report

WAITING_PER_PAGE = 25


class RunningTable(Table):
    rank = Figure("Place", initial_sort_descending=False)
    name = Link("Topology", "topology", key="key")
    owner = Link("Tenant", "tenant")
    priority = Figure("Priority", initial_sort_descending=False)
    used_cpu = Figure("Cores", text.cores)
    used_memory = Figure("GiB", text.gib)
    worker_count = Figure("Workers")

    def render_name(self, record: Topology) -> str:
        link = markup.link(self.cluster, "topology", record.key, record.name)
        if (storm := getattr(record, "storm", None)) and storm["status"] not in ("ACTIVE", ""):
            return format_html("{} {}", link, markup.badge(storm["status"].capitalize(), "warn"))
        if record.best_effort:
            return format_html("{} {}", link, markup.badge("Best effort"))
        return format_html("{} {}", link, markup.badge("Isolated")) if record.pool == "isolated" else link

    def render_worker_count(self, value: int, record: Topology) -> str:
        if record.squeezed:
            return markup.badge(f"{value:,} of {record.wanted_workers:,} workers", "warn")
        return text.number(value)


def queue_context(
    request: HttpRequest, cluster: Cluster, topologies: QuerySet[Topology, Any], *, one_tenant: bool = False
) -> dict[str, Any]:
    """What templates/queues/both.html shows."""
    topologies = with_storm_report(topologies, cluster=cluster).defer("spec")
    running = RunningTable(
        request,
        cluster,
        topologies.filter(state="running"),
        prefix="running-",
        exclude=("owner",) if one_tenant else (),
        empty_text="Nothing is running.",
    )
    waiting = {
        state: Paginator(topologies.filter(state=state), WAITING_PER_PAGE).get_page(
            request.GET.get(f"{state}-page")
        )
        for state in ("pending", "invalid")
    }
    return {"running": running, **waiting}
