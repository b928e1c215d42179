"""The three rules of a guarantee, and limits. They are judged by what runs, and not by the plan's order."""

from collections import defaultdict
from collections.abc import Iterator

from benchmarks.checker.doubts import first_fit, open_supervisors
from benchmarks.checker.layout import Json, Layout, is_invalid
from benchmarks.checker.moves import kept_room_for
from benchmarks.checker.tenants import Standing, Tenants, queue_key


def guarantee_faults(plan: Json, before: Layout, after: Layout) -> Iterator[str]:
    rules = _Rules(after)
    yield from rules.queue_faults(plan["order"])
    yield from rules.limit_faults(plan, before)
    ran = before.running()
    for eviction in (eviction for eviction in plan["evictions"] if eviction["topology"] in ran):
        victim, taker = eviction["topology"], eviction["for"]
        if taker and rules.differ_in_owner(victim, taker) and rules.standing.outranks(victim, taker):
            yield f"{victim} is inside, but was evicted for {taker}, which is outside"
    if rules.tenants.settings.get("hold"):
        return
    for name in (name for name in rules.waiting if name not in kept_room_for(plan)):
        if rules.fits_without(name, rules.outside_work(name, rules.standing)):
            yield f"{name} waits, but evicting outside work would make room for it"
        elif rules.should_take_own_room(name):
            yield f"{name} waits, but its tenant's less important work has the room for it"


class _Rules:
    def __init__(self, after: Layout) -> None:
        self.after, self.tenants, self.running = after, Tenants(after.snapshot), after.running()
        self.standing = Standing(self.tenants, self.running)
        self.holders = {worker["topology"] for worker in after.workers}
        self.waiting = [n for n, t in after.topologies.items() if n not in self.running and not is_invalid(t)]
        self.fifo = self.tenants.settings.get("priority_strategy") == "fifo"

    def differ_in_owner(self, name: str, other: str) -> bool:
        return bool(self.after.topologies[name]["owner"] != self.after.topologies[other]["owner"])

    def place_in_queue(self, name: str) -> tuple[object, ...]:
        """Under `fifo`, work outside the guarantee goes newest first."""
        if self.fifo and not self.standing.is_inside(name):
            return 1, *self.age(name)
        return 0, *queue_key(self.after.topologies[name])

    def queue_faults(self, order: list[str]) -> Iterator[str]:
        queues = defaultdict(list)
        # On hold, one that is larger than its limit runs on, and comes last.
        for name in (
            n for n in order if n in self.running and not self.tenants.passed_limit(n, self.after, [])
        ):
            queues[self.after.topologies[name]["owner"]].append(self.place_in_queue(name))
        yield from (f"order breaks {owner}'s queue" for owner, q in queues.items() if q != sorted(q))

    def limit_faults(self, plan: Json, before: Layout) -> Iterator[str]:
        for name in sorted(self.holders):
            spared = self.tenants.settings.get("hold") and not self.after.placed[name] - before.placed[name]
            if not spared and (
                tenant := self.tenants.passed_limit(name, self.after, self.holders, whole=False)
            ):
                yield f"{name} runs over {tenant}'s limit"
        blamed = {name for name, outcome in plan["topologies"].items() if outcome.get("code") == "over_limit"}
        blamed |= {eviction["topology"] for eviction in plan["evictions"] if eviction["code"] == "over_limit"}
        for name in sorted(blamed):
            if not self.tenants.passed_limit(name, self.after, self.holders, kept=kept_room_for(plan)):
                yield f"{name} is said to be over a limit, but is not"

    def outside_work(self, name: str, standing: Standing) -> set[str]:
        found = {o for o in self.holders if self.differ_in_owner(name, o) and standing.outranks(name, o)}
        return found if standing.is_inside(name) else {o for o in found if not self.keeps_work_outside(o)}

    def keeps_work_outside(self, name: str) -> bool:
        """A borrower that evicted this topology could be evicted in turn, by work that was behind it."""
        behind = [other for other in self.after.topologies if self.standing.is_behind(other, name)]
        then = Standing(self.tenants, self.running - {name}) if behind else self.standing
        return any(then.is_inside(other) and not self.standing.is_inside(other) for other in behind)

    def less_important(self, name: str) -> set[str]:
        own = {o for o in self.holders if o != name and not self.differ_in_owner(name, o)}
        behind = {other for other in own if self.standing.is_behind(other, name)}
        if not self.fifo or self.standing.is_inside(name):
            return behind
        older = {other for other in own if self.age(other) > self.age(name)}
        return {other for other in older if other in behind or not self.standing.is_inside(other)}

    def age(self, name: str) -> tuple[bool, float, str]:
        topology = self.after.topologies[name]
        return bool(topology.get("best_effort")), topology.get("uptime", 0), name

    def should_take_own_room(self, name: str) -> bool:
        """Unless it would then be outside, and evicted for work that waits."""
        own = self.less_important(name)
        inside = self.outside_work(name, self.standing) if self.standing.is_inside(name) else set()
        if not self.fits_without(name, own | inside):
            return False
        then = Standing(self.tenants, self.running | {name})

        def beats_it(other: str) -> bool:
            if self.differ_in_owner(other, name):
                return then.outranks(other, name)
            return self.fifo and not then.is_inside(name) and self.age(other) < self.age(name)

        return not any(
            beats_it(other)
            and self.fits_without(other, own | self.outside_work(other, then) | self.less_important(other))
            for other in self.waiting
        )

    def fits_without(self, name: str, gone: set[str]) -> bool:
        if not gone or self.tenants.passed_limit(name, self.after, self.holders - gone):
            return False
        taken = defaultdict(list)
        for worker in (worker for worker in self.after.workers if worker["topology"] not in gone):
            taken[worker["supervisor"]].append(worker)
        return first_fit(self.after, name, taken, open_supervisors(self.after))
