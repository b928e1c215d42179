"""The panel that measurements add to the page of a tenant, topology or host."""

from typing import Any

from django import template

from apps.clusters.models import Cluster
from apps.dashboard.charts.graph import graph_drawing
from apps.engine.snapshot import Topology
from apps.measurements.selectors.graphs import read_graph
from apps.measurements.selectors.scopes import scope_of

TALLEST_GRAPH = 700  # pixels; a taller one is only on the Load page

register = template.Library()


@register.inclusion_tag("load/panel.html")
def measured_panel(cluster: Cluster, kind: str, key: str, topology: Topology | None = None) -> dict[str, Any]:
    now = scope_of(cluster, **{kind: key}).now(cluster)
    context = {"cluster": cluster, "page": f"{kind}-load", "key": key, "now": now}
    if topology and (graph := read_graph(cluster, topology)).at:
        drawing = graph_drawing(graph)
        fits = drawing.chart.figure["layout"]["height"] <= TALLEST_GRAPH
        context |= {"graph": graph, "drawing": drawing if fits else None}
    return context
