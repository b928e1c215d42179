"""The gauges of what workers really use. One that is unknown is left out."""

from collections.abc import Iterator
from typing import NamedTuple

from django.db.models import Exists, OuterRef

from apps.clusters.models import Cluster
from apps.engine.snapshot import MEGABYTE
from apps.measurements.models import Arrival, Day, SlotReport, WorkerStart
from apps.measurements.selectors import current, workers
from apps.measurements.selectors.graphs import read_graphs

LOAD_HELP = {
    "measured_cpu_cores": "CPU used by the workers that report",
    "measured_heap_bytes": "Their heap after collection",
    "measured_rss_bytes": "Their resident memory",
    "measured_requested_cpu_cores": "The CPU that those workers are charged",
    "measured_requested_memory_bytes": "The memory that those workers are charged",
    "measured_workers_ratio": "The share of the workers that report",
}
HELP = {
    **{
        f"{scope}_{name}": words
        for scope in ("cluster", "tenant", "subtree", "topology", "host")
        for name, words in LOAD_HELP.items()
    },
    "component_measured_cpu_cores": "CPU used by all the component's executors",
    "component_requested_cpu_cores": "CPU that they ask for",
    "component_busy_ratio": "Their mean share of the time in execute",
    "component_busiest_ratio": "The same for the busiest of them",
    "component_bottleneck": "1 for the component of a topology that is nearest to its limit",
    "stream_tuples_per_second": "Traffic from one component to another",
    "worker_recent_starts": "Starts in the last hour, of a worker that keeps restarting",
    "host_overloaded": "1 for a host that is really overloaded, though it has room on paper",
}


class Gauge(NamedTuple):
    name: str
    value: float | None
    labels: dict[str, str]


def measured_gauges() -> Iterator[tuple[str, float, dict[str, str]]]:
    kinds = [
        Exists(model.objects.filter(cluster=OuterRef("pk")))
        for model in (SlotReport, Day, Arrival, WorkerStart)
    ]
    for cluster in Cluster.objects.filter(kinds[0] | kinds[1] | kinds[2] | kinds[3]):
        for name, value, labels in (*_workers(cluster), *_components(cluster)):
            if value is not None:
                yield name, value, {"cluster": cluster.name} | labels


def _workers(cluster: Cluster) -> Iterator[Gauge]:
    loads = workers.worker_loads(cluster)
    yield from _load("cluster", current.summed(cluster.name, loads), {})
    for row in current.by_owner(loads):
        yield from _load("tenant", row, {"tenant": row.name})
    tree = current.tenant_tree(cluster)
    for row in () if tree.is_flat else current.by_tenant(cluster, loads):
        if tree.children(row.name):
            yield from _load("subtree", row, {"tenant": row.name, "level": str(tree.depth(row.name) + 1)})
    # By name, so that a series goes on across a resubmission.
    for row in current.by_topology(load._replace(topology=load.topology_name) for load in loads):
        yield from _load("topology", row, {"topology": row.name})
    for row in current.by_host(loads):
        yield from _load("host", row, {"host": row.name})
    for host in workers.overloaded_hosts(cluster):
        yield Gauge("host_overloaded", 1, {"host": host.host, "resource": host.resource})
    for each in workers.restarting_workers(cluster):
        labels = {"topology": each.topology, "supervisor": each.supervisor, "port": str(each.port)}
        yield Gauge("worker_recent_starts", each.starts, labels)


def _load(scope: str, load: current.MeasuredLoad, labels: dict[str, str]) -> Iterator[Gauge]:
    if load.workers:
        yield Gauge(f"{scope}_measured_workers_ratio", load.reporting / load.workers, labels)
    if load.reporting:
        for name, value in (
            ("cpu_cores", _cores(load.cpu)),
            ("heap_bytes", load.heap and load.heap * MEGABYTE),
            ("rss_bytes", load.rss and load.rss * MEGABYTE),
            ("requested_cpu_cores", _cores(load.reporting_requested_cpu)),
            ("requested_memory_bytes", load.reporting_requested_memory * MEGABYTE),
        ):
            yield Gauge(f"{scope}_measured_{name}", value, labels)


def _components(cluster: Cluster) -> Iterator[Gauge]:
    newest = {row.name: row.definition for row in cluster.topologies.order_by("submitted_at")}
    graphs = read_graphs(cluster, list(newest.values()))
    for name, topology in newest.items():
        if not (graph := graphs[topology.id]).is_current:
            continue
        for each in graph.components:
            labels = {"topology": name, "component": each.id}
            yield Gauge("component_measured_cpu_cores", _cores(each.cpu), labels)
            yield Gauge("component_requested_cpu_cores", _cores(each.requested_cpu), labels)
            yield Gauge("component_busy_ratio", each.busy, labels)
            yield Gauge("component_busiest_ratio", each.busiest, labels)
        if graph.bottleneck:
            yield Gauge("component_bottleneck", 1, {"topology": name, "component": graph.bottleneck})
        for stream in graph.streams:
            labels = {"topology": name, "source": stream.source, "target": stream.target}
            yield Gauge("stream_tuples_per_second", stream.tuples_per_second, labels)


def _cores(cpu: float | None) -> float | None:
    return cpu and cpu / 100
