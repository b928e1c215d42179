"""What a storm.yaml says of its host's supervisors and of the scheduler."""

from collections.abc import Mapping
from typing import Any

from apps.storm.files.hosts import HOSTNAME
from apps.storm.files.pools import POOL_KEYS
from apps.storm.files.resources import split_resources
from apps.storm.files.schedulers import OTHER_SLOT_SCHEDULERS, SCHEDULERS, STRATEGIES, short_name
from apps.storm.files.source import Warnings, quoted
from apps.storm.files.yaml_tree import Node

_CPU = "supervisor.cpu.capacity"
_MEMORY = "supervisor.memory.capacity.mb"
_PORTS = "supervisor.slots.ports"
_RESOURCES = "supervisor.resources.map"
_NUMA = "supervisor.numa.meta"
_DEFAULT_PORTS = [6700, 6701, 6702, 6703]
_SCHEDULER = "storm.scheduler"


def sets_capacity(config: Node) -> bool:
    return any(key in config.mapping() for key in (_CPU, _MEMORY, _PORTS, _RESOURCES, _NUMA))


def sets_cpu_or_memory(config: Node) -> bool:
    standard, _ = split_resources(config[_RESOURCES])
    return bool(config[_CPU] or config[_MEMORY] or standard or config[_NUMA].mapping())


def describes_daemon(config: Node) -> bool:
    """Whether it has a key that we read, and that only Nimbus or a supervisor would set."""
    return sets_capacity(config) or any(key in config.mapping() for key in (_SCHEDULER, HOSTNAME, *POOL_KEYS))


def has_only_pools(config: Node) -> bool:
    return bool(config.mapping()) and config.mapping().keys() <= set(POOL_KEYS)


def read_supervisors(config: Node, *, host: str, warnings: Warnings) -> list[dict[str, Any]]:
    """One supervisor for each NUMA zone, and one for what remains if that has CPU, memory and ports."""
    standard, generic = split_resources(config[_RESOURCES])
    whole = {
        "id": host,
        "host": host,
        "ports": _ports(config[_PORTS]) if _PORTS in config.mapping() else _DEFAULT_PORTS,
        "cpu": standard.get("cpu", config[_CPU].number(400)),
        "memory": standard.get("memory", config[_MEMORY].number(4096)),
        "resources": generic,
    }
    zones = [_zone(host, name, zone) for name, zone in config[_NUMA].mapping().items()]
    if not zones:
        if not whole["ports"]:
            config[_PORTS].warn(warnings, f"{_PORTS} is empty, so {host} has no slots and can run nothing")
        return [whole]
    rest = _remainder(whole, zones)
    return [*zones, rest] if rest["cpu"] > 0 and rest["memory"] > 0 and rest["ports"] else zones


def _ports(node: Node) -> list[int]:
    ports: set[int] = set()
    for item in node.items():
        port = item.whole(least=1)
        if port > 65535:
            item.fail(f"must be a port number, not {port}")
        if port in ports:
            item.fail(f"repeats port {port}")
        ports.add(port)
    return sorted(ports)


def _zone(host: str, name: str, zone: Node) -> dict[str, Any]:
    for key in ("numa.cores", "numa.ports"):
        if not zone[key]:
            zone[key].fail(f"is missing from NUMA zone {quoted(name)}")
    return {
        "id": f"{host}-numa-{name}",
        "host": host,
        "ports": _ports(zone["numa.ports"]),
        "cpu": 100 * len(zone["numa.cores"].items()),
        "memory": zone["numa.memory.mb"].number(),
        "resources": split_resources(zone["numa.generic.resources.map"])[1],
    }


def _remainder(whole: dict[str, Any], zones: list[dict[str, Any]]) -> dict[str, Any]:
    taken = {port for zone in zones for port in zone["ports"]}
    resources = dict(whole["resources"])
    for zone in zones:
        for name in zone["resources"].keys() & resources.keys():
            resources[name] = max(0, resources[name] - zone["resources"][name])
    return whole | {
        "ports": [port for port in whole["ports"] if port not in taken],
        "cpu": whole["cpu"] - sum(zone["cpu"] for zone in zones),
        "memory": whole["memory"] - sum(zone["memory"] for zone in zones),
        "resources": resources,
    }


def read_settings(config: Node, warnings: Warnings) -> dict[str, Any]:
    """The fields of a `set_settings` change. What the file leaves out stays as it is."""
    minimum = config["storm.worker.min.cpu.pcore.percent"]
    settings = {
        "scheduler": _known_class(config[_SCHEDULER], SCHEDULERS, warnings),
        "priority_strategy": _known_class(
            config["resource.aware.scheduler.priority.strategy"], STRATEGIES, warnings
        ),
        "min_worker_cpu": minimum.number() if minimum else None,
    }
    return {name: value for name, value in settings.items() if value is not None}


def _known_class(node: Node, known: Mapping[str, str], warnings: Warnings) -> str | None:
    if not node:
        return None
    name = short_name(node.name())
    if name not in known:
        node.warn(warnings, f"Fairweather has no model of {name}, so {node.key} is not read")
    elif name in OTHER_SLOT_SCHEDULERS:
        node.warn(warnings, f"{name} counts slots only, so it is modelled by the multitenant scheduler")
    return known.get(name)
