"""Works out a topology's components, which no one reply gives whole.

The topology's page has requests, but leaves out executors with no heartbeat. Its graph has every assigned
executor, but no requests. Its summary has true totals, against which the result is checked.
"""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from apps.engine.snapshot import Component, Kind
from apps.storm.files.schedulers import enforces_constraints
from apps.storm.observe.gaps import Gap
from apps.storm.observe.replies import (
    ComponentRow,
    Graph,
    TopologyConf,
    TopologyPage,
    TopologyRow,
    generic_resources,
)

# Stands for executors that Storm has not assigned, when nothing says which they are.
UNASSIGNED = "__unassigned"
TOLERANCE = 0.01

Components = dict[str, Component]


class Totals(NamedTuple):
    cpu: float
    on_heap: float
    off_heap: float


def read_components(
    row: TopologyRow, page: TopologyPage, graph: Graph, placed: Counter[str], earlier: Iterable[Component]
) -> tuple[list[Component], set[Gap]]:
    """`placed` counts the executors in workers, and `earlier` is the last reading of this topology."""
    before = {component.id: component for component in earlier if component.id != UNASSIGNED}
    rows = page.spouts + page.bolts
    listed = {c.id: c for r in rows if (c := _listed(r, page.configuration))}
    # Some versions of Storm list a component that has no heartbeat, but leave out its requests.
    without_requests = {r.spout_id or r.bolt_id for r in rows if r.requested_cpu is None} & listed.keys()
    unlisted = {name: before.get(name) or _guess(name, graph, page) for name in placed if name not in listed}
    seen = {
        name: replace(c, executors=placed[name] or c.executors) for name, c in (listed | unlisted).items()
    }
    components, gaps = _reconcile(row, page, seen, before, placed, guessed={*unlisted, *without_requests})
    if not graph and not any(c.inputs for c in before.values()) and _has_bolts(components):
        gaps.add(Gap.STREAMS)
    connected = [
        replace(c, inputs=_inputs(c, graph, before, components), **_constraints(c, page, components))
        for c in components.values()
    ]
    return sorted(connected, key=lambda c: (("spout", "bolt", "system").index(str(c.kind)), c.id)), gaps


def _reconcile(
    row: TopologyRow,
    page: TopologyPage,
    seen: Components,
    before: Components,
    placed: Counter[str],
    *,
    guessed: set[str],
) -> tuple[Components, set[Gap]]:
    """The first explanation that adds up to what Storm says the topology requests.

    `guessed` are the components whose requests the page does not give.
    """
    total = Totals(
        row.requested_cpu,
        row.requested_mem_on_heap - page.requested_shared_on_heap_mem,
        row.requested_mem_off_heap - page.requested_shared_off_heap_mem,
    )
    if not any(total):
        unlisted = guessed - {r.spout_id or r.bolt_id for r in page.spouts + page.bolts}
        return seen, {Gap.REQUESTS} if unlisted - before.keys() else set()
    remembered = before | {
        name: replace(c, executors=max(placed[name], before.get(name, c).executors))
        for name, c in seen.items()
    }
    for candidate in (seen, remembered):
        if _adds_up(total, candidate):
            return candidate, set()
    with_earlier_requests = remembered | {
        name: replace(before[name], executors=remembered[name].executors) for name in guessed & before.keys()
    }
    if _adds_up(total, with_earlier_requests):
        return with_earlier_requests, {Gap.REQUESTS}  # they may have been a guess themselves
    if row.workers_total and _partly_assigned(row):
        return seen | _unassigned(_left(total, seen.values()), seen), {Gap.EXECUTORS}
    gaps = {Gap.REQUESTS} if guessed else {Gap.EXECUTORS}
    components = _share_out(total, seen, guessed, page.configuration) if guessed else seen
    # A waiting topology must not seem to ask for less than it does, or the plan finds room that is not there.
    left = _left(total, components.values())
    rounding = sum(component.executors for component in components.values()) / 1000
    if not row.workers_total and max(left) > max(rounding, TOLERANCE):
        return components | _unassigned(left, components), gaps | {Gap.EXECUTORS}
    return components, gaps


def _share_out(total: Totals, seen: Components, guessed: set[str], conf: TopologyConf) -> Components:
    """Gives each executor of the guessed components an equal part of what the others leave of the total."""
    left = _left(total, (c for name, c in seen.items() if name not in guessed))
    count = sum(seen[name].executors for name in guessed)
    each = {name: max(amount, 0) / count for name, amount in left._asdict().items()}
    # Nimbus took the topology, so a guess must not make it invalid.
    each["on_heap"] = min(each["on_heap"], conf.max_heap or 768)
    return seen | {name: replace(seen[name], **each) for name in guessed}


def _adds_up(total: Totals, components: Components) -> bool:
    return all(abs(amount) < TOLERANCE for amount in _left(total, components.values()))


def _left(total: Totals, components: Iterable[Component]) -> Totals:
    cpu, on_heap, off_heap = total
    for c in components:
        cpu -= c.cpu * c.executors
        on_heap -= c.on_heap * c.executors
        off_heap -= c.off_heap * c.executors
    return Totals(cpu, on_heap, off_heap)


def _partly_assigned(row: TopologyRow) -> bool:
    return (
        row.assigned_cpu < row.requested_cpu - TOLERANCE
        or row.assigned_mem_on_heap < row.requested_mem_on_heap - TOLERANCE
    )


def _unassigned(left: Totals, seen: Components) -> Components:
    """What is left of the request, in executors no larger than the topology's largest."""
    if max(left) < TOLERANCE:
        return {}
    largest_cpu = max((c.cpu for c in seen.values()), default=0) or 10
    largest_heap = max((c.on_heap for c in seen.values()), default=0) or 128
    count = max(1, math.ceil(left.cpu / largest_cpu), math.ceil(left.on_heap / largest_heap))
    cpu, on_heap, off_heap = (max(amount, 0) / count for amount in left)
    # It may hide every spout, and a topology with none would be called invalid.
    kind: Kind = "bolt" if any(c.kind == "spout" for c in seen.values()) else "spout"
    return {UNASSIGNED: Component(UNASSIGNED, count, kind, cpu, on_heap, off_heap)}


def _listed(row: ComponentRow, conf: TopologyConf) -> Component | None:
    name = row.spout_id or row.bolt_id
    if name == "__system" or not row.executors:
        return None
    return Component(
        id=name,
        kind=_kind(name, is_spout=bool(row.spout_id)),
        executors=min(row.executors, row.tasks or row.executors),
        cpu=_first(row.requested_cpu, conf.cpu, 10),
        on_heap=_first(row.requested_mem_on_heap, conf.on_heap, 128),
        off_heap=_first(row.requested_mem_off_heap, conf.off_heap, 0),
        resources=generic_resources(row.requested_generic_resources_comp),
    )


def _guess(name: str, graph: Graph, page: TopologyPage) -> Component:
    conf = page.configuration
    is_spout = name in graph and all(_is_system(stream.component) for stream in graph[name].inputs)
    request = _first(conf.cpu, 10), _first(conf.on_heap, 128), _first(conf.off_heap, 0)
    return Component(name, 1, _kind(name, is_spout=is_spout), *request)


def _first(*amounts: float | None) -> float:
    return next(amount for amount in amounts if amount is not None)


def _is_system(name: str) -> bool:
    return name.startswith("__")


def _kind(name: str, *, is_spout: bool) -> Kind:
    return "system" if _is_system(name) else "spout" if is_spout else "bolt"


def _has_bolts(components: Components) -> bool:
    return any(component.kind == "bolt" for component in components.values())


def _inputs(component: Component, graph: Graph, before: Components, known: Components) -> list[str]:
    """Streams of acknowledgements and metrics join everything to everything, so they are left out."""
    if component.kind == "system":
        return []
    if component.id in graph:
        sources = {stream.component for stream in graph[component.id].inputs}
    else:
        sources = set(before.get(component.id, component).inputs)
    return sorted(name for name in sources if name in known and not _is_system(name))


def _constraints(
    component: Component, page: TopologyPage, known: Mapping[str, Component]
) -> dict[str, object]:
    conf, name = page.configuration, component.id
    if not enforces_constraints(conf.strategy):
        return {"max_per_node": None, "incompatible": [], "shared_memory": []}
    limit = 1 if name in (conf.spread or []) else None
    others: list[str] = []
    if isinstance(conf.constraints, list):
        others = [pair[1] for pair in conf.constraints if len(pair) == 2 and pair[0] == name]
    elif conf.constraints and (rule := conf.constraints.get(name)):
        limit = rule.max_per_node if (rule.max_per_node or 0) > 0 else limit
        others = [rule.incompatible] if isinstance(rule.incompatible, str) else rule.incompatible or []
    return {"max_per_node": limit, "incompatible": sorted(known.keys() & others), "shared_memory": []}
