"""Finds the order whose plan runs the very topologies that the order expected to run.

Each attempt plans from the snapshot, so one that is dropped costs no restart. What it runs is what the next
attempt expects. Most rounds need one attempt, and a reclaim two.

A waiting topology that its guarantee would not cover is *passed* by smaller ones behind it, which are
covered as long as it waits. If it would fit in their room, it is a *challenger*, and the next attempt expects
it to run. They are then outside, and that can set off a cycle, which a challenger's setbacks end:

1. A borrower with a better score takes their room from it, and would be evicted as soon as they were inside
   again. So it goes early: ahead of all borrowers.
2. It still fails, so inside work needs that room. It no longer challenges.
3. It starts in free room, and again inside work takes that room and theirs. So they give way to that work
   in any case, and go late in their tier.
"""

from collections import Counter

from msgspec.structs import replace

from apps.engine import wording
from apps.engine.difference import missing
from apps.engine.order import Expectation, Ranked, Ranking
from apps.engine.plans import NEVER_FITS, Plan
from apps.engine.resource_aware.challenges import challengers
from apps.engine.resource_aware.round import plan_resources
from apps.engine.snapshot import Snapshot

# These two only make sure that a round ends.
MAX_ATTEMPTS = 40
MAX_SEARCHES = 4
LAST_CHALLENGE = 2  # setbacks


def plan_by_rules(snapshot: Snapshot) -> Plan:
    """After a setback the next round might decide otherwise, so its search is made now, from the result."""
    settled: list[list[Ranked]] = []
    workers = snapshot.workers
    for _ in range(MAX_SEARCHES):
        search = _Search(snapshot, settled, Ranking(replace(snapshot, workers=workers)))
        plan = search.run()
        if not search.contested or not (missing(plan.workers, workers) or missing(workers, plan.workers)):
            break
        settled, workers = [*settled, search.order], plan.workers
    if not settled or not missing(snapshot.workers, plan.workers):
        return plan
    # What an earlier search stopped, it may have stopped for a topology that does not run after all.
    direct = plan_resources(snapshot, search.order)
    stops = [len(missing(snapshot.workers, result.workers)) for result in (direct, plan)]
    better = direct.running == plan.running and stops[0] < stops[1]
    return direct if better and not any(challengers(snapshot, search.order, direct, set())) else plan


class _Search:
    """For the order that follows the `settled` ones."""

    def __init__(self, snapshot: Snapshot, settled: list[list[Ranked]], ranking: Ranking) -> None:
        self.snapshot, self.settled, self.ranking = snapshot, settled, ranking
        self.expected = ranking.first_expectation()
        self.order = ranking.order(self.expected)
        self.passers: dict[str, list[str]] = {}  # of those that had been passed, and then were expected
        self.setbacks: Counter[str] = Counter()
        self.tried: list[Expectation] = []
        self.contested = False
        self.stepwise = False

    def run(self) -> Plan:
        for _ in range(MAX_ATTEMPTS):
            plan = plan_resources(self.snapshot, *self.settled, self.order)
            running = plan.running.union(plan.repacking)  # whose room is kept holds its place too
            if running != self.expected.running:
                matters = _order_mattered(self.snapshot, plan)
                if self._expect(running, at_once=not matters) and matters:
                    continue
            withdrawn = {key for key, count in self.setbacks.items() if count >= LAST_CHALLENGE}
            found = dict(challengers(self.snapshot, self.order, plan, withdrawn))
            held = {key for key, stops_work in found.items() if stops_work and self.snapshot.settings.hold}
            if not found.keys() - held:
                return _marked_held(_with_order(plan, self.order), held)
            self._expect(running | (found.keys() - held))
        return plan

    def _expect(self, running: set[str], *, at_once: bool = False) -> bool:
        """Says whether that changed the order.

        Two changes made together can undo each other for ever. Once that shows, the earliest goes alone.
        """
        before, changed = _ids(self.order), running ^ self.expected.running
        differences = [key for key in before if key in changed]
        while differences:
            step = 1 if self.stepwise and not at_once else len(differences)
            self._revise(set(differences[:step]))
            del differences[:step]
            if _ids(self.order) != before:
                return True
        return False

    def _revise(self, differences: set[str]) -> None:
        self.tried.append(self.expected)
        running = self.expected.running ^ differences
        self.setbacks.update(self.passers.keys() & (differences - running))
        self.contested |= bool(self.setbacks)
        added = differences & running
        for entry in self.order:
            if entry.topology.id in added and (passers := entry.passed_by):
                self.passers[entry.topology.id] = [passer.topology.id for passer in passers]
        beaten = (key for key, count in self.setbacks.items() if count > LAST_CHALLENGE)
        late = {passer for key in beaten for passer in self.passers[key]}
        self.expected = Expectation(running, early=running & self.setbacks.keys(), late=late)
        if not self.stepwise and self.tried.count(self.expected) > LAST_CHALLENGE:
            self.stepwise, self.contested, self.expected = True, True, Expectation(running)
            self.setbacks.clear()
        self.order = self.ranking.order(self.expected)


def _ids(order: list[Ranked]) -> list[str]:
    return [entry.topology.id for entry in order]


def _order_mattered(snapshot: Snapshot, plan: Plan) -> bool:
    waits = any(o.state == "pending" and o.code != NEVER_FITS for o in plan.topologies.values())
    return waits or bool(missing(snapshot.workers, plan.workers))


def _with_order(plan: Plan, order: list[Ranked]) -> Plan:
    outcomes = {e.topology.id: replace(plan.topologies[e.topology.id], score=e.score) for e in order}
    return replace(plan, order=_ids(order), topologies=outcomes)


def _marked_held(plan: Plan, keys: set[str]) -> Plan:
    held = {key: replace(plan.topologies[key], code="held", reason=wording.ON_HOLD[:-1]) for key in keys}
    return replace(plan, topologies=plan.topologies | held)
