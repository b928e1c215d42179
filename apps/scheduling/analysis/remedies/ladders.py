"""A waiting topology, and the form of a guess at what would start it."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.charges import requested
from apps.engine.plans import Obstacle, Plan
from apps.engine.snapshot import Component, Snapshot, Supervisor, Tenant, Topology

Kind = Literal[
    "lift_hold",
    "open_hosts",
    "priority",
    "guarantee",
    "max_heap",
    "best_effort",
    "shrink",
    "stop",
    "add_supervisors",
]
Proposal = tuple[str, list[ops.Change]]  # a summary, and the changes

ALTERNATIVES = 3  # topologies to try stopping, and shapes of supervisor to try adding
NAMES_SHOWN = 3


@dataclass(frozen=True)
class Ladder:
    """One idea in growing sizes. If a rung works, those above it are expected to."""

    kind: Kind
    rungs: int
    propose: Callable[[int], Proposal]
    guess: int | None = None  # a rung near the lowest that works
    reorders: bool = False  # it changes nothing but the order


@dataclass(frozen=True)
class Case:
    snapshot: Snapshot
    baseline: Plan
    topology: Topology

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
    def siblings(self) -> list[Topology]:
        owner, own = self.topology.owner, self.topology.id
        return [t for t in self.snapshot.topologies if t.owner == owner and t.id != own]

    @property
    def ahead(self) -> list[Topology]:
        """The tenant's topologies that come before this one in its queue."""
        return [t for t in self.siblings if t.queue_key < self.topology.queue_key]

    @property
    def scarce(self) -> str:
        """The resource that it lacks, or that ruled out the most supervisors."""
        if self.slots_only:
            return "slots"
        causes = (c.cause for c in self.obstacle.causes if c.most_free is not None or c.cause == "slots")
        return next(iter(self.obstacle.shortfall), None) or next(causes, "cpu")

    def edit(self, summary: str, **fields: object) -> Proposal:
        return summary, [replace(ops.EditTopology(self.topology.id), **fields)]


def once(kind: Kind, proposal: Proposal) -> Ladder:
    return Ladder(kind, 1, lambda _: proposal)


def capacity_of(node: Supervisor, resource: str) -> float:
    return ({"cpu": node.cpu, "memory": node.memory, "slots": len(node.ports)} | node.resources).get(
        resource, 0
    )


def need_of(component: Component, resource: str) -> float:
    own = {"cpu": component.cpu, "memory": component.on_heap + component.off_heap, "slots": 1}
    return (own | component.resources).get(resource, 0)


def requests_of(topologies: list[Topology]) -> defaultdict[str, float]:
    sums: defaultdict[str, float] = defaultdict(float)
    for topology in topologies:
        cpu, memory = requested(topology)
        sums["cpu"] += cpu / 1000
        sums["memory"] += memory / 1000
        sums["slots"] += min(topology.workers, topology.executors)
        for component in topology.components:
            for name, value in component.resources.items():
                sums[name] += value * component.executors
    return sums
