"""Finds the smallest changes that start a topology. Each remedy is a plan that was run and seen to work."""

import time
from collections.abc import Callable, Generator, Iterator

from msgspec import structs

from apps.engine.changes import Change
from apps.engine.order import rank
from apps.engine.snapshot import Snapshot
from apps.engine.validation import InputError
from apps.scheduling.analysis.effects import Effects
from apps.scheduling.analysis.forecast import Forecaster
from apps.scheduling.analysis.progress import Step
from apps.scheduling.analysis.remedies import demand, entitlement, supply
from apps.scheduling.analysis.remedies.ladders import Case, Kind, Ladder

# The least drastic first. Each gives at most one remedy: that of its first ladder that works.
IDEAS: tuple[Callable[[Case], Iterator[Ladder]], ...] = (
    entitlement.lift_hold,
    demand.raise_max_heap,
    supply.open_hosts,
    entitlement.change_priority,
    entitlement.raise_guarantee,
    entitlement.grow_pool,
    entitlement.switch_best_effort,
    demand.shrink,
    demand.stop_siblings,
    supply.add_supervisors,
)
# Seconds after which a ladder settles for the lowest rung that has worked. The first has a reader waiting.
FIRST_PATIENCE, PATIENCE = 1.2, 2.5


class Remedy(Effects, kw_only=True):
    kind: Kind
    summary: str
    changes: list[Change]
    needs_approval: bool  # it trips the brake, so these are its effects once an operator approves


def find_remedies(forecaster: Forecaster, topology_id: str) -> Iterator[Step[Remedy]]:
    """Yields after every plan. It finds nothing for a topology that the next round runs anyway."""
    topology = next((t for t in forecaster.snapshot.topologies if t.id == topology_id), None)
    if not topology or forecaster.baseline.topologies[topology_id].state == "running":
        return
    search = _Search(forecaster, Case(forecaster.snapshot, forecaster.baseline, topology))
    patience = FIRST_PATIENCE
    for done, idea in enumerate(IDEAS):
        for ladder in (ladder for ladder in idea(search.case) if ladder.rungs > 0):
            if remedy := (yield from search.climb(ladder, patience, Step(done, len(IDEAS)))):
                yield Step(done + 1, len(IDEAS), remedy)
                patience = PATIENCE
                break


def next_rung(failed: int, worked: int, guess: int | None) -> int:
    """Between the two. Strides away from the guess double, until halving the gap is the shorter way."""
    middle = (failed + worked) // 2
    if guess is None:
        return middle
    if worked <= guess:
        return max(middle, worked - max(1, guess - worked))
    return min(middle, failed + max(1, failed - guess))


class _Search:
    def __init__(self, forecaster: Forecaster, case: Case) -> None:
        self.forecaster, self.case = forecaster, case
        order = case.baseline.order
        # Who is ahead of the topology nearly decides whether it starts, and costs far less than a plan.
        self.starts_behind = {frozenset(order[: order.index(case.topology.id)]): False}

    def climb(
        self, ladder: Ladder, patience: float, tick: Step[Remedy]
    ) -> Generator[Step[Remedy], None, Remedy | None]:
        deadline = time.monotonic() + patience
        proven: dict[int, Remedy] = {}
        guess = None if ladder.guess is None else min(ladder.guess, ladder.rungs - 1)
        failed, worked = -1, ladder.rungs
        while worked - failed > 1 and not (proven and time.monotonic() > deadline):
            if worked < ladder.rungs:
                rung = next_rung(failed, worked, guess)
            elif guess is None:
                rung = ladder.rungs - 1
            else:  # a large change is slow to plan, so work up to it
                rung = min(ladder.rungs - 1, guess if failed < 0 else 2 * failed + 1)
            failed, worked = (failed, rung) if self._works(ladder, rung, proven) else (rung, worked)
            yield tick
        if worked < ladder.rungs and worked not in proven:
            self._prove(ladder, worked, proven)
        return proven[min(proven)] if proven else None

    def _works(self, ladder: Ladder, rung: int, proven: dict[int, Remedy]) -> bool:
        if not ladder.reorders:
            return self._prove(ladder, rung, proven)
        ahead = self._ahead(self.forecaster.edited(ladder.propose(rung)[1]))
        if ahead not in self.starts_behind:
            self.starts_behind[ahead] = self._prove(ladder, rung, proven)
        return self.starts_behind[ahead]

    def _ahead(self, snapshot: Snapshot) -> frozenset[str]:
        order = [entry.topology.id for entry in rank(snapshot)]
        return frozenset(order[: order.index(self.case.topology.id)])

    def _prove(self, ladder: Ladder, rung: int, proven: dict[int, Remedy]) -> bool:
        summary, changes = ladder.propose(rung)
        try:
            trial = self.forecaster.trial(self.forecaster.edited(changes))
        except InputError:  # past one of a snapshot's limits
            return False
        plan = trial.trip.plan if trial.trip else trial.plan
        if plan.topologies[self.case.topology.id].state != "running":
            return False
        effects = structs.asdict(self.forecaster.effects(trial.snapshot, plan))
        proven[rung] = Remedy(
            **effects, kind=ladder.kind, summary=summary, changes=changes, needs_approval=bool(trial.trip)
        )
        return True
