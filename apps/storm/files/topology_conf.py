"""What Nimbus makes of a topology's configuration at submission."""

import math
from collections import Counter
from typing import Any

from apps.storm.files.resources import split_resources
from apps.storm.files.schedulers import CONSTRAINT_SOLVER, enforces_constraints, is_round_robin
from apps.storm.files.source import Warnings, quoted
from apps.storm.files.yaml_tree import Node

_REQUEST_KEYS = {
    "cpu": "cpu.pcore.percent",
    "on_heap": "resources.onheap.memory.mb",
    "off_heap": "resources.offheap.memory.mb",
}


def fields(conf: Node) -> dict[str, Any]:
    """The fields of a snapshot's topology that come from its configuration."""
    found = {
        "priority": conf["topology.priority"].whole(29),
        "max_heap": _max_heap(conf),
        "workers": _workers(conf),
        "isolated_nodes": conf["topology.isolate.machines"].whole(0) or None,
        "round_robin": is_round_robin(_strategy(conf)),
        "one_executor_per_worker": conf["topology.ras.one.executor.per.worker"].flag(),
        "one_component_per_worker": conf["topology.ras.one.component.per.worker"].flag(),
        "favored_hosts": _names(conf["topology.scheduler.favored.nodes"]),
        "unfavored_hosts": _names(conf["topology.scheduler.unfavored.nodes"]),
    }
    owner = conf["topology.submitter.user"]
    return found | {"owner": owner.name()} if owner else found


def _strategy(conf: Node) -> str | None:
    strategy = conf["topology.scheduler.strategy"]
    return strategy.name() if strategy else None


def default_request(conf: Node, role: str = "component") -> dict[str, Any]:
    """What an executor asks for by default. Ackers and metrics consumers have keys of their own."""
    standard, generic = split_resources(conf["topology.component.resources.map"])
    standard.pop("memory", None)
    request = {"cpu": 10.0, "on_heap": 128.0, "off_heap": 0.0} | _request(conf, "component") | standard
    if role != "component":
        request |= _request(conf, role)
    return {**request, "resources": generic}


def _request(conf: Node, role: str) -> dict[str, float]:
    nodes = {name: conf[f"topology.{role}.{key}"] for name, key in _REQUEST_KEYS.items()}
    return {name: node.number() for name, node in nodes.items() if node}


def tasks(conf: Node, *, asked: float | None, parallelism: int) -> int:
    count = int(asked or conf["topology.tasks"].whole(parallelism, least=1)) or 1
    return min(count, conf["topology.max.task.parallelism"].whole(count, least=1))


def system_components(conf: Node, heap_of_tasks: float, *, resource_aware: bool) -> list[dict[str, Any]]:
    """Ackers, event loggers and metrics consumers, which Nimbus adds and which need room like any other."""
    acker = default_request(conf, "acker")
    workers, ackers = _workers(conf), conf["topology.acker.executors"]
    per_worker = 1
    if resource_aware:
        heap = heap_of_tasks + acker["on_heap"] * ackers.whole(workers)
        workers = math.ceil(heap / _max_heap(conf))
        per_worker = conf["topology.ras.acker.executors.per.worker"].whole(1)
    # Left out, there are no event loggers; an explicit null means one for each worker.
    loggers = "topology.eventlogger.executors"
    logger_count = _count(conf[loggers], workers if loggers in conf.mapping() else 0)
    wanted = [
        ("__acker", _count(ackers, workers * per_worker), acker),
        ("__eventlogger", logger_count, default_request(conf)),
        *_metrics_consumers(conf),
    ]
    return [
        {"id": name, "kind": "system", "executors": tasks(conf, asked=count, parallelism=count), **request}
        for name, count, request in wanted
        if count
    ]


def _count(node: Node, default: int) -> int:
    return node.whole() if node else default


def _metrics_consumers(conf: Node) -> list[tuple[str, int, dict[str, Any]]]:
    request = default_request(conf, "metrics.consumer")
    seen: Counter[str] = Counter()
    consumers = []
    for consumer in conf["topology.metrics.consumer.register"].items():
        name = consumer["class"].name()
        seen[name] += 1
        suffix = f"#{seen[name]}" if seen[name] > 1 else ""
        consumers.append((f"__metrics_{name}{suffix}", consumer["parallelism.hint"].whole(1), request))
    return consumers


def add_constraints(conf: Node, components: list[dict[str, Any]], warnings: Warnings) -> None:
    """Sets `max_per_node` and `incompatible`, from the map form or the older lists, if Storm would."""
    by_id = {component["id"]: component for component in components}

    def known(node: Node, *names: str) -> bool:
        for name in names:
            if name not in by_id:
                node.warn(
                    warnings, f"a constraint names {quoted(name)}, which is no component; it is ignored"
                )
        return all(name in by_id for name in names)

    spread, constraints = conf["topology.spread.components"], conf["topology.ras.constraints"]
    strategy = conf["topology.scheduler.strategy"]
    if not enforces_constraints(_strategy(conf)):
        for node in (node for node in (constraints, spread) if node.value):
            text = f"{node.key} is ignored, as by Storm's resource-aware scheduler,"
            node.warn(warnings, f"{text} since {strategy.key} is not {CONSTRAINT_SOLVER}")
        return
    limits, pairs = _constraints(constraints)
    for name, limit in (dict.fromkeys(_names(spread), 1) | limits).items():
        if known(constraints or spread, name):
            by_id[name]["max_per_node"] = limit
    for one, other in dict.fromkeys(pairs):
        if known(constraints, one, other):
            by_id[one].setdefault("incompatible", []).append(other)


def _constraints(node: Node) -> tuple[dict[str, int], list[tuple[str, str]]]:
    limits, pairs = {}, []
    if isinstance(node.value, list):
        for item in node.items():
            names = _names(item)
            if len(names) != 2:
                item.fail("must be a pair of components")
            pairs.append((names[0], names[1]))
    else:
        for name, rules in node.mapping().items():
            if limit := rules["maxNodeCoLocationCnt"].whole(0):
                limits[name] = limit
            pairs += [(name, other) for other in _names(rules["incompatibleComponents"])]
    return limits, pairs


def _names(node: Node) -> list[str]:
    return [node.name()] if isinstance(node.value, str) else [item.name() for item in node.items()]


def _max_heap(conf: Node) -> float:
    return conf["topology.worker.max.heap.size.mb"].number(768, least=1)


def _workers(conf: Node) -> int:
    return conf["topology.workers"].whole(1, least=1)
