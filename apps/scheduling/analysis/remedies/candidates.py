"""A waiting topology, and the form of a change that might start it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.charges import full_request
from apps.engine.plans import Obstacle, Plan
from apps.engine.snapshot import Component, Snapshot, Supervisor, Tenant, Topology
from apps.scheduling.analysis.forecast import Forecaster
from apps.scheduling.sizing.advice import Resizing

Kind = Literal[
    "lift_hold",
    "open_hosts",
    "repack",
    "priority",
    "guarantee",
    "divide",
    "limit",
    "max_heap",
    "best_effort",
    "isolated_nodes",
    "right_size",
    "shrink",
    "stop",
    "add_supervisors",
]
Proposal = tuple[str, list[ops.Change]]  # a summary, and the changes

ALTERNATIVES = 3  # topologies to try stopping, and shapes of supervisor to try adding
NAMES_SHOWN = 3


@dataclass(frozen=True)
class Candidate:
    """A possible remedy, in sizes numbered from 0. If one size works, larger ones are expected to."""

    kind: Kind
    sizes: int
    propose: Callable[[int], Proposal]
    guess: int | None = None  # a size near the smallest that works
    reorders: bool = False  # it changes nothing but the order
    stops_none: bool = False  # it works only if no other topology loses its room


@dataclass(frozen=True)
class WaitingTopology:
    forecaster: Forecaster
    snapshot: Snapshot
    baseline: Plan
    topology: Topology
    standing_tenants: list[Tenant]  # without reservations, which no remedy may make permanent
    resizings: Sequence[Resizing] = ()  # what measurements advise for its tenant's running topologies

    def after(self, changes: list[ops.Change]) -> "WaitingTopology":
        """As it would wait with these changes to the cluster's policy. It costs a plan."""
        trial = self.forecaster.trial(changes)
        snapshot, tenants = trial.state.planner_input, trial.state.standing_tenants
        return WaitingTopology(self.forecaster, snapshot, trial.approved_plan, self.topology, tenants)

    def standing(self, name: str) -> Tenant:
        return next((tenant for tenant in self.standing_tenants if tenant.name == name), Tenant(name))

    @property
    def obstacle(self) -> Obstacle:
        return self.baseline.topologies[self.topology.id].obstacle or Obstacle()

    @property
    def slots_only(self) -> bool:
        return self.snapshot.scheduler == "multitenant"

    @property
    def tenant(self) -> Tenant:
        owner = self.topology.owner
        return next((tenant for tenant in self.snapshot.tenants if tenant.name == owner), Tenant(owner))

    @property
    def same_tenant(self) -> list[Topology]:
        owner, own = self.topology.owner, self.topology.id
        return [t for t in self.snapshot.topologies if t.owner == owner and t.id != own]

    @property
    def ahead(self) -> list[Topology]:
        """The tenant's topologies that come before this one in its queue."""
        return [t for t in self.same_tenant if t.queue_key < self.topology.queue_key]

    @property
    def scarce(self) -> str:
        """The resource that it lacks, or that ruled out the most supervisors."""
        if self.slots_only:
            return "slots"
        causes = (c.cause for c in self.obstacle.causes if c.most_free is not None or c.cause == "slots")
        return next(iter(self.obstacle.shortfall), None) or next(causes, "cpu")

    def runs(self, topology: Topology) -> bool:
        return self.baseline.topologies[topology.id].state == "running"

    def edit(self, summary: str, **fields: object) -> Proposal:
        return summary, [replace(ops.EditTopology(self.topology.id), **fields)]


def one_size(kind: Kind, proposal: Proposal) -> Candidate:
    return Candidate(kind, 1, lambda _: proposal)


def capacity_of(supervisor: Supervisor, resource: str) -> float:
    own = {"cpu": supervisor.cpu, "memory": supervisor.memory, "slots": len(supervisor.ports)}
    return (own | supervisor.resources).get(resource, 0)


def need_of(component: Component, resource: str) -> float:
    own = {"cpu": component.cpu, "memory": component.on_heap + component.off_heap, "slots": 1}
    return (own | component.resources).get(resource, 0)


def requests_of(topologies: list[Topology]) -> defaultdict[str, float]:
    sums: defaultdict[str, float] = defaultdict(float)
    for topology in topologies:
        for name, amount in full_request(topology).items():
            sums[name] += amount / 1000
        sums["slots"] += min(topology.workers, topology.executors)
    return sums
