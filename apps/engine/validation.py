"""Reads snapshots, and refuses what the types alone let through."""

import codecs
import re
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Mapping
from typing import Any, TypeVar

import msgspec

from apps.engine import snapshot as formats
from apps.engine.rehearsal import fewest_names, rehearsal_shape
from apps.engine.snapshot import Snapshot, Supervisor, Tenant, Topology

T = TypeVar("T")
REHEARSE_ABOVE = 8 * 1024 * 1024  # anything smaller is cheap enough to build before it is counted
SLUG = re.compile(r"[-a-zA-Z0-9_]{1,64}")
MSGSPEC_ERROR = re.compile(r"(?P<cause>.*?)(?: - at (?:`key` in )?`\$(?P<path>[^`]*)`)?", re.DOTALL)
NAMED_FIELD = re.compile(r"Object (contains unknown|missing required) field `(.*)`", re.DOTALL)


class InputError(ValueError):
    """Input that was refused: the path of the field, and the cause."""

    def __init__(self, path: str, cause: str) -> None:
        self.path, self.cause = path.lstrip("."), cause
        super().__init__(f"{self.path}: {cause}" if self.path else cause)


def decode(source: object, shape: type[T], path: str = "") -> T:
    """JSON bytes, or values already read from JSON, as `shape`. Errors name fields below `path`."""
    try:
        if not isinstance(source, bytes):
            return msgspec.convert(source, shape)
        if len(source) > formats.MAX_BYTES:
            raise InputError(path, "larger than the limit of 64 MB")
        return msgspec.json.decode(source.decode("utf-8-sig"), type=shape)
    except msgspec.ValidationError as error:
        raise _located(str(error), path) from None
    except msgspec.DecodeError as error:
        raise InputError(path, f"not valid JSON: {_with_line(str(error), source)}") from None
    except UnicodeError:
        raise InputError(path, "not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(path, "nested too deeply") from None


def _with_line(message: str, source: object) -> str:
    cause = message.removeprefix("JSON is malformed: ")
    if isinstance(source, bytes) and (byte := re.search(r" \(byte (\d+)\)$", cause)):
        line = source.removeprefix(codecs.BOM_UTF8).count(b"\n", 0, int(byte[1])) + 1
        return f"{cause[: byte.start()]} (line {line}, byte {byte[1]})"
    return cause


def _located(message: str, base: str) -> InputError:
    parts = MSGSPEC_ERROR.fullmatch(message)
    assert parts
    path, cause = base + (parts["path"] or ""), parts["cause"]
    if named := NAMED_FIELD.fullmatch(cause):
        return InputError(f"{path}.{named[2][:80]}", "unknown field" if "unknown" in named[1] else "required")
    cause = cause.replace(
        "got `float`", "got one with a decimal point" if "`int" in cause else "got a number"
    )
    cause = cause.replace("`float`", "a number").replace("`int`", "a whole number").replace("`str`", "text")
    return InputError(path, cause[0].lower() + cause[1:300].replace("`", ""))


def parse_snapshot(source: object) -> Snapshot:
    if isinstance(source, bytes) and len(source) > REHEARSE_ABOVE:
        _rehearse(source)
    snapshot = decode(source, Snapshot)
    check_snapshot(snapshot)
    return snapshot


def _rehearse(source: bytes) -> None:
    outline = decode(source, rehearsal_shape())
    for hosts in formats.HOST_LISTS:
        if fewest_names(getattr(outline, hosts)) > formats.MAX_LISTED_HOSTS:
            raise InputError(hosts, f"past the limit of {formats.MAX_LISTED_HOSTS:,} hosts")


def check_snapshot(snapshot: Snapshot) -> None:
    check_cluster_name(snapshot.name)
    check_limits(snapshot)
    for index, supervisor in enumerate(snapshot.supervisors):
        check_supervisor(supervisor, f"supervisors[{index}]")
    for index, tenant in enumerate(snapshot.tenants):
        check_tenant(tenant, f"tenants[{index}]")
    for index, topology in enumerate(snapshot.topologies):
        check_topology(topology, f"topologies[{index}]")
    _check_unique([s.id for s in snapshot.supervisors], "supervisors[{}].id")
    _check_unique([t.name for t in snapshot.tenants], "tenants[{}].name")
    _check_unique([t.id for t in snapshot.topologies], "topologies[{}].id")
    for hosts in formats.HOST_LISTS:
        _check_names(getattr(snapshot, hosts), hosts)
    _check_workers(snapshot)


def check_cluster_name(name: str) -> None:
    if not SLUG.fullmatch(name):
        raise InputError("name", "must be 1 to 64 letters, digits, hyphens or underscores")


def check_limits(snapshot: Snapshot) -> None:
    for path, count, limit, what in (
        ("supervisors", len(snapshot.supervisors), formats.MAX_SUPERVISORS, "supervisors"),
        ("topologies", len(snapshot.topologies), formats.MAX_TOPOLOGIES, "topologies"),
        ("topologies", sum(t.executors for t in snapshot.topologies), formats.MAX_EXECUTORS, "executors"),
        ("tenants", len(snapshot.tenants), formats.MAX_TENANTS, "tenants"),
        *((n, len(getattr(snapshot, n)), formats.MAX_LISTED_HOSTS, "hosts") for n in formats.HOST_LISTS),
    ):
        if count > limit:
            raise InputError(path, f"{count:,} {what} in all; the limit is {limit:,}")


def check_name(name: str, path: str) -> None:
    if not (name.isprintable() and 1 <= len(name) <= 255):
        raise InputError(path, f"{name[:80]!r} must be 1 to 255 printable characters")


def check_resources(resources: Mapping[str, float], path: str) -> None:
    for name in resources:
        check_name(name, f"{path}.resources")
        if name in ("cpu", "memory"):
            raise InputError(f"{path}.resources", f"{name} has a field of its own")


def check_supervisor(supervisor: Supervisor, path: str) -> None:
    for name in ("id", "host", "rack"):
        check_name(getattr(supervisor, name), f"{path}.{name}")
    _check_unique(supervisor.ports, path + ".ports[{}]")
    check_resources(supervisor.resources, path)


def check_tenant(tenant: Tenant, path: str) -> None:
    check_name(tenant.name, f"{path}.name")
    check_resources(tenant.resources, path)


def check_topology(topology: Topology, path: str) -> None:
    for name in ("id", "name", "owner"):
        check_name(getattr(topology, name), f"{path}.{name}")
    for names in ("favored_hosts", "unfavored_hosts", "shared_memory"):
        _check_names(getattr(topology, names), f"{path}.{names}")
    _check_unique([c.id for c in topology.components], path + ".components[{}].id")
    known = {c.id for c in topology.components}
    for index, component in enumerate(topology.components):
        here = f"{path}.components[{index}]"
        check_name(component.id, f"{here}.id")
        check_resources(component.resources, here)
        _check_known(component.inputs, known, f"{here}.inputs", "component")
        _check_known(component.incompatible, known, f"{here}.incompatible", "component")
        _check_known(component.shared_memory, topology.shared_memory, f"{here}.shared_memory", "region")
        _check_unique(component.shared_memory, here + ".shared_memory[{}]")


def _check_workers(snapshot: Snapshot) -> None:
    if not snapshot.workers:
        return
    ports = {s.id: set(s.ports) for s in snapshot.supervisors}
    unplaced = {t.id: Counter({c.id: c.executors for c in t.components}) for t in snapshot.topologies}
    taken: set[tuple[str, int]] = set()
    for index, worker in enumerate(snapshot.workers):
        path = f"workers[{index}]"
        _check_known([worker.topology], unplaced, f"{path}.topology", "topology")
        _check_known([worker.supervisor], ports, f"{path}.supervisor", "supervisor")
        if worker.port not in ports[worker.supervisor]:
            raise InputError(f"{path}.port", f"{worker.supervisor} has no port {worker.port}")
        if (worker.supervisor, worker.port) in taken:
            raise InputError(f"{path}.port", f"two workers in slot {worker.supervisor}:{worker.port}")
        taken.add((worker.supervisor, worker.port))
        left = unplaced[worker.topology]
        _check_known(worker.executors, left, f"{path}.executors", "component")
        for component, count in worker.executors.items():
            left[component] -= count
            if left[component] < 0:
                raise InputError(f"{path}.executors", f"more executors of {component} are placed than exist")


def _check_names(names: Iterable[str], path: str) -> None:
    for index, name in enumerate(names):
        check_name(name, f"{path}[{index}]")


def _check_known(names: Iterable[str], known: Container[str], path: str, what: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(path, f"there is no {what} {name!r}")


def _check_unique(values: list[Any], path: str) -> None:
    if len(set(values)) == len(values):
        return
    seen: set[Hashable] = set()
    for index, value in enumerate(values):
        if value in seen:
            raise InputError(path.format(index), f"duplicate {value!r}")
        seen.add(value)
