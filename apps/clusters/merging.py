"""Merges facts with policy into the snapshot that is planned and shown."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal

from msgspec.structs import replace

from apps.clusters.modes import TRAITS, Traits
from apps.engine.snapshot import Settings, Snapshot, Supervisor, Tenant, Topology, milli

Rules = list[tuple[str, str]]  # pattern and target
RESOURCES: tuple[Literal["cpu", "memory"], ...] = ("cpu", "memory")


@dataclass(frozen=True)
class Policy:
    mode: str
    settings: Settings
    guarantees: list[Tenant]
    closed: dict[str, str]  # host: blacklist or drain
    overrides: dict[str, dict[str, Any]]  # topology name: the fields that we set
    racks: Rules
    tenants: Rules
    loans: dict[str, tuple[float, float]]  # host: CPU and memory

    @property
    def traits(self) -> Traits:
        return TRAITS[self.mode]


def merge(facts: Snapshot, policy: Policy) -> Snapshot:
    """Supervisors, topologies and workers keep their positions."""
    merged = replace(
        facts,
        settings=replace(policy.settings, min_worker_cpu=facts.settings.min_worker_cpu),
        supervisors=_lend(_rack(facts.supervisors, policy.racks), policy.loans),
        topologies=[_steer(topology, policy) for topology in facts.topologies],
    )
    if policy.traits.storm_schedules:
        # Ours are not in effect, but Storm has none for a tenant that exists only in our mappings.
        mapped = {target for _, target in policy.tenants} - {tenant.name for tenant in facts.tenants}
        return replace(merged, tenants=facts.tenants + [g for g in policy.guarantees if g.name in mapped])
    return replace(
        merged,
        tenants=policy.guarantees,
        blacklist=[host for host, kind in policy.closed.items() if kind == "blacklist"],
        draining=[host for host, kind in policy.closed.items() if kind == "drain"],
    )


def first_match(rules: Rules, name: str) -> str | None:
    return next((target for pattern, target in rules if fnmatchcase(name, pattern)), None)


def _rack(supervisors: list[Supervisor], rules: Rules) -> list[Supervisor]:
    if not rules:
        return supervisors
    return [replace(s, rack=first_match(rules, s.host) or s.rack) for s in supervisors]


def _steer(topology: Topology, policy: Policy) -> Topology:
    fields = policy.overrides.get(topology.name, {}) if policy.traits.nimbus_applies else {}
    if owner := first_match(policy.tenants, topology.name):
        fields = fields | {"owner": owner}
    return replace(topology, **fields) if fields else topology


def _lend(supervisors: list[Supervisor], loans: dict[str, tuple[float, float]]) -> list[Supervisor]:
    """A host's loan is shared evenly between its supervisors, in place of what they state themselves."""
    sharers: dict[str, list[Supervisor]] = {}
    for supervisor in sorted((s for s in supervisors if s.host in loans), key=lambda s: s.id):
        sharers.setdefault(supervisor.host, []).append(supervisor)
    lent = {}
    for host, group in sharers.items():
        for index, supervisor in enumerate(group):
            shares = ((milli(amount) + index) // len(group) / 1000 for amount in loans[host])
            revocable = {name: share for name, share in zip(RESOURCES, shares, strict=True) if share}
            lent[supervisor.id] = replace(supervisor, revocable=revocable)
    return [lent.get(s.id, s) for s in supervisors] if lent else supervisors
