"""Changes and their previews, as the pages show them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import msgspec

from apps.clusters.models import ClosedHost, Cluster
from apps.clusters.times import in_utc
from apps.dashboard import text
from apps.engine import changes as ops
from apps.engine.snapshot import Limit
from apps.engine.units import amount
from apps.scheduling.analysis.forecast import Preview
from apps.scheduling.analysis.reserving import figures
from apps.storm.observe.guidance import steps_in_storm
from apps.storm.observe.selectors import missing_inputs
from apps.storm.observe.steps import Step


@dataclass(frozen=True)
class PreviewPanel:
    """What `previews/panel.html` draws."""

    cluster: Cluster
    changes: Sequence[ops.Change]
    preview: Preview

    @cached_property
    def sentences(self) -> list[str]:
        return [describe(change) for change in self.changes]

    @cached_property
    def submitted(self) -> set[str]:
        """Topologies that have no page yet."""
        return {change.topology.id for change in self.changes if isinstance(change, ops.Submit)}

    @cached_property
    def evicted_later(self) -> list[str]:
        """When the reservations that it makes start."""
        return sorted({key for start in self.preview.reservation_starts for key in start.evicted})

    @cached_property
    def reopened(self) -> list[ClosedHost]:
        return reopened_by(self.cluster, self.changes)

    @cached_property
    def moves(self) -> list["ShownMove"]:
        return moves_in(self.cluster, self.changes)

    @cached_property
    def storm_steps(self) -> list[Step]:
        return steps_in_storm(cluster=self.cluster, proposals=[self.changes])[0]

    @cached_property
    def missing_inputs(self) -> list[str]:
        return missing_inputs(cluster=self.cluster)


def reopened_by(cluster: Cluster, changes: Sequence[ops.Change]) -> list[ClosedHost]:
    """The entries that the changes remove. Each says why its host was closed."""
    hosts = {change.host for change in changes if isinstance(change, ops.OpenHost)}
    return [entry for entry in cluster.closed_hosts.order_by("host") if entry.host in hosts] if hosts else []


class ShownMove(NamedTuple):
    topology: str
    name: str
    host: str
    port: int
    to: str  # a host


def moves_in(cluster: Cluster, changes: Sequence[ops.Change]) -> list[ShownMove]:
    """The workers that the changes repack, by the names that people know."""
    moves = [move for change in changes if isinstance(change, ops.Repack) for move in change.moves]
    if not moves:
        return []
    names, hosts = (
        dict(cluster.topologies.values_list("key", "name")),
        dict(cluster.supervisors.values_list("key", "host")),
    )
    return sorted(
        ShownMove(
            m.topology,
            names.get(m.topology, m.topology),
            hosts.get(m.supervisor, m.supervisor),
            m.port,
            hosts.get(m.to, m.to),
        )
        for m in moves
    )


def as_json(changes: Sequence[ops.Change]) -> str:
    """One change on each line."""
    lines = ",\n".join(f"  {msgspec.json.format(msgspec.json.encode(c), indent=0).decode()}" for c in changes)
    return f"[\n{lines}\n]" if changes else "[]"


def describe(change: ops.Change) -> str:
    match change:
        case ops.SetGuarantee() | ops.RemoveGuarantee() | ops.AddReservation() | ops.CancelReservation():
            return _entitlement(change)
        case ops.Submit():
            return f"Submit {change.topology.name} for {change.topology.owner}"
        case ops.EditTopology():
            return f"Edit {change.id}: {_values(change, 'id')}"
        case ops.Kill():
            return f"Kill {change.id}"
        case ops.FreeSlot():
            return f"Free slot {change.port} of {change.supervisor}"
        case ops.PutSupervisor(supervisor=supervisor):
            size = f"{amount('cpu', supervisor.cpu)} and {amount('memory', supervisor.memory)}"
            return f"Set up supervisor {supervisor.id} with {size}"
        case ops.RemoveSupervisor():
            return f"Remove supervisor {change.id}"
        case ops.CloseHost():
            return f"{change.kind.capitalize()} {change.host}"
        case ops.OpenHost():
            return f"Reopen {change.host}"
        case ops.Repack():
            moves = text.count(len(change.moves), "worker")
            return (
                f"Move {moves} to start {change.topology}"
                if change.moves
                else f"Stop repacking for {change.topology}"
            )
        case ops.SetSettings():
            return f"Change the settings: {_values(change)}"


def _entitlement(change: ops.SetGuarantee | ops.RemoveGuarantee | ops.ReservationChange) -> str:
    match change:
        case ops.SetGuarantee():
            return f"Set {change.tenant}'s guarantee: {_values(change, 'tenant')}"
        case ops.RemoveGuarantee():
            return f"Remove {change.tenant}'s guarantee"
        case ops.AddReservation():
            size = figures({"cpu": change.cpu, "memory": change.memory})
            start = in_utc(change.starts) if change.starts else "now"
            return f"Reserve {size} for {change.tenant}, from {start} until {in_utc(change.ends)}"
        case ops.CancelReservation():
            return f"Cancel reservation {change.id}"


def _values(change: ops.Change, without: str = "") -> str:
    return ", ".join(_value(*field) for field in change.given(without=without).items()) or "as it is"


def _value(name: str, value: object) -> str:
    words = name.replace("_", " ")
    match value:
        case bool():
            return f"{words} {'on' if value else 'off'}"
        case int() | float() if name in ("cpu", "memory"):
            return amount(name, value)
        case dict() if name == "resources":
            return ", ".join(amount(*resource) for resource in value.items()) or "no other resources"
        case Limit():
            return f"{words} {text.limit(value)}"
        case int() | float():
            return f"{words} {value:,.12g}"
        case str() | None:
            return f"{words} {value or 'none'}"
    return f"new {words}"
