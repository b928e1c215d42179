"""What a step holds, and how it follows from a cluster's rows.

Amounts are in thousandths. Steps store these tuples by position, so a new field must go last.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from apps.clusters.store.rows import TenantRow, TopologyRow
from apps.engine.accounting import USED_CLASSES, Amounts, Totals
from apps.engine.guarantees import Guarantees
from apps.engine.shares import own_shares
from apps.engine.snapshot import Tenant, milli
from apps.engine.tree import Tree


class Levels(NamedTuple):
    """A topology's series fills the first group, a tenant's three, and the cluster's all but the third."""

    present: int = 0
    guaranteed_cpu: int = 0
    guaranteed_memory: int = 0
    borrowed_cpu: int = 0
    borrowed_memory: int = 0
    isolated_cpu: int = 0
    isolated_memory: int = 0
    revocable_cpu: int = 0
    revocable_memory: int = 0
    held_nodes: int = 0

    guarantee_cpu: int = 0  # a parent's is what it has not divided among its children
    guarantee_memory: int = 0
    guarantee_nodes: int = 0
    requested_cpu: int = 0
    requested_memory: int = 0
    running: int = 0
    pending: int = 0

    due_cpu: int = 0  # min(requested, guarantee), of the requests that count
    due_memory: int = 0
    short_of_cpu: int = 0  # these four are 0 or 1
    short_of_memory: int = 0
    short: int = 0
    borrowing: int = 0
    waiting: int = 0  # pending topologies that could run
    waits: int = 0  # these three are counts: always 0 as levels, and added straight to the totals
    evictions: int = 0
    revocations: int = 0

    capacity_cpu: int = 0
    capacity_memory: int = 0
    lent_cpu: int = 0
    lent_memory: int = 0

    def used(self, name: str) -> tuple[int, int]:
        """CPU and memory in one class."""
        index = 1 + 2 * USED_CLASSES.index(name)
        return self[index], self[index + 1]

    @property
    def used_cpu(self) -> int:
        return self.guaranteed_cpu + self.borrowed_cpu + self.isolated_cpu + self.revocable_cpu

    @property
    def used_memory(self) -> int:
        return self.guaranteed_memory + self.borrowed_memory + self.isolated_memory + self.revocable_memory


def summed(parts: Iterable[Sequence[int]]) -> Levels:
    return Levels(*map(sum, zip(*parts, strict=True)))


def topology_levels(rows: Iterable[TopologyRow]) -> Levels:
    """Of one tenant's topologies that share a name."""
    total = summed(_use(row, row.supervisor_count if row.pool == "isolated" else 0) for row in rows)
    return total._replace(present=1)


def tree_of(tenants: Iterable[TenantRow]) -> Tree:
    return Tree(Tenant(t.name, t.guarantee_cpu, t.guarantee_memory, parent=t.parent or None) for t in tenants)


def tenant_levels(
    tenants: Collection[TenantRow],
    tree: Tree,
    owned: Mapping[str, list[TopologyRow]],
    never_fit: Collection[str],
    limited: Collection[str],
) -> dict[str, Levels]:
    """Of those in `owned`. `never_fit` and `limited` are the ids of topologies that wait for those causes."""
    could_run = {
        name: [row for row in own if row.state == "running" or could_start(row, never_fit)]
        for name, own in owned.items()
    }
    # A guarantee promises nothing to best-effort work, or to what a limit holds back.
    owed = {
        name: [row for row in own if not row.best_effort and row.key not in limited]
        for name, own in could_run.items()
    }
    claims = {}
    for name, ordinary in owed.items():
        claims[name] = (
            sum(milli(row.requested_cpu) for row in ordinary),
            sum(milli(row.requested_memory) for row in ordinary),
        )
    guarantees = Guarantees(own_shares(tree, claims))
    for name, (cpu, memory) in claims.items():
        guarantees.count(name, {"cpu": cpu, "memory": memory})
    return {
        t.name: _delivery(t, could_run[t.name], owed[t.name], guarantees) for t in tenants if t.name in owned
    }


def _delivery(
    tenant: TenantRow, could_run: list[TopologyRow], owed: list[TopologyRow], guarantees: Guarantees
) -> Levels:
    levels = _demand(tenant)
    due_cpu, due_memory = guarantees.within(tenant.name, "cpu"), guarantees.within(tenant.name, "memory")
    waiting = [row for row in could_run if row.state == "pending"]
    if not any(row.state == "pending" for row in owed):
        short_of_cpu = short_of_memory = False
    elif tenant.isolated_nodes or tenant.empty_pool:
        short_of_cpu = short_of_memory = tenant.held_nodes < tenant.isolated_nodes
    else:
        short_of_cpu = levels.used_cpu - levels.revocable_cpu < due_cpu
        short_of_memory = levels.used_memory - levels.revocable_memory < due_memory
    return levels._replace(
        due_cpu=due_cpu,
        due_memory=due_memory,
        short_of_cpu=int(short_of_cpu),
        short_of_memory=int(short_of_memory),
        short=int(short_of_cpu or short_of_memory),
        borrowing=int(any(levels.used("borrowed"))),
        waiting=len(waiting),
    )


def could_start(row: TopologyRow, never_fit: Collection[str]) -> bool:
    return row.state == "pending" and row.key not in never_fit


def cluster_levels(tenants: Iterable[TenantRow], totals: Totals) -> Levels:
    return summed(map(_demand, tenants))._replace(
        present=1,
        capacity_cpu=milli(totals.capacity.cpu),
        capacity_memory=milli(totals.capacity.memory),
        lent_cpu=milli(totals.revocable.cpu),
        lent_memory=milli(totals.revocable.memory),
    )


def _use(row: TenantRow | TopologyRow, supervisors: int, *more: int) -> Levels:
    classes = (row.stored_classes.get(name, {}) for name in USED_CLASSES)
    amounts = [milli(part.get(resource, 0)) for part in classes for resource in ("cpu", "memory")]
    return Levels(*(1, *amounts, supervisors, *more))


def _demand(row: TenantRow) -> Levels:
    own = Amounts(row.guarantee_cpu, row.guarantee_memory).less(Amounts(row.divided_cpu, row.divided_memory))
    guarantee = milli(own.cpu), milli(own.memory), row.isolated_nodes
    requested = milli(row.requested_cpu), milli(row.requested_memory)
    return _use(row, row.held_nodes, *guarantee, *requested, row.running, row.pending)
