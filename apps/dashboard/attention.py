"""What the overview leads with, the most urgent first."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain

from django.db.models import Count, F, Q
from django.urls import reverse
from django.utils.html import format_html

from apps.clusters.models import Cluster, Topology
from apps.clusters.selectors import lists
from apps.clusters.selectors.closures import stuck_workers
from apps.clusters.selectors.owed import owed_topologies
from apps.dashboard import markup, text
from apps.engine import units
from apps.engine.plans import OVER_LIMIT
from apps.engine.wording import some
from apps.measurements.selectors.workers import overloaded_hosts, restarting_workers
from apps.storm.observe.selectors import with_storm_report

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
    # The totals say how many of each there are, so a healthy cluster costs few queries.
    totals = cluster.totals
    found = partial(_topologies, cluster)
    squeezed = Q(state="running", worker_count__lt=F("wanted_workers"))
    squeezed_count = cluster.topologies.filter(squeezed).count() if cluster.scheduler == "multitenant" else 0
    return list(
        chain(
            found(Q(state="pending", worker_count__gt=0), totals.degraded, "Degraded", "bad"),
            _unmet_guarantees(cluster) if totals.pending else (),
            found(Q(state="pending", worker_count=0), totals.pending - totals.degraded, "Pending", "warn"),
            found(Q(state="invalid"), totals.invalid, "Invalid", "bad"),
            found(squeezed, squeezed_count, "Squeezed", "warn"),
            _hosts(cluster),
            _measured(cluster),
            _agents(cluster),
            _capacity(cluster),
        )
    )


def _page_link(cluster: Cluster, page: str, label: str) -> str:
    return format_html('<a href="{}">{}</a>', reverse(f"dashboard:{page}", args=[cluster.name]), label)


def _topologies(cluster: Cluster, kind: Q, total: int, label: str, tone: str) -> Iterator[Concern]:
    if not total:
        return
    found = with_storm_report(lists.topologies(cluster), cluster=cluster).filter(kind)
    for topology in found.defer("spec")[:MOST_OF_A_KIND]:
        headline = format_html(
            "{} of {} {}",
            markup.link(cluster, "topology", topology.key, topology.name),
            markup.link(cluster, "tenant", topology.owner),
            _problem(topology),
        )
        yield Concern(label, tone, headline, _why(topology))
    if total > MOST_OF_A_KIND:
        yield Concern(label, tone, _page_link(cluster, "queues", f"and {total - MOST_OF_A_KIND:,} more"))


def _why(topology: Topology) -> str:
    if (storm := getattr(topology, "storm", None)) and storm["message"]:
        return f"Storm says: {storm['message']}"
    return getattr(topology, "reason", None) or ""


def _problem(topology: Topology) -> str:
    if topology.degraded:
        missing = topology.executors - topology.placed_executors
        return f"is missing {missing:,} of {topology.executors:,} executors"
    if topology.squeezed:
        return f"has {topology.worker_count:,} of {topology.wanted_workers:,} workers"
    if topology.state == "invalid":
        return "cannot run as it is written"
    if getattr(topology, "code", None) == OVER_LIMIT:
        return "is held back by a limit"
    return f"is waiting for {units.cores(topology.requested_cpu)} and {units.gib(topology.requested_memory)}"


def _unmet_guarantees(cluster: Cluster) -> Iterator[Concern]:
    for tenant, topology in sorted(owed_topologies(cluster).items())[:MOST_OF_A_KIND]:
        headline = format_html("{} has guaranteed work waiting", markup.link(cluster, "tenant", tenant))
        yield Concern("Owed", "bad", headline, f"{topology} is inside its guarantee, and does not run.")


def _hosts(cluster: Cluster) -> Iterator[Concern]:
    closed = cluster.supervisors.filter(status__in=CLOSURES)
    hosts = dict(closed.values_list("status").annotate(Count("host", distinct=True)))
    if "draining" in hosts and (stuck := [w for w in stuck_workers(cluster) if not w.next_batch]):
        headline = f"{text.count(len(stuck), 'worker')} cannot leave a draining host"
        yield Concern("Drain", "warn", _page_link(cluster, "closed-hosts", headline), stuck[0].reason)
    for status, (label, tone, sentence) in CLOSURES.items():
        if status in hosts:
            headline = sentence.format(text.count(hosts[status], "host"))
            yield Concern(label, tone, _page_link(cluster, "closed-hosts", headline))


def _measured(cluster: Cluster) -> Iterator[Concern]:
    if hosts := dict.fromkeys(each.host for each in overloaded_hosts(cluster)):
        headline = f"{text.count(len(hosts), 'host')} overloaded, with room on paper"
        yield Concern("Load", "warn", _page_link(cluster, "load", headline), some([*hosts], MOST_OF_A_KIND))
    if workers := restarting_workers(cluster):
        headline = f"{text.count(len(workers), 'worker')} restarting again and again"
        names = some([*dict.fromkeys(worker.topology for worker in workers)], MOST_OF_A_KIND)
        yield Concern("Restarts", "warn", _page_link(cluster, "load", headline), f"Of {names}")


def _agents(cluster: Cluster) -> Iterator[Concern]:
    states = dict(cluster.agents.values_list("state").annotate(Count("pk")))
    for state, problem in [("overloaded", "overloaded, and lending nothing"), ("stale", "not answering")]:
        if state in states:
            headline = f"{text.count(states[state], 'Mesos agent')} {problem}"
            yield Concern("Mesos", "warn", _page_link(cluster, "revocable", headline))


def _capacity(cluster: Cluster) -> Iterator[Concern]:
    totals = cluster.totals
    for resource in text.RESOURCES:
        if excess := getattr(totals.overcommitted, resource):
            headline = f"Workers hold {units.amount(resource, excess)} more than their supervisors have"
            yield Concern("Overload", "warn", _page_link(cluster, "hosts", headline))
        promised, capacity = getattr(totals.guarantees, resource), getattr(totals.capacity, resource)
        if promised > capacity and totals.supervisors:
            headline = f"Guarantees add up to {units.amount(resource, promised)}"
            detail = (
                f"The cluster has {units.amount(resource, capacity)}, so it cannot keep them all at once."
            )
            yield Concern("Oversold", "warn", _page_link(cluster, "tenants", headline), detail)
