"""Guarantees, parents and limits, and who is inside which, in plain Python."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from benchmarks.checker.layout import ROUNDING, Json, Layout, demand


def amounts(holder: Json) -> dict[str, float]:
    """Those that a guarantee or a limit states."""
    stated = {"cpu": holder.get("cpu"), "memory": holder.get("memory"), **holder.get("resources", {})}
    return {resource: amount for resource, amount in stated.items() if amount is not None}


def request(topology: Json, executors: Counter[str] | None = None) -> Counter[str]:
    """Of all its executors, or of these. Each shared region counts once."""
    total: Counter[str] = Counter()
    for component in topology["components"]:
        count = component["executors"] if executors is None else executors[component["id"]]
        total.update({resource: amount * count for resource, amount in demand(component).items()})
    regions = {name for component in topology["components"] for name in component.get("shared_memory", [])}
    total.update(memory=sum(sum(topology["shared_memory"][name].values()) for name in regions))
    return total


def queue_key(topology: Json) -> tuple[bool, int, float, str]:
    importance = topology.get("priority", 29), -topology.get("uptime", 0), topology["id"]
    return bool(topology.get("best_effort")), *importance


class Tenants:
    def __init__(self, snapshot: Json) -> None:
        self.settings = snapshot.get("settings", {})
        self.specs = {tenant["name"]: tenant for tenant in snapshot.get("tenants", [])}
        self.topologies = {topology["id"]: topology for topology in snapshot.get("topologies", [])}
        self.requests = {name: request(topology) for name, topology in self.topologies.items()}
        self.children = defaultdict(list)
        for name, tenant in self.specs.items():
            self.children[tenant.get("parent")].append(name)
        self.lines = {name: self._line(topology["owner"]) for name, topology in self.topologies.items()}

    def _line(self, tenant: str) -> list[str]:
        """It and its ancestors, from the bottom up."""
        parent = self.specs.get(tenant, {}).get("parent")
        return [tenant, *(self._line(parent) if parent else [])]

    def guarantee(self, tenant: str) -> dict[str, float]:
        return amounts(self.specs.get(tenant, {}))

    def undivided(self, tenant: str) -> dict[str, float]:
        """What its children leave of its guarantee, for its own topologies."""
        children = [self.guarantee(child) for child in self.children[tenant]]
        return {r: max(0, n - sum(c.get(r, 0) for c in children)) for r, n in self.guarantee(tenant).items()}

    def covers(self, guarantee: dict[str, float], topologies: Iterable[str]) -> bool:
        total: Counter[str] = Counter()
        for name in topologies:
            total.update(self.requests[name])
        resources = total if self.settings.get("priority_strategy") == "generic" else ("cpu", "memory")
        return all(total[resource] <= guarantee.get(resource, 0) + ROUNDING for resource in resources)

    def limit(self, tenant: str) -> dict[str, float]:
        limit = self.specs.get(tenant, {}).get("limit")
        if limit is None and not self.children[tenant]:
            limit = self.settings.get("default_limit")
        return {r: max(most, self.guarantee(tenant).get(r, 0)) for r, most in amounts(limit or {}).items()}

    def passed_limit(
        self,
        name: str,
        layout: Layout,
        beside: Iterable[str],
        *,
        whole: bool = True,
        kept: Collection[str] = (),
    ) -> str | None:
        """A tenant whose limit this topology passes, whole or as it is, beside what the others hold.

        Those whose room is `kept` count whole.
        """
        limits = {tenant: limit for tenant in self.lines[name] if (limit := self.limit(tenant))}
        others = (
            [o for o in beside if o != name and o not in kept and layout.by_topology[o]] if limits else []
        )
        own = self.requests[name] if whole else request(self.topologies[name], layout.placed[name])
        for tenant, limit in limits.items():
            used = own.copy()
            for other in (other for other in others if tenant in self.lines[other]):
                used.update(request(self.topologies[other], layout.placed[other]))
            for other in (other for other in kept if tenant in self.lines[other]):
                used.update(self.requests[other])
            if any(own[resource] and used[resource] > most + ROUNDING for resource, most in limit.items()):
                return tenant
        return None


class Standing:
    """Who is inside which guarantee, while these topologies run.

    A tenant's own queue follows from the snapshot. Which of its children's work a parent's guarantee covers
    first is a matter of scores, so a claim counts here only if it holds whatever those are.
    """

    def __init__(self, tenants: Tenants, running: set[str]) -> None:
        self.tenants = tenants
        self.below: dict[str, list[str]] = defaultdict(list)  # by tenant: its subtree's ordinary running work
        for name in sorted(running):
            if not tenants.topologies[name].get("best_effort"):
                for tenant in tenants.lines[name]:
                    self.below[tenant].append(name)
        self._inside: dict[str, bool] = {}

    def is_behind(self, name: str, other: str) -> bool:
        """Whether it is a less important topology of the other's owner."""
        one, two = self.tenants.topologies[name], self.tenants.topologies[other]
        return one["owner"] == two["owner"] and queue_key(one) > queue_key(two)

    def is_inside(self, name: str) -> bool:
        """Of its owner's guarantee."""
        if name not in self._inside:
            topology = self.tenants.topologies[name]
            ahead = [other for other in self.below[topology["owner"]] if self.is_behind(name, other)]
            covered = self.tenants.covers(self.tenants.undivided(topology["owner"]), [name, *ahead])
            self._inside[name] = covered and not topology.get("best_effort")
        return self._inside[name]

    def outranks(self, name: str, other: str) -> bool:
        """Whether it is inside, and the work of another owner is outside, where their branches meet."""
        tenants = self.tenants
        if tenants.topologies[name].get("best_effort"):
            return False
        ours = [tenant for tenant in tenants.lines[name] if tenant not in tenants.lines[other]]
        theirs = [tenant for tenant in tenants.lines[other] if tenant not in tenants.lines[name]]
        if self.is_inside(name) and all(self._covers_inside_work(tenant, name) for tenant in ours):
            return not self.is_inside(other) or not all(self._might_cover(t, other) for t in theirs)
        # What its siblings leave unused is its own to borrow before anybody outside.
        borrows_at_home = ours and tenants.covers(tenants.guarantee(ours[-1]), {name, *self.below[ours[-1]]})
        return bool(borrows_at_home) and not (
            self._might_cover(theirs[-1], other) if theirs else self.is_inside(other)
        )

    def _covers_inside_work(self, tenant: str, name: str) -> bool:
        rivals = [o for o in self.below[tenant] if self.is_inside(o) and not self.is_behind(o, name)]
        return self.tenants.covers(self.tenants.guarantee(tenant), {name, *rivals})

    def _might_cover(self, tenant: str, name: str) -> bool:
        """Whether the guarantee holds it, with the work that is ahead of it whatever the scores."""
        if self.tenants.topologies[name].get("best_effort"):
            return False
        by_age = self.tenants.settings.get("priority_strategy") == "fifo"
        ahead = [
            o for o in self.below[tenant] if self.is_behind(name, o) and (self.is_inside(o) or not by_age)
        ]
        if not self.tenants.children[tenant]:
            return self.is_inside(name)
        return self.tenants.covers(self.tenants.guarantee(tenant), [name, *ahead])
