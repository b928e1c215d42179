"""A topology's graph. NetworkX puts its components in layers, and Plotly draws them from left to right."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import mean
from typing import Any, NamedTuple

from apps.dashboard import text
from apps.dashboard.charts.figures import Chart, label
from apps.measurements.selectors.graphs import MeasuredComponent, MeasuredGraph, MeasuredStream

MOST_COMPONENTS, MOST_STREAMS = 60, 150
LAYER_WIDTH, ROW_HEIGHT = 190, 100  # in pixels, at the least
HALF_BOX = 0.29  # of a layer's width
LONGEST_NAME = 14
Point = tuple[float, float]
Node = str | tuple[int, int]  # a component, or where a stream passes a layer


class Drawing(NamedTuple):
    chart: Chart
    width: int
    left_out: int  # components and streams


def graph_drawing(graph: MeasuredGraph) -> Drawing:
    own = [each for each in graph.components if each.kind != "system"] or graph.components
    by_load = sorted(own, key=lambda each: (each.id != graph.bottleneck, -(each.load or 0)))
    ids = {each.id for each in by_load[:MOST_COMPONENTS]}
    components = [each for each in own if each.id in ids]
    between = [s for s in graph.streams if s.source in ids and s.target in ids]
    streams = sorted(between, key=lambda s: -(s.tuples_per_second or 0))[:MOST_STREAMS]
    places, routes = _laid_out([each.id for each in components], streams)
    most = max((s.tuples_per_second or 0 for s in streams), default=0)
    xs, ys = zip(*places.values(), strict=True)
    drawn = [_stream(s, [places[n] for n in route], most) for s, route in zip(streams, routes, strict=True)]
    hidden = {"visible": False, "fixedrange": True}
    layout = {
        "height": round(ROW_HEIGHT * (max(ys) - min(ys) + 1.3)),
        "showlegend": False,
        "xaxis": hidden | {"range": [-0.4, max(xs) + 0.4]},
        "yaxis": hidden | {"range": [max(ys) + 0.65, min(ys) - 0.65]},
        "shapes": [_box(each, places[each.id], graph) for each in components],
        "annotations": [
            *(_caption(each, places[each.id], graph) for each in components),
            *(note for _, note in drawn),
        ],
    }
    rows = [(f"{s.source} → {s.target}", [s.tuples_per_second]) for s in graph.streams[: 10 * MOST_STREAMS]]
    figure = {"data": [line for line, _ in drawn], "layout": layout}
    chart = Chart("graph-figure", "Tuples a second, and load", figure, ["Stream", "Tuples a second"], rows)
    left_out = len(own) - len(components) + len(between) - len(streams)
    return Drawing(chart, round(LAYER_WIDTH * (max(xs) + 0.8)), left_out)


def _laid_out(
    ids: list[str], streams: Sequence[MeasuredStream]
) -> tuple[dict[Node, Point], list[list[Node]]]:
    """Each node's place, and the nodes that each stream runs through."""
    import networkx as nx  # slow to import, and only this needs it

    flows: nx.DiGraph[Node] = nx.DiGraph()
    flows.add_nodes_from(ids)
    for stream in streams:
        if not nx.has_path(flows, stream.target, stream.source):  # a loop's lightest stream runs backwards
            flows.add_edge(stream.source, stream.target)
    layers = [sorted(each, key=str) for each in nx.topological_generations(flows)]
    depth = {node: n for n, layer in enumerate(layers) for node in layer}
    routes: list[list[Node]] = []
    links: nx.Graph[Node] = nx.empty_graph(ids)
    for index, stream in enumerate(streams):
        start, end = depth[stream.source], depth[stream.target]
        passed = range(start + 1, end) if start < end else range(start, end - 1, -1)
        for n in passed:
            layers[n].append((index, n))
        routes.append([stream.source, *((index, n) for n in passed), stream.target])
        links.add_edges_from(pairwise(routes[-1]))
    places: dict[Node, Point] = {}
    for x, layer in enumerate(layers):
        # Each node goes beside those that it is joined to, so that few streams cross.
        beside = {node: [places[other][1] for other in links[node] if other in places] for node in layer}
        layer.sort(key=lambda node: mean(beside[node] or [0]))
        heights = [1 if isinstance(node, str) else 0.35 for node in layer]
        top = -sum(heights) / 2
        for node, height in zip(layer, heights, strict=True):
            places[node] = (x, top + height / 2)
            top += height
    return places, routes


def _stream(
    stream: MeasuredStream, places: list[Point], most: float
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Its line, and its label."""
    side = HALF_BOX if places[0][0] < places[-1][0] else -HALF_BOX
    points = [(places[0][0] + HALF_BOX, places[0][1])]
    points += [(x + edge, y) for x, y in places[1:-1] for edge in (-side, side)]
    points.append((places[-1][0] - HALF_BOX, places[-1][1]))
    rate, (xs, ys) = stream.tuples_per_second, zip(*points, strict=True)
    width = 1.5 + 4 * (rate or 0) / (most or 1)
    arrow = {"symbol": "arrow", "angleref": "previous", "size": [0] * (len(points) - 1) + [9 + 1.5 * width]}
    line = {
        "type": "scatter",
        "mode": "lines+markers",
        "x": xs,
        "y": ys,
        "hoverinfo": "skip",
        "line": {"color": "var(--line-strong)", "width": width, "dash": "dot" if rate is None else "solid"},
        "marker": arrow | {"color": "var(--line-strong)", "opacity": 1, "line": {"width": 0}},
    }
    middle = points[len(points) // 2 - 1 : len(points) // 2 + 1]
    note = {
        "x": mean(x for x, _ in middle),
        "y": mean(y for _, y in middle),
        "yshift": 13,
        "showarrow": False,
        "text": "unknown" if rate is None else f"{text.number(rate)}/s",
        "font": {"size": 11},
        "bgcolor": "var(--surface)",
    }
    return line, note


def _box(component: MeasuredComponent, place: Point, graph: MeasuredGraph) -> dict[str, Any]:
    fill, border = "sunken", "line-strong"
    if component.id == graph.bottleneck:
        fill, border = ("bad-soft", "bad") if graph.saturated else ("warn-soft", "warn")
    elif component.load is not None:
        fill = f"load-{min(2, round(3 * component.load))}"  # the darker ones would hide the text
    x, y = place
    return {
        "type": "rect",
        "x0": x - HALF_BOX,
        "x1": x + HALF_BOX,
        "y0": y - 0.4,
        "y1": y + 0.4,
        "fillcolor": f"var(--{fill})",
        "line": {"color": f"var(--{border})", "width": 3 if component.id == graph.bottleneck else 1},
    }


def _caption(component: MeasuredComponent, place: Point, graph: MeasuredGraph) -> dict[str, Any]:
    name = component.id if len(component.id) <= LONGEST_NAME else f"{component.id[:6]}…{component.id[-7:]}"
    lines = [f"<b>{label(name)}</b> ×{component.executors:,}"]
    if component.cpu is not None:
        lines.append(f"{text.cores(component.cpu)} of {text.cores(component.requested_cpu)} cores")
    if component.busiest is not None:
        lines.append(f"{text.percent(component.busiest)} busy")
    if component.load is None:
        lines.append("load unknown")
    if component.id == graph.bottleneck:
        lines.append("<b>Bottleneck</b>")
    return {
        "x": place[0],
        "y": place[1],
        "showarrow": False,
        "hovertext": label(component.id),
        "text": "<br>".join(lines),
        "font": {"color": "var(--text)", "size": 11},
    }
