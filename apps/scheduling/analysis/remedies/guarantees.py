"""Candidates that raise a guarantee. In a tree, the extra comes from siblings or from above."""

import math
from collections.abc import Iterator

from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.charges import total_of
from apps.engine.collecting import grouped
from apps.engine.snapshot import MAX_AMOUNT, rounded
from apps.engine.tree import Tree
from apps.engine.units import amount
from apps.engine.wording import some
from apps.scheduling.analysis.remedies.candidates import (
    NAMES_SHOWN,
    Candidate,
    Proposal,
    WaitingTopology,
    requests_of,
)

Figures = dict[str, float]  # by resource


class _Sizes:
    """The order goes by the resource that a tenant is shortest of, as a share of the cluster.

    So each size guarantees the running queue and this topology, plus or minus the same share of every
    resource. Figures are without reservations, and stop at the tenant's own limit.
    """

    def __init__(self, waiting: WaitingTopology) -> None:
        snapshot, topology = waiting.snapshot, waiting.topology
        self.owner, self.tree = topology.owner, Tree(waiting.standing_tenants)
        self.capacity = {name: total / 1000 for name, total in total_of(snapshot.supervisors).items()}
        self.in_effect = waiting.tenant.amounts
        ahead = [t for t in waiting.ahead if waiting.runs(t) and (topology.best_effort or not t.best_effort)]
        self.wants = requests_of([*ahead, topology])
        self.steps = {
            "cpu": 100 if self.capacity["cpu"] > 2000 else 10,
            "memory": 1024 if self.capacity["memory"] > 20480 else 128,
        }
        if snapshot.settings.priority_strategy == "generic":
            self.steps |= dict.fromkeys(sorted(self.capacity.keys() - self.steps.keys()), 1)
        self.half = max(1, *(math.ceil(self.capacity[name] / step) for name, step in self.steps.items()))
        self.count = 2 * self.half + 1
        # A guarantee lifts the default limit, which is more than a change of order.
        self.reorders = not Tree.of(snapshot).has_default_limit(self.owner)

    def raised(self, size: int) -> Figures:
        """Only the resources that this size raises."""
        standing, raised = self.tree.guarantee(self.owner), {}
        for name, step in self.steps.items():
            level = self.wants[name] + (size / self.half - 1) * self.capacity[name]
            value = min(math.ceil(round(level / step, 6)) * step, self.capacity[name], MAX_AMOUNT)
            raised[name] = rounded(value - self.in_effect.get(name, 0) + standing.get(name, 0))
        return self.above_guarantee(self.owner, raised)

    def above_guarantee(self, tenant: str, figures: Figures) -> Figures:
        has, limit = self.tree.guarantee(tenant), self.tree.limit(tenant)
        allowed = {name: min(value, limit.get(name, MAX_AMOUNT)) for name, value in figures.items()}
        return {name: value for name, value in allowed.items() if value > has.get(name, 0)}

    def change(self, tenant: str, figures: Figures) -> ops.Change:
        change = replace(
            ops.SetGuarantee(tenant), **{n: v for n, v in figures.items() if n in ("cpu", "memory")}
        )
        if others := {name: value for name, value in figures.items() if name not in ("cpu", "memory")}:
            change.resources = (
                self.tree.tenants[tenant].resources if tenant in self.tree.tenants else {}
            ) | others
        return change

    def promised_by(self, parent: str, child: str, raised: Figures) -> Figures:
        """To its children, once one of them is raised."""
        promised, had = self.tree.promised_to_children(parent), self.tree.guarantee(child)
        more = {name: value - had.get(name, 0) for name, value in raised.items()}
        return {name: rounded(promised.get(name, 0) + more.get(name, 0)) for name in self.steps}


def raise_guarantee(waiting: WaitingTopology) -> Iterator[Candidate]:
    """Each ancestor is raised too, as far as it takes to cover its children."""
    if waiting.slots_only:
        return
    sizes = _Sizes(waiting)

    def propose(size: int) -> Proposal:
        raised, child = {sizes.owner: sizes.raised(size)}, sizes.owner
        for parent in sizes.tree.ancestors(child):
            raised[parent] = sizes.above_guarantee(parent, sizes.promised_by(parent, child, raised[child]))
            child = parent
        raised = {tenant: figures for tenant, figures in raised.items() if figures}
        words = ", and ".join(
            f"{tenant}'s guarantee to {_words(figures)}" for tenant, figures in raised.items()
        )
        return f"Raise {words}", [sizes.change(tenant, figures) for tenant, figures in raised.items()]

    yield Candidate("guarantee", sizes.count, propose, reorders=sizes.reorders)


def take_from_siblings(waiting: WaitingTopology) -> Iterator[Candidate]:
    """Only what their subtrees do not ask for and have not divided. The parent's manager can apply it."""
    if waiting.slots_only or not waiting.tenant.parent:
        return
    sizes, parent = _Sizes(waiting), waiting.tenant.parent
    tree, has = sizes.tree, sizes.tree.guarantee(parent)
    idle = _idle_guarantees(waiting, sizes, parent)
    promised, own = tree.promised_to_children(parent), tree.guarantee(sizes.owner)
    undivided = {name: has.get(name, 0) - promised.get(name, 0) for name in sizes.steps}
    most = {name: own.get(name, 0) + undivided[name] + sum(idle[name].values()) for name in sizes.steps}

    def propose(size: int) -> Proposal:
        wanted = {name: rounded(min(value, most[name])) for name, value in sizes.raised(size).items()}
        raised = sizes.above_guarantee(sizes.owner, wanted)
        lowered: dict[str, Figures] = {}
        for name, value in raised.items():
            lacks = value - own.get(name, 0) - undivided[name]
            for sibling, spare in idle[name].items():
                if (taken := rounded(min(lacks, spare))) > 0:
                    lowered.setdefault(sibling, {})[name] = rounded(tree.guarantee(sibling)[name] - taken)
                    lacks -= taken
        if not lowered:  # `raise_guarantee` offers it
            return "", []
        summary = f"Raise {sizes.owner}'s guarantee to {_words(raised)}"
        summary += f", from what is unused by {some(list(lowered), NAMES_SHOWN)}"
        return summary, [sizes.change(*edit) for edit in ({sizes.owner: raised} | lowered).items()]

    inside = sizes.raised(sizes.half)
    if any(idle[name] and value - own.get(name, 0) > undivided[name] for name, value in inside.items()):
        yield Candidate("divide", sizes.count, propose, reorders=sizes.reorders)


def _idle_guarantees(waiting: WaitingTopology, sizes: _Sizes, parent: str) -> dict[str, dict[str, float]]:
    """By resource, then by sibling, the most first."""
    tree = sizes.tree
    owned = grouped((t for t in waiting.snapshot.topologies if not t.best_effort), lambda t: t.owner)
    idle: dict[str, dict[str, float]] = {name: {} for name in sizes.steps}
    for sibling in (name for name in tree.children(parent) if name != sizes.owner):
        asked = requests_of([t for name in tree.subtree(sibling) for t in owned.get(name, ())])
        has, divided = tree.guarantee(sibling), tree.promised_to_children(sibling)
        for name in sizes.steps:
            if (spare := has.get(name, 0) - max(asked[name], divided.get(name, 0))) > 0:
                idle[name][sibling] = spare
    return {name: dict(sorted(spare.items(), key=lambda item: -item[1])) for name, spare in idle.items()}


def _words(figures: Figures) -> str:
    return " and ".join(amount(name, value) for name, value in figures.items())
