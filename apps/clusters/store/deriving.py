"""The rows that a snapshot and its ledger come to."""

from datetime import datetime, timedelta
from typing import Any

import msgspec

from apps.clusters.models import Tenant
from apps.clusters.models.limits import stored_limit
from apps.clusters.store.rows import SupervisorRow, TenantRow, TopologyRow, WorkerRow, whole_milliseconds
from apps.engine import snapshot as formats
from apps.engine.accounting import USED_CLASSES, Amounts, Ledger, TenantUse

UNGUARANTEED_RANK = 1e18  # above any ratio of two amounts


def supervisor_rows(facts: formats.Snapshot, merged: formats.Snapshot, ledger: Ledger) -> list[SupervisorRow]:
    status = dict.fromkeys(merged.suspect, "suspect") | dict.fromkeys(merged.blacklist, "blacklisted")
    status |= dict.fromkeys(merged.draining, "draining")
    rows = []
    for fact, supervisor in zip(facts.supervisors, merged.supervisors, strict=True):
        use = ledger.holdings.supervisors[supervisor.id]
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
                rack=supervisor.rack,
                status=status.get(supervisor.host, "open"),
                revocable_cpu=supervisor.revocable.get("cpu", 0),
                revocable_memory=supervisor.revocable.get("memory", 0),
                used_cpu=use.cpu / 1000,
                used_memory=use.memory / 1000,
                best_effort_cpu=use.best_effort_cpu / 1000,
                best_effort_memory=use.best_effort_memory / 1000,
                total_slots=len(supervisor.ports),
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
            supervisor_id=supervisors[w.supervisor],
            port=w.port,
            topology_id=topologies[w.topology],
            executors=w.executors,
            reported_cpu=w.cpu,
            reported_memory=w.memory,
            cpu=cpu / 1000,
            memory=memory / 1000,
        )
        for w, (cpu, memory) in zip(facts.workers, ledger.holdings.charges, strict=True)
    ]


def tenant_rows(ledger: Ledger) -> list[TenantRow]:
    tree = ledger.tree
    below: dict[str, list[TenantUse]] = {}
    for owner in {use.topology.owner for use in ledger.topologies.values()}:
        for ancestor in tree.ancestors(owner):
            below.setdefault(ancestor, []).append(ledger.tenants[owner])
    return [
        TenantRow(
            name=use.name,
            guarantee_cpu=use.guarantee.cpu,
            guarantee_memory=use.guarantee.memory,
            isolated_nodes=use.isolated_nodes,
            empty_pool=use.empty_pool,
            held_nodes=use.held_nodes,
            cpu_utilization=(utilization := use.utilization).cpu,
            memory_utilization=utilization.memory,
            average_utilization=utilization.average,
            utilization_rank=_utilization_rank(use),
            running=use.running,
            pending=use.pending,
            requested_cpu=use.requested.cpu,
            requested_memory=use.requested.memory,
            used_cpu=use.used.cpu,
            used_memory=use.used.memory,
            stored_classes=msgspec.to_builtins(use.classes),
            parent=tree.parent(use.name) or "",
            lineage="".join(name + Tenant.AFTER_ANCESTOR for name in reversed(tree.ancestors(use.name))),
            children=len(tree.children(use.name)),
            stored_limit=stored_limit(formats.Limit.of(caps)) if (caps := tree.limit(use.name)) else None,
            limit_is_default=tree.has_default_limit(use.name),
            divided_cpu=use.divided.cpu,
            divided_memory=use.divided.memory,
            **(_sums(below[use.name]) if use.name in below else _NOTHING_BELOW),
        )
        for use in ledger.tenants.values()
    ]


def _sums(uses: list[TenantUse]) -> dict[str, Any]:
    requested, used = Amounts.total(use.requested for use in uses), Amounts.total(use.used for use in uses)
    classes = {name: Amounts.total(use.classes[name] for use in uses) for name in USED_CLASSES}
    return {
        "below_requested_cpu": requested.cpu,
        "below_requested_memory": requested.memory,
        "below_used_cpu": used.cpu,
        "below_used_memory": used.memory,
        "below_running": sum(use.running for use in uses),
        "below_pending": sum(use.pending for use in uses),
        "below_classes": msgspec.to_builtins({n: part for n, part in classes.items() if part != Amounts()}),
    }


_NOTHING_BELOW = _sums([])


def _utilization_rank(use: TenantUse) -> float:
    if (average := use.utilization.average) is not None:
        return average
    return -1 if use.used == Amounts() else UNGUARANTEED_RANK * (1 + use.used.cpu)
