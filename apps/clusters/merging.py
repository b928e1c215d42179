"""Merges facts with policy into the snapshot that is planned and shown."""

from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

from msgspec.structs import replace

from apps.clusters.modes import TRAITS, Traits
from apps.engine.reservations import Booking, with_reservations
from apps.engine.snapshot import (
    Maintenance,
    Repack,
    Settings,
    Snapshot,
    Supervisor,
    Tenant,
    Topology,
    Traffic,
    Worker,
    milli,
)
from apps.engine.tree import Tree

Rules = list[tuple[str, str]]  # pattern and target
RESOURCES: tuple[Literal["cpu", "memory"], ...] = ("cpu", "memory")


@dataclass(frozen=True)
class Policy:
    mode: str
    settings: Settings
    guarantees: list[Tenant]  # as they are edited, without reservations
    closed: dict[str, str]  # host: blacklist or drain
    overrides: dict[str, dict[str, Any]]  # topology name: the fields that we set
    racks: Rules
    tenants: Rules
    loans: dict[str, tuple[float, float]]  # host: CPU and memory
    freed: frozenset[tuple[str, str, int]] = (
        frozenset()
    )  # topology, supervisor, port: Nimbus is to stop these
    published: bool = False  # whether we write the file from which Storm reads its guarantees
    traffic: dict[str, Traffic] = field(default_factory=dict)  # by topology name
    reservations: list[Booking] = field(default_factory=list)
    once_reserved: frozenset[str] = frozenset()  # while we publish: tenants that have had a reservation
    maintenances: list[Maintenance] = field(default_factory=list)  # those under way
    trusted: list[str] = field(default_factory=list)  # hosts that Storm may suspect only for our reboot
    restarting: frozenset[tuple[str, str, int]] = frozenset()  # topology, supervisor, port
    repacks: list[Repack] = field(default_factory=list)  # those that operators have asked for

    @property
    def in_effect(self) -> list[Tenant]:
        """The guarantees, with the active reservations added."""
        return with_reservations(self.guarantees, self.reservations)

    def storms_own(self, reported: list[Tenant]) -> list[Tenant]:
        """Storm's guarantees, without the reservations that we have published to it.

        Storm reads its file minutes late, so it may still report one that has ended.
        """
        if not (self.published and self.once_reserved):
            return reported
        ours = {tenant.name: tenant for tenant in self.guarantees}
        raised = self.once_reserved | {t.name for t in self.in_effect if t != ours.get(t.name)}
        return [
            as_in_storm(ours[t.name]) if t.name in raised else t
            for t in reported
            if t.name in ours or t.name not in raised
        ]

    @property
    def closures(self) -> dict[str, str]:
        """`closed`, with the hosts that a maintenance has taken out."""
        return self.closed | {host: "drain" for job in self.maintenances for host in job.draining}

    @property
    def watches_restarts(self) -> bool:
        """Whether anything waits for a moved worker to work. In a sandbox it does once it is placed."""
        share = self.settings.max_restarting
        limited = isinstance(share, int | float) and share < 1
        return self.traits.nimbus_applies and (limited or bool(self.maintenances))

    @property
    def traits(self) -> Traits:
        return TRAITS[self.mode]

    def frees(self, worker: Worker) -> bool:
        return (worker.topology, worker.supervisor, worker.port) in self.freed


def merge(facts: Snapshot, policy: Policy) -> Snapshot:
    """Supervisors, topologies and workers keep their positions.

    The `blacklist` of the facts has the hosts whose supervisor Nimbus has lost, which stay closed.
    """
    topologies = _with_traffic(with_overrides(facts.topologies, policy), policy.traffic)
    merged = replace(
        facts,
        settings=replace(policy.settings, min_worker_cpu=facts.settings.min_worker_cpu),
        supervisors=_lend(_rack(facts.supervisors, policy.racks), policy.loans),
        topologies=_with_tenants(topologies, policy.tenants),
    )
    if policy.traits.storm_schedules:
        # Ours are not in effect, but Storm has none for a tenant that exists only in our mappings.
        mapped = {target for _, target in policy.tenants} - {tenant.name for tenant in facts.tenants}
        return replace(
            merged,
            tenants=facts.tenants + [as_in_storm(g) for g in policy.in_effect if g.name in mapped],
            settings=replace(merged.settings, default_limit=None),
        )
    closed = (dict.fromkeys(facts.blacklist, "blacklist") | policy.closures).items()
    trusted = set(policy.trusted).difference(facts.blacklist)
    return replace(
        merged,
        tenants=policy.in_effect,
        blacklist=[host for host, kind in closed if kind == "blacklist"],
        draining=[host for host, kind in closed if kind == "drain"],
        suspect=[host for host in facts.suspect if host not in trusted],
        maintenances=policy.maintenances,
        repacks=policy.repacks,
        workers=_with_marks(facts.workers, policy.restarting),
    )


def as_in_storm(tenant: Tenant) -> Tenant:
    """Storm knows no tree and no limits."""
    return replace(tenant, parent=None, limit=None)


def with_our_tree(merged: Snapshot, policy: Policy) -> Snapshot:
    """For accounting. While Storm schedules, our tree only groups its guarantees: a parent has the sum."""
    if not policy.traits.storm_schedules or (tree := Tree(policy.guarantees)).is_flat:
        return merged
    tenants = {tenant.name: tenant for tenant in merged.tenants}
    cpu = tree.rolled_up({tenant.name: tenant.cpu for tenant in merged.tenants})
    memory = tree.rolled_up({tenant.name: tenant.memory for tenant in merged.tenants})
    for name in (name for name in tree.tenants if tree.parent(name) or tree.children(name)):
        own = tenants.get(name) or Tenant(name)
        tenants[name] = replace(
            own, cpu=cpu.get(name, 0), memory=memory.get(name, 0), parent=tree.parent(name)
        )
    return replace(merged, tenants=list(tenants.values()))


def first_match(rules: Rules, name: str) -> str | None:
    return next((target for pattern, target in rules if fnmatchcase(name, pattern)), None)


def _rack(supervisors: list[Supervisor], rules: Rules) -> list[Supervisor]:
    if not rules:
        return supervisors
    return [replace(s, rack=first_match(rules, s.host) or s.rack) for s in supervisors]


def with_overrides(topologies: list[Topology], policy: Policy) -> list[Topology]:
    overrides = policy.overrides if policy.traits.nimbus_applies else {}
    return [replace(t, **overrides[t.name]) if t.name in overrides else t for t in topologies]


def _with_marks(workers: list[Worker], restarting: frozenset[tuple[str, str, int]]) -> list[Worker]:
    if not restarting:
        return workers
    return [
        replace(w, restarting=True) if (w.topology, w.supervisor, w.port) in restarting else w
        for w in workers
    ]


def _with_traffic(topologies: list[Topology], traffic: dict[str, Traffic]) -> list[Topology]:
    return [replace(t, traffic=traffic[t.name]) if t.name in traffic else t for t in topologies]


def _with_tenants(topologies: list[Topology], rules: Rules) -> list[Topology]:
    return [replace(t, owner=owner) if (owner := first_match(rules, t.name)) else t for t in topologies]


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
