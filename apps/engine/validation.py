"""Reads snapshots, and refuses what the types alone let through."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from apps.engine import snapshot as formats
from apps.engine.decoding import InputError, decode, past_limit
from apps.engine.outline import outline
from apps.engine.snapshot import Component, Settings, Snapshot, Supervisor, Tenant, Topology, Worker
from apps.engine.units import exact_amount
from apps.engine.wording import some

__all__ = ["InputError", "decode"]

SLUG = re.compile(r"[-a-zA-Z0-9_]{1,64}")
Ports = tuple["array[int]", bytearray]  # a supervisor's ports in order, and which of them are taken


def parse_snapshot(source: object, *, built_at_once: int = formats.MAX_RECORD_BYTES) -> Snapshot:
    """From JSON bytes, or values already read from JSON. More bytes than `built_at_once` are read twice."""
    if isinstance(source, bytes) and len(source) > built_at_once:
        _check_snapshot(outline(source))  # so that a refusal never costs the memory of the whole
        return decode(source, Snapshot)
    snapshot = decode(source, Snapshot)
    _check_snapshot(snapshot)
    return snapshot


def check_limits(snapshot: Snapshot) -> None:
    _check_lengths(snapshot)
    _check_executors(sum(topology.executors for topology in snapshot.topologies))


def check_cluster_name(name: str) -> None:
    if not SLUG.fullmatch(name):
        raise InputError("name", "must be 1 to 64 letters, digits, hyphens or underscores")


def check_name(name: str, path: str) -> None:
    if not (name.isprintable() and 1 <= len(name) <= 255):
        raise InputError(path, f"{name[:80]!r} must be 1 to 255 printable characters")


def check_resources(resources: Iterable[str], path: str) -> None:
    for name in resources:
        if not name.isprintable():
            check_name(name, f"{path}.resources")
        if name in ("cpu", "memory"):
            raise InputError(f"{path}.resources", f"{name} has a field of its own")


def check_supervisor(supervisor: Supervisor, path: str) -> "array[int]":
    """Gives its ports in order. A set of them would take forty times the memory."""
    for name in ("id", "host", "rack"):
        check_name(getattr(supervisor, name), f"{path}.{name}")
    ports = array("H", supervisor.ports)
    view = np.frombuffer(ports, np.uint16)
    view.sort()
    if np.count_nonzero(view[1:] == view[:-1]):
        _check_unique(supervisor.ports, path + ".ports[{}]")
    check_resources(supervisor.resources, path)
    return ports


def check_tenant(tenant: Tenant, path: str) -> None:
    check_name(tenant.name, f"{path}.name")
    check_resources(tenant.resources, path)
    if tenant.parent:
        check_name(tenant.parent, f"{path}.parent")
    if tenant.limit:
        check_resources(tenant.limit.resources, f"{path}.limit")


def check_tenant_limit(tenant: Tenant, path: str) -> None:
    if not tenant.limit:
        return
    guarantee = tenant.amounts
    for name, most in tenant.limit.amounts.items():
        if most < guarantee.get(name, 0):
            field = name if name in ("cpu", "memory") else "resources"
            limit, guaranteed = exact_amount(name, most), exact_amount(name, guarantee[name])
            cause = f"{tenant.name}'s limit of {limit} is below its guarantee of {guaranteed}"
            raise InputError(f"{path}.limit.{field}", cause)


def check_settings(settings: Settings, path: str) -> None:
    if settings.default_limit:
        check_resources(settings.default_limit.resources, f"{path}.default_limit")


class TreeError(InputError):
    """Parents that make no tree. `tenants` are those whose parents together cause it."""

    def __init__(self, tenants: list[str], cause: str) -> None:
        super().__init__("parent", cause)
        self.tenants = tenants


def check_tree(parents: Mapping[str, str | None]) -> None:
    """`parents` has every tenant. Raises TreeError."""
    levels: dict[str, int] = {}
    for tenant in parents:
        line: dict[str, None] = {}  # upwards, to the first whose level is known
        name: str | None = tenant
        while name and name not in levels:
            if name in line:
                raise _cycle(list(line)[list(line).index(name) :])
            if name not in parents:
                child = next(reversed(line))
                raise TreeError([child, name], f"there is no tenant {name!r} to be the parent of {child}")
            line[name] = None
            name = parents[name]
        for level, below in enumerate(reversed(line), levels[name] + 1 if name else 1):
            levels[below] = level
            if level > formats.MAX_LEVELS:
                raise _too_deep(below, parents)


def _cycle(names: list[str]) -> TreeError:
    if len(names) == 1:
        return TreeError(names, f"{names[0]} cannot be its own parent")
    return TreeError(
        names, f"these parents form a cycle: {names[0]} is below itself, by way of {some(names[1:])}"
    )


def _too_deep(tenant: str, parents: Mapping[str, str | None]) -> TreeError:
    line = [tenant]
    while parent := parents[line[-1]]:
        line.append(parent)
    cause = f"{tenant} would be on level {len(line)} under {line[-1]}"
    return TreeError(line, f"{cause}, past the limit of {formats.MAX_LEVELS} levels")


def check_topology(topology: Topology, path: str) -> dict[str, int]:
    """Gives each component's executors."""
    for name in ("id", "name", "owner"):
        check_name(getattr(topology, name), f"{path}.{name}")
    for names in ("favored_hosts", "unfavored_hosts", "shared_memory", "traffic"):
        _check_names(getattr(topology, names), f"{path}.{names}[{{}}]")
    for targets in topology.traffic.values():
        _check_names(targets, path + ".traffic[...][{}]")
    executors = {c.id: c.executors for c in topology.components}
    if len(executors) < len(topology.components):
        _check_unique([c.id for c in topology.components], path + ".components[{}].id")
    _check_names(executors, path + ".components[{}].id")
    for index, c in enumerate(topology.components):
        if c.resources or c.inputs or c.incompatible or c.shared_memory:
            try:
                _check_component(c, executors, topology.shared_memory)
            except InputError as error:
                raise error.below(f"{path}.components[{index}]") from None
    return executors


def _check_component(component: Component, components: Container[str], regions: Container[str]) -> None:
    if component.resources:
        check_resources(component.resources, "")
    for name in component.inputs:
        if name not in components:
            raise _no_such("inputs", "component", name)
    for name in component.incompatible:
        if name not in components:
            raise _no_such("incompatible", "component", name)
    if component.shared_memory:
        for name in component.shared_memory:
            if name not in regions:
                raise _no_such("shared_memory", "region", name)
        _check_unique(component.shared_memory, "shared_memory[{}]")


def _check_snapshot(snapshot: Snapshot) -> None:
    """Reads each list once and keeps little of it, as `snapshot` may be an outline."""
    check_cluster_name(snapshot.name)
    _check_lengths(snapshot)
    for hosts in formats.HOST_LISTS:
        _check_names(getattr(snapshot, hosts), hosts + "[{}]")
    check_settings(snapshot.settings, "settings")
    for index, maintenance in enumerate(snapshot.maintenances or ()):
        check_name(maintenance.name, f"maintenances[{index}].name")
    check_tenants(snapshot.tenants)
    ports = _checked_supervisors(snapshot.supervisors)
    unplaced = _checked_topologies(snapshot.topologies)
    for index, worker in enumerate(snapshot.workers):
        try:
            _take_slot(worker, ports, unplaced)
        except InputError as error:
            raise error.below(f"workers[{index}]") from None


def _check_lengths(snapshot: Snapshot) -> None:
    for field, (limit, what) in formats.LIST_LIMITS.items():
        if len(getattr(snapshot, field)) > limit:
            raise past_limit(field, limit, what)


def _check_executors(count: int) -> None:
    if count > formats.MAX_EXECUTORS:
        raise past_limit("topologies", formats.MAX_EXECUTORS, "executors in all")


def check_tenants(tenants: Iterable[Tenant]) -> None:
    names, parents = [], []
    for index, tenant in enumerate(tenants):
        check_tenant(tenant, f"tenants[{index}]")
        check_tenant_limit(tenant, f"tenants[{index}]")
        names.append(tenant.name)
        parents.append(tenant.parent or None)
    _check_unique(names, "tenants[{}].name")
    try:
        check_tree(dict(zip(names, parents, strict=True)))
    except TreeError as error:
        raise error.below(f"tenants[{names.index(error.tenants[0])}]") from None


def _checked_supervisors(supervisors: Iterable[Supervisor]) -> dict[str, Ports]:
    found: dict[str, Ports] = {}
    for index, supervisor in enumerate(supervisors):
        ports = check_supervisor(supervisor, f"supervisors[{index}]")
        if supervisor.id in found:
            raise InputError(f"supervisors[{index}].id", f"duplicate {supervisor.id!r}")
        found[supervisor.id] = ports, bytearray(len(ports))
    return found


def _checked_topologies(topologies: Iterable[Topology]) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = {}
    total = 0
    for index, topology in enumerate(topologies):
        executors = check_topology(topology, f"topologies[{index}]")
        if topology.id in found:
            raise InputError(f"topologies[{index}].id", f"duplicate {topology.id!r}")
        found[topology.id] = executors
        total += sum(executors.values())
        _check_executors(total)
    return found


def _take_slot(worker: Worker, slots: dict[str, Ports], unplaced: dict[str, dict[str, int]]) -> None:
    """Takes the worker's slot and executors, which must exist and be free."""
    if (left := unplaced.get(worker.topology)) is None:
        raise _no_such("topology", "topology", worker.topology)
    if worker.supervisor not in slots:
        raise _no_such("supervisor", "supervisor", worker.supervisor)
    ports, taken = slots[worker.supervisor]
    slot = bisect_left(ports, worker.port)
    if slot == len(ports) or ports[slot] != worker.port:
        raise InputError("port", f"{worker.supervisor} has no port {worker.port}")
    if taken[slot]:
        raise InputError("port", f"two workers in slot {worker.supervisor}:{worker.port}")
    taken[slot] = True
    for component, count in worker.executors.items():
        if component not in left:
            raise _no_such("executors", "component", component)
        left[component] -= count
        if left[component] < 0:
            raise InputError("executors", f"more executors of {component} are placed than exist")


def _no_such(path: str, what: str, name: str) -> InputError:
    return InputError(path, f"there is no {what} {name!r}")


def _check_names(names: Collection[str], path: str) -> None:
    """Their type has already bounded their length."""
    if not all(map(str.isprintable, names)):
        for index, name in enumerate(names):
            check_name(name, path.format(index))


def _check_unique(values: Sequence[Any], path: str) -> None:
    if len(set(values)) == len(values):
        return
    seen = set()
    for index, value in enumerate(values):
        if value in seen:
            raise InputError(path.format(index), f"duplicate {value!r}")
        seen.add(value)
