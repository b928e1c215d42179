"""A cluster's rows as tuples: far cheaper than model instances to read and compare by the ten thousand."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from apps.engine import snapshot as formats
from apps.engine.accounting import Amounts, Ledger, TenantUse

UNGUARANTEED_RANK = 1e18  # above any ratio of two amounts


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


@dataclass(frozen=True)
class Rows:
    """Each table by primary key. Shared between threads, so never changed."""

    supervisors: dict[int, SupervisorRow]
    topologies: dict[int, TopologyRow]
    workers: dict[int, WorkerRow]
    tenants: dict[int, TenantRow]

    @cached_property
    def supervisor_facts(self) -> list[formats.Supervisor]:
        return [formats.Supervisor(*row[:8]) for row in sorted(self.supervisors.values())]

    @cached_property
    def worker_facts(self) -> list[formats.Worker]:
        workers = [
            formats.Worker(
                self.topologies[topology].key, self.supervisors[node].key, port, counts, cpu, memory
            )
            for node, port, topology, counts, cpu, memory, _, _ in self.workers.values()
        ]
        return sorted(workers, key=lambda worker: (worker.supervisor, worker.port))

    @cached_property
    def _topology_facts(self) -> list[tuple[formats.Topology, datetime]]:
        rows = sorted(self.topologies.values())
        return [(msgspec.convert(row.spec, formats.Topology), row.submitted_at) for row in rows]

    def topology_facts(self, now: datetime) -> list[formats.Topology]:
        now = whole_milliseconds(now)
        return [
            msgspec.structs.replace(topology, uptime=max(0.0, (now - submitted_at).total_seconds()))
            for topology, submitted_at in self._topology_facts
        ]


def whole_milliseconds(moment: datetime) -> datetime:
    """Uptimes are rounded to a thousandth; from such moments, rounding never reorders two of them."""
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000)


def supervisor_rows(facts: formats.Snapshot, merged: formats.Snapshot, ledger: Ledger) -> list[SupervisorRow]:
    status = dict.fromkeys(merged.suspect, "suspect") | dict.fromkeys(merged.blacklist, "blacklisted")
    status |= dict.fromkeys(merged.draining, "draining")
    rows = []
    for fact, node in zip(facts.supervisors, merged.supervisors, strict=True):
        use = ledger.supervisors[node.id]
        rows.append(
            SupervisorRow(
                key=fact.id,
                host=fact.host,
                ports=fact.ports,
                cpu=fact.cpu,
                memory=fact.memory,
                source_rack=fact.rack,
                resources=fact.resources,
                source_revocable=fact.revocable,
                rack=node.rack,
                status=status.get(node.host, "open"),
                revocable_cpu=node.revocable.get("cpu", 0),
                revocable_memory=node.revocable.get("memory", 0),
                used_cpu=use.used.cpu,
                used_memory=use.used.memory,
                best_effort_cpu=use.best_effort.cpu,
                best_effort_memory=use.best_effort.memory,
                total_slots=len(node.ports),
                used_slots=use.workers,
                pool=use.pool,
                pool_tenant=use.pool_tenant,
            )
        )
    return rows


def topology_rows(
    facts: formats.Snapshot, ledger: Ledger, known: dict[str, TopologyRow], now: datetime
) -> list[TopologyRow]:
    """A `known` topology keeps its time of submission, so that a growing uptime is no change."""
    rows = []
    for fact in facts.topologies:
        use, old = ledger.topologies[fact.id], known.get(fact.id)
        rows.append(
            TopologyRow(
                key=fact.id,
                spec=spec_of(fact),
                submitted_at=old.submitted_at if old else whole_milliseconds(now) - timedelta(0, fact.uptime),
                name=fact.name,
                owner=use.topology.owner,
                priority=use.topology.priority,
                best_effort=use.topology.best_effort,
                state=use.state,
                state_since=old.state_since if old and old.state == use.state else now,
                executors=fact.executors,
                placed_executors=use.placed,
                worker_count=use.workers,
                supervisor_count=use.supervisors,
                pool=use.pool,
                wanted_workers=use.wanted_workers,
                requested_cpu=use.requested.cpu,
                requested_memory=use.requested.memory,
                used_cpu=use.used.cpu,
                used_memory=use.used.memory,
                stored_classes=msgspec.to_builtins(use.classes),
            )
        )
    return rows


def spec_of(topology: formats.Topology) -> dict[str, Any]:
    spec: dict[str, Any] = msgspec.to_builtins(topology)
    spec.pop("uptime", None)
    return spec


def worker_rows(
    facts: formats.Snapshot, ledger: Ledger, supervisors: dict[str, int], topologies: dict[str, int]
) -> list[WorkerRow]:
    return [
        WorkerRow(
            supervisors[w.supervisor],
            w.port,
            topologies[w.topology],
            w.executors,
            w.cpu,
            w.memory,
            cpu / 1000,
            memory / 1000,
        )
        for w, (cpu, memory) in zip(facts.workers, ledger.charges, strict=True)
    ]


def tenant_rows(ledger: Ledger) -> list[TenantRow]:
    return [
        TenantRow(
            name=use.name,
            guarantee_cpu=use.guarantee.cpu,
            guarantee_memory=use.guarantee.memory,
            isolated_nodes=use.isolated_nodes,
            held_nodes=use.held_nodes,
            cpu_utilization=use.utilization.cpu,
            memory_utilization=use.utilization.memory,
            average_utilization=use.utilization.average,
            utilization_rank=_utilization_rank(use),
            running=use.running,
            pending=use.pending,
            requested_cpu=use.requested.cpu,
            requested_memory=use.requested.memory,
            used_cpu=use.used.cpu,
            used_memory=use.used.memory,
            stored_classes=msgspec.to_builtins(use.classes),
        )
        for use in ledger.tenants.values()
    ]


def _utilization_rank(use: TenantUse) -> float:
    if (average := use.utilization.average) is not None:
        return average
    return -1 if use.used == Amounts() else UNGUARANTEED_RANK * (1 + use.used.cpu)
