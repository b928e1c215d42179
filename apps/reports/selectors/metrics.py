"""Prometheus metrics. All are read from the database, so every process gives the same answer."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import accumulate

from django.db.models import F, Min, Sum
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from apps.clusters import clock
from apps.clusters.models import Cluster, Supervisor, Tenant, Timing, Topology
from apps.engine.accounting import Amounts
from apps.reports.models import Alert
from apps.reports.selectors import measured_metrics
from apps.scheduling.selectors.health import why_rounds_stopped

BYTES_PER_MB = 1024 * 1024
HELP = {
    "rounds_running": "1 while rounds are running",
    "cluster_info": "The cluster's mode and scheduler",
    "cluster_capacity": "Capacity, without what is revocable",
    "cluster_revocable_capacity": "Capacity on top of that, which can be taken back",
    "cluster_class": "Capacity plus revocable capacity, by class",
    "cluster_overcommitted": "Use beyond capacity",
    "cluster_slots": "Slots that are used, available or assignable",
    "cluster_topologies": "Topologies by state",
    "cluster_hosts": "Hosts by status",
    "cluster_data_age_seconds": "Time since Storm last reported",
    "tenant_guarantee": "The guarantee; for a parent, what it has not divided among its children",
    "tenant_limit": "The limit in effect on the tenant and all below it; absent without one",
    "tenant_parent_info": "The tenant's parent; absent without one",
    "subtree_guarantee": "A parent's whole guarantee",
    "subtree_requested": "What a parent and all below it ask for",
    "subtree_used": "What a parent and all below it are charged, by class; borrowed is from outside",
    "subtree_topologies": "Running and pending topologies of a parent and all below it",
    "tenant_requested": "What all the tenant's topologies ask for",
    "tenant_used": "What the tenant's workers are charged, by class",
    "tenant_utilization_ratio": "Used divided by guarantee; absent without a guarantee",
    "tenant_topologies": "Length of the running and the pending queue",
    "tenant_longest_wait_seconds": "How long the oldest pending topology has waited",
    "host_capacity": "Capacity, without what is revocable",
    "host_revocable_capacity": "Capacity on top of that, which can be taken back",
    "host_used": "What the host's workers are charged",
    "alerts": "Alerts that have started and not ended",
    **measured_metrics.HELP,
}


class Gauges:
    def __init__(self) -> None:
        self.families: dict[str, GaugeMetricFamily] = {}

    def add(self, name: str, value: float, labels: dict[str, str], unit: str = "") -> None:
        full = f"fairweather_{name}{unit}"
        if full not in self.families:
            self.families[full] = GaugeMetricFamily(full, HELP[name], labels=list(labels))
        self.families[full].add_metric(list(labels.values()), value)

    def add_amounts(self, name: str, amounts: Amounts, labels: dict[str, str]) -> None:
        self.add(name, amounts.cpu / 100, labels, "_cpu_cores")
        self.add(name, amounts.memory * BYTES_PER_MB, labels, "_memory_bytes")


class Readings(Collector):
    def __init__(self, now: datetime) -> None:
        self.now = now

    def collect(self) -> Iterator[Metric]:
        gauges = Gauges()
        gauges.add("rounds_running", why_rounds_stopped(self.now) is None, {})
        _clusters(gauges, self.now)
        _tenants(gauges, self.now)
        _hosts(gauges)
        for gauge in measured_metrics.measured_gauges():
            gauges.add(*gauge)
        yield from gauges.families.values()
        yield from _durations()


class OfClusters(Collector):
    """The samples of these clusters, and those with no label at all, which can name nothing."""

    def __init__(self, readings: Collector, names: set[str]) -> None:
        self.readings, self.names = readings, names

    def collect(self) -> Iterator[Metric]:
        for family in self.readings.collect():
            family.samples = [
                s for s in family.samples if not s.labels or s.labels.get("cluster") in self.names
            ]
            if family.samples:
                yield family


def metrics_text(now: datetime, clusters: set[str] | None = None) -> bytes:
    registry, readings = CollectorRegistry(), Readings(now)
    registry.register(readings if clusters is None else OfClusters(readings, clusters))
    return generate_latest(registry)


def _clusters(gauges: Gauges, now: datetime) -> None:
    firing = Counter(
        Alert.objects.filter(started_at__isnull=False, ended_at=None).values_list("cluster_name", "kind")
    )
    for cluster in Cluster.objects.all():
        totals, labels = cluster.totals, {"cluster": cluster.name}
        gauges.add("cluster_info", 1, labels | {"mode": cluster.mode, "scheduler": cluster.scheduler})
        gauges.add_amounts("cluster_capacity", totals.capacity, labels)
        gauges.add_amounts("cluster_revocable_capacity", totals.revocable, labels)
        gauges.add_amounts("cluster_overcommitted", totals.overcommitted, labels)
        for name, amounts in totals.classes.items():
            gauges.add_amounts("cluster_class", amounts, labels | {"class": name})
        for state in ("used", "available", "assignable"):
            gauges.add("cluster_slots", getattr(totals.slots, state), labels | {"state": state})
        for state in Topology.State.values:
            gauges.add("cluster_topologies", getattr(totals, state), labels | {"state": state})
        if cluster.seen_at:
            gauges.add(
                "cluster_data_age_seconds", clock.elapsed(cluster.seen_at, now).total_seconds(), labels
            )
        for kind in (kind for kind in Alert.Kind.values if kind != Alert.Kind.ROUNDS_STOPPED):
            gauges.add("alerts", firing[cluster.name, kind], labels | {"kind": kind})


def _tenants(gauges: Gauges, now: datetime) -> None:
    pending = Topology.objects.filter(state=Topology.State.PENDING).values_list("cluster", "owner")
    oldest = {(pk, owner): since for pk, owner, since in pending.annotate(Min("state_since"))}
    for tenant in Tenant.objects.annotate(cluster_name=F("cluster__name")).order_by("cluster", "name"):
        labels = {"cluster": tenant.cluster_name, "tenant": tenant.name}
        gauges.add_amounts("tenant_guarantee", tenant.own_guarantee, labels)
        gauges.add_amounts("tenant_requested", tenant.requested, labels)
        for name, amounts in tenant.classes.items():
            gauges.add_amounts("tenant_used", amounts, labels | {"class": name})
        for resource in ("cpu", "memory", "average"):
            if (share := getattr(tenant.utilization, resource)) is not None:
                gauges.add("tenant_utilization_ratio", share, labels | {"resource": resource})
        for queue in ("running", "pending"):
            gauges.add("tenant_topologies", getattr(tenant, queue), labels | {"state": queue})
        waited = clock.elapsed(oldest.get((tenant.cluster_id, tenant.name), now), now)
        gauges.add("tenant_longest_wait_seconds", waited.total_seconds(), labels)
        _place_in_tree(gauges, tenant, labels)


def _place_in_tree(gauges: Gauges, tenant: Tenant, labels: dict[str, str]) -> None:
    if tenant.parent:
        gauges.add("tenant_parent_info", 1, labels | {"parent": tenant.parent})
    if limit := tenant.limit:
        if limit.cpu is not None:
            gauges.add("tenant_limit", limit.cpu / 100, labels, "_cpu_cores")
        if limit.memory is not None:
            gauges.add("tenant_limit", limit.memory * BYTES_PER_MB, labels, "_memory_bytes")
    if tenant.children:
        labels = labels | {"level": str(len(tenant.ancestors) + 1)}
        gauges.add_amounts("subtree_guarantee", tenant.guarantee, labels)
        gauges.add_amounts("subtree_requested", tenant.subtree.requested, labels)
        for name, amounts in tenant.subtree.classes.items():
            gauges.add_amounts("subtree_used", amounts, labels | {"class": name})
        for queue in ("running", "pending"):
            gauges.add("subtree_topologies", getattr(tenant.subtree, queue), labels | {"state": queue})


def _hosts(gauges: Gauges) -> None:
    columns = [prefix + resource for prefix in ("", "revocable_", "used_") for resource in ("cpu", "memory")]
    hosts = Supervisor.objects.values_list("cluster__name", "host", "status").order_by(
        "cluster__name", "host"
    )
    statuses: dict[str, Counter[str]] = defaultdict(Counter)
    for cluster, host, status, *sums in hosts.annotate(*map(Sum, columns)):
        statuses[cluster][status] += 1
        for index, name in enumerate(("host_capacity", "host_revocable_capacity", "host_used")):
            gauges.add_amounts(
                name, Amounts(*sums[2 * index : 2 * index + 2]), {"cluster": cluster, "host": host}
            )
    for cluster, counts in statuses.items():
        for status in Supervisor.Status.values:
            gauges.add("cluster_hosts", counts[status], {"cluster": cluster, "status": status})


def _durations() -> Iterator[Metric]:
    histograms: dict[str, dict[str, list[Timing]]] = defaultdict(lambda: defaultdict(list))
    for timing in Timing.objects.annotate(cluster_name=F("cluster__name")).order_by("kind", "cluster"):
        histograms[timing.kind][timing.cluster_name].append(timing)
    bounds = [*(str(float(bound)) for bound in Timing.BOUNDS), "+Inf"]
    for kind, clusters in histograms.items():
        description = f"How long each {kind.replace('_', ' ')} took"
        family = HistogramMetricFamily(
            f"fairweather_{kind}_duration_seconds", description, labels=["cluster"]
        )
        for cluster, timings in clusters.items():
            counts = {timing.bucket: timing.count for timing in timings}
            running = accumulate(counts.get(bucket, 0) for bucket in range(len(bounds)))
            family.add_metric(
                [cluster], list(zip(bounds, running, strict=True)), sum(t.seconds for t in timings)
            )
        yield family
