"""What workers really use, beside what they asked for."""

from typing import Any

from django.core.paginator import Page, Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path

from apps.clusters.filters import TimeRangeForm
from apps.clusters.models import Cluster
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.charts.graph import graph_drawing
from apps.dashboard.charts.measured import component_charts, load_charts
from apps.dashboard.forms.filters import menu_field, range_bar
from apps.engine.validation import InputError
from apps.measurements.selectors import current, workers
from apps.measurements.selectors.graphs import read_graph
from apps.measurements.selectors.history import NOTHING, component_history, history, in_zone
from apps.measurements.selectors.scopes import Scope, scope_of

ROWS = 15


@cluster_page()
def cluster_load(request: PageRequest, cluster: Cluster) -> HttpResponse:
    context = _context(request, cluster, scope_of(cluster), "tenant", "topology", "host")
    return render(request, "load/cluster.html", context)


@cluster_page()
def tenant_load(request: PageRequest, cluster: Cluster, name: str) -> HttpResponse:
    context = _context(request, cluster, scope_of(cluster, tenant=name), "topology")
    return render(request, "load/part.html", context | {"page": "tenant", "key": name, "name": name})


@cluster_page()
def host_load(request: PageRequest, cluster: Cluster, name: str) -> HttpResponse:
    context = _context(request, cluster, scope_of(cluster, host=name), "topology")
    return render(request, "load/part.html", context | {"page": "host", "key": name, "name": name})


@cluster_page()
def topology_load(request: PageRequest, cluster: Cluster, key: str) -> HttpResponse:
    topology = get_object_or_404(cluster.topologies, key=key).definition
    context = _context(request, cluster, scope_of(cluster, topology=key), "host")
    graph, filters = read_graph(cluster, topology), context["filters"]
    components = {component.id: component for component in graph.components}
    chosen = request.GET.get("component") or graph.bottleneck or graph.components[0].id
    if chosen not in components:
        raise Http404
    filters.fields["component"] = menu_field(
        "Component", [("", "The bottleneck"), *((c, c) for c in components)], None
    )
    past = component_history(cluster, topology, chosen, filters.during) if filters.during else NOTHING
    context |= {
        "page": "topology",
        "key": key,
        "name": topology.name,
        "graph": graph,
        "drawing": graph_drawing(graph),
        "components": Paginator(graph.components, 2 * ROWS).get_page(request.GET.get("components-page")),
        "component_charts": component_charts(in_zone(past, filters.during), components[chosen]),
    }
    return render(request, "load/topology.html", context)


def _context(request: PageRequest, cluster: Cluster, scope: Scope, *lists: str) -> dict[str, Any]:
    filters, loads, past = range_bar(TimeRangeForm(request.GET)), scope.loads(cluster), NOTHING
    try:
        past = history(cluster, scope, filters.during) if filters.during else NOTHING
    except InputError as error:
        filters.add_error(error.path, error.cause)
    now = current.summed(scope.name, loads)
    hosts = {load.host for load in loads}
    whole = not scope.workers
    slots = () if whole else {(load.topology_name, load.supervisor, load.port) for load in loads}
    restarting = [
        w for w in workers.restarting_workers(cluster) if whole or (w.topology, w.supervisor, w.port) in slots
    ]
    overloaded = [h for h in workers.overloaded_hosts(cluster) if h.host in hosts]
    return {
        "cluster": cluster,
        "filters": filters,
        "now": now,
        "past": past,
        "charts": load_charts(in_zone(past, filters.during), now),
        "lists": [_listed(request, cluster, kind, loads) for kind in lists if now.reporting],
        "restarting": _page(request, "restarting", restarting),
        "overloaded": _page(request, "overloaded", overloaded),
    }


def _listed(
    request: PageRequest, cluster: Cluster, kind: str, loads: list[workers.WorkerLoad]
) -> dict[str, Any]:
    """The largest users first."""
    if kind == "tenant":
        rows, names = current.by_tenant(cluster, loads), {}
    elif kind == "topology":
        rows, names = current.by_topology(loads), {load.topology: load.topology_name for load in loads}
    else:
        rows, names = current.by_host(loads), {}
    rows.sort(key=lambda row: (row.cpu is None, -(row.cpu or 0)))
    return {
        "kind": kind,
        "title": {"tenant": "Tenants", "topology": "Topologies", "host": "Hosts"}[kind],
        "page": f"{kind}-load",
        "parameter": f"{kind}-page",
        "rows": _page(request, kind, [(names.get(row.name, row.name), row) for row in rows]),
    }


def _page(request: PageRequest, name: str, rows: list[Any]) -> Page[Any]:
    return Paginator(rows, ROWS).get_page(request.GET.get(f"{name}-page"))


urlpatterns = [
    path("clusters/<slug:cluster>/load/", cluster_load, name="load"),
    path("clusters/<slug:cluster>/load/tenants/<name:name>/", tenant_load, name="tenant-load"),
    path("clusters/<slug:cluster>/load/topologies/<name:key>/", topology_load, name="topology-load"),
    path("clusters/<slug:cluster>/load/hosts/<name:name>/", host_load, name="host-load"),
]
