"""A cluster's rows as tuples: far cheaper than model instances to read and compare by the ten thousand."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec

from apps.engine import snapshot as formats
from apps.engine.holdings import Holdings


class SupervisorRow(NamedTuple):
    key: str
    host: str
    ports: list[int]
    cpu: float
    memory: float
    source_rack: str
    resources: dict[str, float]
    source_revocable: Any
    rack: str
    status: str
    revocable_cpu: float
    revocable_memory: float
    used_cpu: float
    used_memory: float
    best_effort_cpu: float
    best_effort_memory: float
    total_slots: int
    used_slots: int
    pool: str
    pool_tenant: str


class TopologyRow(NamedTuple):
    key: str
    spec: dict[str, Any]
    submitted_at: datetime
    name: str
    owner: str
    priority: int
    best_effort: bool
    state: str
    state_since: datetime
    executors: int
    placed_executors: int
    worker_count: int
    supervisor_count: int
    pool: str
    wanted_workers: int | None
    requested_cpu: float
    requested_memory: float
    used_cpu: float
    used_memory: float
    stored_classes: dict[str, Any]


class WorkerRow(NamedTuple):
    supervisor_id: int
    port: int
    topology_id: int
    executors: dict[str, int]
    reported_cpu: float | None
    reported_memory: float | None
    cpu: float
    memory: float


class TenantRow(NamedTuple):
    name: str
    guarantee_cpu: float
    guarantee_memory: float
    isolated_nodes: int
    empty_pool: bool
    held_nodes: int
    cpu_utilization: float | None
    memory_utilization: float | None
    average_utilization: float | None
    utilization_rank: float
    running: int
    pending: int
    requested_cpu: float
    requested_memory: float
    used_cpu: float
    used_memory: float
    stored_classes: dict[str, Any]
    parent: str
    lineage: str
    children: int
    stored_limit: Any
    limit_is_default: bool
    divided_cpu: float
    divided_memory: float
    below_requested_cpu: float
    below_requested_memory: float
    below_used_cpu: float
    below_used_memory: float
    below_running: int
    below_pending: int
    below_classes: dict[str, Any]


@dataclass(frozen=True)
class Layout:
    """The two large tables by primary key, and the same as facts. Most edits leave it as it was."""

    supervisors: dict[int, SupervisorRow]
    workers: dict[int, WorkerRow]
    supervisor_facts: tuple[formats.Supervisor, ...]
    worker_facts: tuple[formats.Worker, ...]
    holdings: Holdings | None = field(default=None, compare=False)  # known once this process has written

    @classmethod
    def of(
        cls,
        supervisors: dict[int, SupervisorRow],
        workers: dict[int, WorkerRow],
        topologies: dict[int, TopologyRow],
    ) -> "Layout":
        supervisor_facts = (
            formats.Supervisor(
                id=row.key,
                host=row.host,
                ports=row.ports,
                cpu=row.cpu,
                memory=row.memory,
                rack=row.source_rack,
                resources=row.resources,
                revocable=row.source_revocable,
            )
            for row in supervisors.values()
        )
        placed = (
            formats.Worker(
                topology=topologies[row.topology_id].key,
                supervisor=supervisors[row.supervisor_id].key,
                port=row.port,
                executors=row.executors,
                cpu=row.reported_cpu,
                memory=row.reported_memory,
            )
            for row in workers.values()
        )
        return cls(supervisors, workers, by_id(supervisor_facts), by_slot(placed))


@dataclass(frozen=True)
class Rows:
    """Each table by primary key. Shared between threads, so never changed."""

    layout: Layout
    topologies: dict[int, TopologyRow]
    tenants: dict[int, TenantRow]

    @cached_property
    def _topology_facts(self) -> list[tuple[formats.Topology, datetime]]:
        rows = sorted(self.topologies.values(), key=attrgetter("key"))
        return [(msgspec.convert(row.spec, formats.Topology), row.submitted_at) for row in rows]

    def topology_facts(self, now: datetime) -> list[formats.Topology]:
        now = whole_milliseconds(now)
        return [
            msgspec.structs.replace(topology, uptime=max(0.0, (now - submitted_at).total_seconds()))
            for topology, submitted_at in self._topology_facts
        ]


def by_id(supervisors: Iterable[formats.Supervisor]) -> tuple[formats.Supervisor, ...]:
    return tuple(sorted(supervisors, key=attrgetter("id")))


def by_slot(workers: Iterable[formats.Worker]) -> tuple[formats.Worker, ...]:
    return tuple(sorted(workers, key=attrgetter("supervisor", "port")))


def whole_milliseconds(moment: datetime) -> datetime:
    """Uptimes are rounded to a thousandth; from such moments, rounding never reorders two of them."""
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)
