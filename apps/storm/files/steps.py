"""The changes that turn one snapshot into another, each with a line for the person who confirms it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from msgspec import UNSET, Struct
from msgspec.structs import asdict

from apps.engine import changes as ops
from apps.engine.charges import requested
from apps.engine.snapshot import Limit, Snapshot, Supervisor, Tenant, Topology
from apps.engine.units import cores, exact_amount, gib
from apps.engine.wording import counted

Action = Literal["add", "change", "remove"]


@dataclass(frozen=True)
class Step:
    action: Action
    kind: str
    name: str
    detail: str
    change: ops.Change


def steps_between(old: Snapshot, new: Snapshot, *, prune: bool = False) -> list[Step]:
    """Workers, uptimes and suspect hosts are left out: they are what happened, not what was asked for.

    A guarantee of nothing is as good as none, so only `prune` removes one.
    """
    return [
        *_settings(old, new),
        *_supervisors(old, new),
        *_guarantees(old, new, prune=prune),
        *_topologies(old, new),
        *_closed_hosts(old, new),
    ]


def _settings(old: Snapshot, new: Snapshot) -> Iterator[Step]:
    before, after = (_settings_of(snapshot) for snapshot in (old, new))
    if fields := {name: value for name, value in after.items() if value != before[name]}:
        yield Step("change", "settings", new.name, _edits(before, fields), ops.SetSettings(**fields))


def _settings_of(snapshot: Snapshot) -> dict[str, Any]:
    """Those that a change can set. In a change it is None that clears one."""
    values = {"scheduler": snapshot.scheduler, **asdict(snapshot.settings)}
    return {
        name: None if values[name] is UNSET else values[name] for name in ops.SetSettings.__struct_fields__
    }


def _supervisors(old: Snapshot, new: Snapshot) -> Iterator[Step]:
    before = {supervisor.id: supervisor for supervisor in old.supervisors}
    for supervisor in new.supervisors:
        change = ops.PutSupervisor(supervisor)
        if not (was := before.pop(supervisor.id, None)):
            yield Step("add", "supervisor", supervisor.id, _capacity(supervisor), change)
        elif fields := _differing(was, supervisor):
            yield Step("change", "supervisor", supervisor.id, _edits(asdict(was), fields), change)
    for was in before.values():
        yield Step("remove", "supervisor", was.id, _capacity(was), ops.RemoveSupervisor(was.id))


def _guarantees(old: Snapshot, new: Snapshot, *, prune: bool) -> Iterator[Step]:
    before = {tenant.name: tenant for tenant in old.tenants}
    for tenant in new.tenants:
        name = tenant.name
        if not (was := before.pop(name, None)):
            yield Step("add", "guarantee", name, describe_guarantee(tenant), ops.SetGuarantee.of(tenant))
        elif fields := _differing(whole := ops.SetGuarantee.of(was), ops.SetGuarantee.of(tenant)):
            yield Step(
                "change", "guarantee", name, _edits(asdict(whole), fields), ops.SetGuarantee(name, **fields)
            )
    parents = {tenant.parent for tenant in old.tenants}
    for was in before.values():
        if prune or was != Tenant(was.name) or was.name in parents:
            yield Step(
                "remove", "guarantee", was.name, describe_guarantee(was), ops.RemoveGuarantee(was.name)
            )


def _topologies(old: Snapshot, new: Snapshot) -> Iterator[Step]:
    before = {topology.id: topology for topology in old.topologies}
    for topology in new.topologies:
        if not (was := before.pop(topology.id, None)):
            yield Step("add", "topology", topology.name, _request(topology), ops.Submit(topology))
        elif fields := _differing(was, topology):
            change = ops.EditTopology(topology.id, **fields)
            yield Step("change", "topology", topology.name, _edits(asdict(was), fields), change)
    for was in before.values():
        yield Step("remove", "topology", was.name, _request(was), ops.Kill(was.id))


def _closed_hosts(old: Snapshot, new: Snapshot) -> Iterator[Step]:
    before, after = _closed(old), _closed(new)
    for host, kind in after.items():
        if before.get(host) != kind:
            yield Step(
                "change" if host in before else "add", "closed host", host, kind, ops.CloseHost(host, kind)
            )
    for host, kind in before.items():
        if host not in after:
            yield Step("remove", "closed host", host, kind, ops.OpenHost(host))


def _closed(snapshot: Snapshot) -> dict[str, Literal["blacklist", "drain"]]:
    closed: dict[str, Literal["blacklist", "drain"]] = dict.fromkeys(snapshot.blacklist, "blacklist")
    closed.update(dict.fromkeys(snapshot.draining, "drain"))
    return closed


def _differing(old: Struct, new: Struct) -> dict[str, Any]:
    if old == new:
        return {}
    before = asdict(old)
    return {
        name: value
        for name, value in asdict(new).items()
        if name != "uptime"
        and (sorted(value) != sorted(before[name]) if name == "ports" else value != before[name])
    }


def _edits(before: dict[str, Any], fields: dict[str, Any]) -> str:
    edits = []
    for name, value in fields.items():
        was, now = _shown(name, before[name]), _shown(name, value)
        if was == now and isinstance(value, int | float):  # closer than cores and GiB are rounded to
            was, now = f"{before[name]:.12g}", f"{value:.12g}"
        label = "CPU" if name == "cpu" else name.replace("_", " ")
        edits.append(f"{label} edited" if was == now else f"{label} {was} → {now}")
    return "; ".join(edits)


def _shown(name: str, value: Any) -> str:
    if name in ("cpu", "min_worker_cpu"):
        return cores(value)
    if name in ("memory", "max_heap"):
        return gib(value)
    if name == "components":
        return counted(sum(component.executors for component in value), "executor")
    if name in ("resources", "revocable"):
        return ", ".join(_amounts(value)) or "none"
    if isinstance(value, Limit):
        return _caps(value)
    if isinstance(value, list | dict):
        return str(len(value))
    return "none" if value is None else str(value)


def _amounts(resources: dict[str, float]) -> list[str]:
    return [f"{amount:.12g} {name}" for name, amount in sorted(resources.items())]


def _caps(limit: Limit) -> str:
    return ", ".join(exact_amount(name, most) for name, most in limit.amounts.items()) or "unlimited"


def _capacity(supervisor: Supervisor) -> str:
    slots = counted(len(supervisor.ports), "slot")
    return ", ".join([cores(supervisor.cpu), gib(supervisor.memory), slots, *_amounts(supervisor.resources)])


def describe_guarantee(tenant: Tenant) -> str:
    parts = [cores(tenant.cpu), gib(tenant.memory)] if tenant.cpu or tenant.memory else []
    parts += _amounts(tenant.resources)
    if tenant.has_pool:
        parts.append(counted(tenant.isolated_nodes, "isolated node"))
    under = f"; under {tenant.parent}" if tenant.parent else ""
    return (", ".join(parts) or "none") + under + (f"; limit {_caps(tenant.limit)}" if tenant.limit else "")


def _request(topology: Topology) -> str:
    cpu, memory = requested(topology)
    size = f"{counted(topology.executors, 'executor')}, {cores(cpu / 1000)}, {gib(memory / 1000)}"
    return f"{size}, owned by {topology.owner}"
