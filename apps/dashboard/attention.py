"""What the overview leads with, the most urgent first."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from django.db.models import Count, F, Q, QuerySet
from django.urls import reverse
from django.utils.html import format_html

from apps.clusters.models import Cluster, Topology
from apps.clusters.selectors import lists
from apps.clusters.selectors.closures import stuck_workers
from apps.dashboard import markup, text
from apps.engine import units
from apps.storm.observe.selectors import with_storms_words

MOST_OF_A_KIND = 4
CLOSURES = {
    "suspect": ("Suspect", "warn", "Storm has blacklisted {} for faults"),
    "draining": ("Draining", "info", "{} draining or drained"),
    "blacklisted": ("Blacklist", "", "{} closed to new work"),
}


@dataclass(frozen=True)
class Concern:
    label: str
    tone: str
    headline: str
    detail: str = ""


def concerns(cluster: Cluster) -> list[Concern]:
    topologies = with_storms_words(lists.topologies(cluster), cluster=cluster)
    pending = topologies.filter(state="pending")
    squeezed = topologies.filter(state="running", worker_count__lt=F("wanted_workers"))
    return list(
        chain(
            _topologies(cluster, pending.filter(worker_count__gt=0), "Degraded", "bad"),
            _unmet_guarantees(cluster),
            _topologies(cluster, pending.filter(worker_count=0), "Pending", "warn"),
            _topologies(cluster, topologies.filter(state="invalid"), "Invalid", "bad"),
            _topologies(cluster, squeezed, "Squeezed", "warn"),
            _hosts(cluster),
            _agents(cluster),
            _capacity(cluster),
        )
    )


def _page_link(cluster: Cluster, page: str, label: str) -> str:
    return format_html('<a href="{}">{}</a>', reverse(f"dashboard:{page}", args=[cluster.name]), label)


def _topologies(cluster: Cluster, found: QuerySet[Topology], label: str, tone: str) -> Iterator[Concern]:
    total = found.count()
    for topology in found.defer("spec")[: MOST_OF_A_KIND if total else 0]:
        headline = format_html(
            "{} of {} {}",
            markup.link(cluster, "topology", topology.key, topology.name),
            markup.link(cluster, "tenant", topology.owner),
            _plight(topology),
        )
        yield Concern(label, tone, headline, _why(topology))
    if total > MOST_OF_A_KIND:
        yield Concern(label, tone, _page_link(cluster, "queues", f"and {total - MOST_OF_A_KIND:,} more"))


def _why(topology: Topology) -> str:
    if (storm := getattr(topology, "storm", None)) and storm["message"]:
        return f"Storm says: {storm['message']}"
    return getattr(topology, "reason", None) or ""


def _plight(topology: Topology) -> str:
    if topology.degraded:
        missing = topology.executors - topology.placed_executors
        return f"is missing {missing:,} of {topology.executors:,} executors"
    if topology.squeezed:
        return f"has {topology.worker_count:,} of {topology.wanted_workers:,} workers"
    if topology.state == "invalid":
        return "cannot run as it is written"
    return f"is waiting for {units.cores(topology.requested_cpu)} and {units.gib(topology.requested_memory)}"


def _unmet_guarantees(cluster: Cluster) -> Iterator[Concern]:
    """Tenants whose next topology waits although it would fit inside their guarantee."""
    waiting = lists.tenants(cluster).filter(pending__gt=0, used_cpu__lt=F("guarantee_cpu"))
    tenants = {tenant.next_to_start: tenant for tenant in waiting if tenant.next_to_start}
    owed = []
    for topology in (
        cluster.topologies.filter(key__in=tenants, best_effort=False).defer("spec").order_by("owner")
    ):
        tenant = tenants[topology.key]
        cpu = tenant.used_cpu + topology.requested_cpu - topology.used_cpu
        memory = tenant.used_memory + topology.requested_memory - topology.used_memory
        if cpu <= tenant.guarantee_cpu and memory <= tenant.guarantee_memory:
            owed.append((tenant, topology))
    for tenant, topology in owed[:MOST_OF_A_KIND]:
        headline = format_html("{} is not getting its guarantee", markup.link(cluster, "tenant", tenant.name))
        yield Concern("Owed", "bad", headline, f"{topology.name} would fit inside it, and is waiting.")


def _hosts(cluster: Cluster) -> Iterator[Concern]:
    if stuck := [worker for worker in stuck_workers(cluster) if not worker.next_batch]:
        headline = f"{text.count(len(stuck), 'worker')} cannot leave a draining host"
        yield Concern("Drain", "warn", _page_link(cluster, "closed-hosts", headline), stuck[0].reason)
    closed = cluster.supervisors.aggregate(
        **{status: Count("host", distinct=True, filter=Q(status=status)) for status in CLOSURES}
    )
    for status, (label, tone, sentence) in CLOSURES.items():
        if closed[status]:
            headline = sentence.format(text.count(closed[status], "host"))
            yield Concern(label, tone, _page_link(cluster, "closed-hosts", headline))


def _agents(cluster: Cluster) -> Iterator[Concern]:
    states = dict(cluster.agents.values_list("state").annotate(Count("pk")))
    for state, plight in [("overloaded", "overloaded, and lending nothing"), ("stale", "not answering")]:
        if state in states:
            headline = f"{text.count(states[state], 'Mesos agent')} {plight}"
            yield Concern("Mesos", "warn", _page_link(cluster, "revocable", headline))


def _capacity(cluster: Cluster) -> Iterator[Concern]:
    totals = cluster.totals
    for resource in text.RESOURCES:
        if excess := getattr(totals.overcommitted, resource):
            headline = f"Workers hold {text.amount(resource, excess)} more than their supervisors have"
            yield Concern("Overload", "warn", _page_link(cluster, "hosts", headline))
        promised, capacity = getattr(totals.guarantees, resource), getattr(totals.capacity, resource)
        if promised > capacity and totals.supervisors:
            headline = f"Guarantees add up to {text.amount(resource, promised)}"
            detail = f"The cluster has {text.amount(resource, capacity)}, so it cannot keep them all at once."
            yield Concern("Oversold", "warn", _page_link(cluster, "tenants", headline), detail)
