"""Finds the smallest changes that start a topology. Each remedy is a plan that was run and seen to work.

A candidate comes in sizes, such as 1, 2, 3… more supervisors, and trying a size costs a whole plan. The
search keeps the largest size that failed and the smallest that worked, and ends when they are neighbours.

1. Find a size that works. With no guess, try the largest. With one, try the guess and then keep doubling,
   since a large change is slow to plan.
2. Close the gap. With no guess, halve it. With one, step away from the guess in strides that double (a
   galloping search), but never past the middle of the gap. A good guess then costs only a few plans.

Once its time is up, it settles for the smallest size that has worked.
"""

import time
from collections.abc import Callable, Generator, Iterator, Sequence

from msgspec import structs

from apps.engine.changes import Change, SetSettings
from apps.engine.order import Tier, rank, rank_as_storm
from apps.engine.snapshot import Snapshot
from apps.engine.validation import InputError
from apps.scheduling.analysis.effects import Effects
from apps.scheduling.analysis.forecast import Forecaster
from apps.scheduling.analysis.progress import Step
from apps.scheduling.analysis.remedies import demand, entitlement, guarantees, limits, repack, supply
from apps.scheduling.analysis.remedies.candidates import Candidate, Kind, WaitingTopology
from apps.scheduling.sizing.advice import Resizing

# The least drastic first. Each gives at most one remedy: that of its first candidate that works.
REMEDIES: tuple[Callable[[WaitingTopology], Iterator[Candidate]], ...] = (
    entitlement.lift_hold,
    demand.raise_max_heap,
    supply.open_hosts,
    repack.repack,
    demand.right_size_own_topologies,
    entitlement.change_priority,
    limits.raise_limits,
    guarantees.take_from_siblings,
    guarantees.raise_guarantee,
    entitlement.grow_pool,
    entitlement.switch_best_effort,
    demand.raise_isolated_nodes,
    demand.shrink,
    demand.stop_own_topologies,
    supply.add_supervisors,
)
# The time for one candidate. The first remedy gets less, since someone is waiting to see it.
FIRST_SEARCH_SECONDS, SEARCH_SECONDS = 1.2, 2.5


class Remedy(Effects, kw_only=True):
    kind: Kind
    summary: str
    changes: list[Change]
    needs_approval: bool  # it trips the brake, so these are its effects once an operator approves


def find_remedies(
    forecaster: Forecaster, topology_id: str, resizings: Sequence[Resizing] = ()
) -> Iterator[Step[Remedy]]:
    """Yields after every plan. It finds nothing for a topology that the next round runs anyway."""
    snapshot, baseline = forecaster.state.planner_input, forecaster.baseline.plan
    topology = next((t for t in snapshot.topologies if t.id == topology_id), None)
    if (
        not topology
        or baseline.topologies[topology_id].state == "running"
        or topology_id in baseline.repacking
    ):
        return
    search = _Search(
        forecaster,
        WaitingTopology(
            forecaster, snapshot, baseline, topology, forecaster.state.standing_tenants, resizings
        ),
    )
    seconds = FIRST_SEARCH_SECONDS
    for done, candidates_for in enumerate(REMEDIES):
        for candidate in (candidate for candidate in candidates_for(search.waiting) if candidate.sizes > 0):
            if remedy := (yield from search.smallest_remedy(candidate, seconds, Step(done, len(REMEDIES)))):
                yield Step(done + 1, len(REMEDIES), remedy)
                seconds = SEARCH_SECONDS
                break


def next_size(failed: int, worked: int, guess: int | None) -> int:
    """Step 2: a size strictly between the two."""
    middle = (failed + worked) // 2
    if guess is None:
        return middle
    if worked <= guess:
        return max(middle, worked - max(1, guess - worked))
    return min(middle, failed + max(1, failed - guess))


class _Search:
    def __init__(self, forecaster: Forecaster, waiting: WaitingTopology) -> None:
        self.forecaster, self.waiting = forecaster, waiting
        # Its tier and who is ahead of it nearly decide whether it starts, and cost far less than a plan.
        self.starts_when_behind = {self._ahead(waiting.snapshot): False}

    def smallest_remedy(
        self, candidate: Candidate, seconds: float, progress: Step[Remedy]
    ) -> Generator[Step[Remedy], None, Remedy | None]:
        deadline = time.monotonic() + seconds
        proven: dict[int, Remedy] = {}
        guess = None if candidate.guess is None else min(candidate.guess, candidate.sizes - 1)
        failed, worked = -1, candidate.sizes
        while worked - failed > 1 and not (proven and time.monotonic() > deadline):
            if worked < candidate.sizes:
                size = next_size(failed, worked, guess)
            elif guess is None:
                size = candidate.sizes - 1
            else:
                size = min(candidate.sizes - 1, guess if failed < 0 else 2 * failed + 1)
            failed, worked = (failed, size) if self._works(candidate, size, proven) else (size, worked)
            yield progress
        if worked < candidate.sizes and worked not in proven:
            self._prove(candidate, worked, proven)
        return proven[min(proven)] if proven else None

    def _works(self, candidate: Candidate, size: int, proven: dict[int, Remedy]) -> bool:
        if not candidate.reorders:
            return self._prove(candidate, size, proven)
        ahead = self._ahead(self.forecaster.state.after(candidate.propose(size)[1]).planner_input)
        if ahead not in self.starts_when_behind:
            self.starts_when_behind[ahead] = self._prove(candidate, size, proven)
        return self.starts_when_behind[ahead]

    def _ahead(self, snapshot: Snapshot) -> tuple[Tier, frozenset[str], frozenset[str]]:
        order = (rank_as_storm if self.forecaster.state.policy.traits.storm_schedules else rank)(snapshot)
        keys = [entry.topology.id for entry in order]
        place = keys.index(self.waiting.topology.id)
        passers = frozenset(entry.topology.id for entry in order[place].passed_by)
        return order[place].tier, frozenset(keys[:place]), passers

    def _prove(self, candidate: Candidate, size: int, proven: dict[int, Remedy]) -> bool:
        summary, changes = candidate.propose(size)
        try:
            trial = self.forecaster.trial(changes)
        except InputError:  # past one of a snapshot's limits
            return False
        plan = trial.approved_plan
        if self.waiting.topology.id in plan.repacking:  # its effects are those of all the rounds together
            plan = self.forecaster.trial([*changes, SetSettings(max_restarting=1)]).approved_plan
        if plan.topologies[self.waiting.topology.id].state != "running":
            return False
        effects = structs.asdict(self.forecaster.effects(trial, plan))
        if candidate.stops_none and (effects["evicted"] or effects["waiting"]):
            return False
        proven[size] = Remedy(
            **effects, kind=candidate.kind, summary=summary, changes=changes, needs_approval=bool(trial.trip)
        )
        return True
