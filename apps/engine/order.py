"""Which topology is most entitled. docs/scheduling.md has the rules.

Only running topologies use a guarantee, so the order depends on which are *expected* to run. `settling`
finds the order whose plan runs just those.

A tenant's queue is built from the bottom of the tree up. Its children's queues are merged by score, one
tier after another. Its own guarantee then covers a part of the result, and that part moves to the front.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass
from enum import IntEnum
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from apps.engine.charges import full_request, invalid_cause, no_new_workers, total_of
from apps.engine.collecting import grouped
from apps.engine.guarantees import Guarantees
from apps.engine.limits import Caps, caps_of, passes_alone
from apps.engine.plans import Outcome
from apps.engine.pools import isolated_topologies
from apps.engine.scores import Handout, StormsHandout, newest_first
from apps.engine.snapshot import Snapshot, Tenant, Topology, milli
from apps.engine.tree import Tree


class Tier(IntEnum):
    """How far a topology is covered, as seen from one tenant above it."""

    INSIDE = 0  # by every guarantee from its owner's up to that tenant's
    COVERED = 1  # by that tenant's, though it borrows further down
    OUTSIDE = 2
    BEST_EFFORT = 3


Part = tuple[Tier, int]  # of a tier, which is merged by itself
EARLY, USUAL, LATE = range(3)


class Ranked(Struct, eq=False):
    """A topology at its place in the order. Amounts are in thousandths."""

    topology: Topology
    request: dict[str, int]
    invalid: tuple[str, str] | None  # the code and the reason
    score: float | None = None  # None for those that come last and count against nobody
    caps: Caps = ()
    tier: Tier = Tier.OUTSIDE
    by_age: bool = False  # whether its owner's newer work stays ahead of it even if it runs
    passed_at: tuple[tuple[list["Ranked"], int], ...] = ()  # lists of work, and from where in each it passed

    @property
    def passed_by(self) -> list["Ranked"]:
        """Those that are ahead of it only because it is not expected to run."""
        passers = dict.fromkeys(entry for covered, start in self.passed_at for entry in covered[start:])
        if not self.by_age:
            return list(passers)
        owner = self.topology.owner
        return [e for e in passers if e.topology.owner != owner or newest_first(e) > newest_first(self)]

    def running(self) -> Outcome:
        """Its outcome when no executor is missing, which says so if it can get no new worker."""
        code, reason = no_new_workers(self.topology) or (None, None)
        return Outcome("running", code, reason, self.score)


@dataclass(frozen=True)
class Expectation:
    """Topology ids. `early` and `late` end the cycles that `settling` describes."""

    running: Set[str]
    early: Set[str] = frozenset()
    late: Set[str] = frozenset()


def rank(snapshot: Snapshot) -> list[Ranked]:
    """The order that a round starts from."""
    if snapshot.scheduler == "multitenant":
        return rank_as_storm(snapshot)
    ranking = Ranking(snapshot)
    return ranking.order(ranking.first_expectation())


def rank_as_storm(snapshot: Snapshot) -> list[Ranked]:
    """Storm counts every request, running or not, and knows no tree and no limit."""
    entries, last = _candidates(snapshot, Tree([]), set(), set())
    strategy, capacity = snapshot.settings.priority_strategy, total_of(snapshot.supervisors)
    handout = StormsHandout(strategy, capacity, snapshot.tenants, _by_owner(entries))
    ordinary = _by_owner(entry for entry in entries if not entry.topology.best_effort)
    best_effort = _by_owner(entry for entry in entries if entry.topology.best_effort)
    return [*handout.merge(ordinary), *handout.merge(best_effort), *last]


def covered_topologies(snapshot: Snapshot, running: Set[str]) -> set[str]:
    """Of these running topologies, those that are inside every guarantee from their owner's up."""
    if snapshot.scheduler == "multitenant":
        return isolated_topologies(snapshot) & running
    return _inside(snapshot, running) & running


def waiting_inside(snapshot: Snapshot, running: Set[str], waiting: Set[str]) -> set[str]:
    """Of these waiting topologies, those that are inside. The multitenant scheduler counts only slots."""
    if snapshot.scheduler == "multitenant":
        return set()
    # The work under one top of the tree uses no guarantee under another.
    tree = Tree.of(snapshot)
    tops = {tree.path(t.owner)[-1] for t in snapshot.topologies if t.id in waiting}
    related = [t for t in snapshot.topologies if tree.path(t.owner)[-1] in tops]
    return _inside(replace(snapshot, topologies=related), running) & waiting


def _inside(snapshot: Snapshot, running: Set[str]) -> set[str]:
    ranking = Ranking(snapshot, running)
    inside = (entry.topology for entry in ranking.order(Expectation(running)) if entry.tier == Tier.INSIDE)
    return {topology.id for topology in inside if topology.owner in ranking.tree.tenants}


class Ranking:
    def __init__(self, snapshot: Snapshot, running: Set[str] | None = None) -> None:
        self.snapshot, self.tree = snapshot, Tree.of(snapshot)
        self.strategy, self.capacity = snapshot.settings.priority_strategy, total_of(snapshot.supervisors)
        self.placed: Counter[str] = Counter()
        for worker in snapshot.workers:
            self.placed[worker.topology] += sum(worker.executors.values())
        if running is None:
            running = {t.id for t in snapshot.topologies if self.placed[t.id] == t.executors}
        self.entries, self.last = _candidates(snapshot, self.tree, running, _too_large(snapshot, self.placed))
        self.own = _by_owner(self.entries)
        self.undivided = {name: self.tree.undivided(name) for name in self.own if self.tree.children(name)}
        busy = sorted({name for owner in self.own for name in self.tree.path(owner)})
        self.below = grouped(busy, self.tree.parent)  # the tops are below None

    def first_expectation(self) -> Expectation:
        """What has workers goes on, and an empty cluster starts everything."""
        return Expectation(set(self.placed) or {entry.topology.id for entry in self.entries})

    def order(self, expected: Expectation) -> list[Ranked]:
        queues = {top: self._queue(top, expected) for top in self.below.get(None, ())}
        return self._merged(queues, [self._tenant(top) for top in queues], expected) + self.last

    def _tenant(self, name: str) -> Tenant:
        return self.tree.tenants.get(name) or Tenant(name)

    def _queue(self, name: str, expected: Expectation) -> list[Ranked]:
        """All the work of a tenant's subtree."""
        if not self.tree.children(name):
            return self._own_queue(self._tenant(name), expected)
        queues = {child: self._queue(child, expected) for child in self.below.get(name, ())}
        tenants = [self._tenant(child) for child in queues]
        if name in self.own:
            tenants.append(self.undivided[name])
            queues[name] = self._own_queue(tenants[-1], expected)
        merged = self._merged(queues, tenants, expected) if len(queues) > 1 else next(iter(queues.values()))
        return self._covered_first(self._tenant(name), merged, expected)

    def _own_queue(self, tenant: Tenant, expected: Expectation) -> list[Ranked]:
        queue = [
            replace(entry, tier=Tier.BEST_EFFORT if entry.topology.best_effort else Tier.INSIDE)
            for entry in self.own[tenant.name]
        ]
        queue = self._covered_first(tenant, queue, expected)
        if self.strategy == "fifo":
            for entry in queue:
                entry.by_age = entry.tier != Tier.INSIDE
            queue.sort(key=lambda entry: (entry.tier, newest_first(entry) if entry.by_age else ()))
        return queue

    def _covered_first(self, tenant: Tenant, queue: list[Ranked], expected: Expectation) -> list[Ranked]:
        guarantees, covered = Guarantees([tenant]), list[Ranked]()
        generic = self.strategy == "generic"
        for entry in [entry for entry in queue if not entry.topology.best_effort]:
            runs = entry.topology.id in expected.running
            if guarantees.covers(tenant.name, entry.request, generic=generic):
                entry.tier = min(entry.tier, Tier.COVERED)
                covered.append(entry)
            else:
                entry.tier = Tier.OUTSIDE
                entry.passed_at += () if runs else ((covered, len(covered)),)
            if runs:
                guarantees.count(tenant.name, entry.request)
        return sorted(queue, key=attrgetter("tier"))

    def _merged(
        self, queues: dict[str, list[Ranked]], tenants: list[Tenant], expected: Expectation
    ) -> list[Ranked]:
        """Tier by tier. What does not run counts in the scores of its own tier only."""
        handout = Handout(self.strategy, self.capacity, tenants, queues)
        parts: dict[Part, dict[str, list[Ranked]]] = {}
        for name, queue in queues.items():
            for key, entry in _in_parts(queue, expected):
                parts.setdefault(key, {}).setdefault(name, []).append(entry)
        merged: list[Ranked] = []
        for (tier, _), part in sorted(parts.items()):
            merged += handout.merge(part, by_age=handout.fifo and tier >= Tier.OUTSIDE)
            for name, queue in part.items():
                for entry in (entry for entry in queue if entry.topology.id not in expected.running):
                    handout.give_back(name, entry)
        return merged


def _in_parts(queue: list[Ranked], expected: Expectation) -> Iterator[tuple[Part, Ranked]]:
    """What runs keeps its sequence: all ahead of an early entry is early, and all behind a late one late."""
    if not expected.early and not expected.late:
        yield from (((entry.tier, USUAL), entry) for entry in queue)
        return
    early = max((i for i, entry in enumerate(queue) if entry.topology.id in expected.early), default=-1)
    late: set[Tier] = set()
    passers: list[Ranked] = []
    for index, entry in enumerate(queue):
        if entry.topology.id in expected.late:
            late.add(entry.tier)
        part = entry.tier, LATE if entry.tier in late else USUAL
        if entry.tier != Tier.INSIDE and index <= early:
            if entry.topology.id in expected.running:
                part = Tier.COVERED, EARLY
                passers.append(entry)
            else:
                entry.passed_at += ((passers, len(passers)),)
        yield part, entry


def _by_owner(entries: Iterable[Ranked]) -> dict[str, list[Ranked]]:
    return grouped(entries, lambda entry: entry.topology.owner)


def _too_large(snapshot: Snapshot, placed: Counter[str]) -> set[str]:
    """Those with no workers, and an executor that has more CPU or memory than any supervisor."""
    cpu = max((milli(s.cpu + s.revocable.get("cpu", 0)) for s in snapshot.supervisors), default=0)
    memory = max((milli(s.memory + s.revocable.get("memory", 0)) for s in snapshot.supervisors), default=0)
    return {
        t.id
        for t in snapshot.topologies
        if not placed[t.id]
        and any(milli(c.cpu) > cpu or milli(c.on_heap + c.off_heap) > memory for c in t.components)
    }


def _candidates(
    snapshot: Snapshot, tree: Tree, running: Set[str], too_large: Set[str]
) -> tuple[list[Ranked], list[Ranked]]:
    """In the order of their queues: those that run or might, and those that this cluster can never run."""
    capacity = total_of(snapshot.supervisors)
    with_revocable = capacity.copy()
    for supervisor in snapshot.supervisors:
        for name, amount in supervisor.revocable.items():
            with_revocable[name] += milli(amount)
    caps = {owner: caps_of(tree, owner) for owner in {topology.owner for topology in snapshot.topologies}}
    entries: list[Ranked] = []
    last: list[Ranked] = []
    for topology in sorted(snapshot.topologies, key=lambda t: t.queue_key):
        entry = Ranked(topology, full_request(topology), invalid_cause(topology), caps=caps[topology.owner])
        most = with_revocable if topology.best_effort else capacity
        oversize = any(amount > most[name] for name, amount in entry.request.items())
        # One that only keeps its workers keeps its place, since the last is the first to be evicted.
        invalid = entry.invalid and not no_new_workers(topology)
        hopeless = (
            invalid or topology.id in too_large or (oversize and snapshot.scheduler == "resource-aware")
        )
        if (hopeless and topology.id not in running) or not passes_alone(entry.caps, entry.request):
            last.append(entry)
        else:
            entries.append(entry)
    return entries, sorted(last, key=lambda entry: entry.topology.best_effort)
