"""An estimate of one round of Storm's own resource-aware scheduler, which evicts by another rule than ours.

Storm gives each topology that lacks workers a turn, in the order. If it does not fit, Storm stops whole
topologies from the end of the order until they alone add up to what it lacks, wherever they run, and tries
again. If the last attempt fails, they are all put back. A stopped topology has its own turn later, and may
start elsewhere. Our planner, on hold, stands in for Storm's search for free room.
"""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from apps.engine import planner
from apps.engine.charges import total_of
from apps.engine.collecting import grouped
from apps.engine.order import Ranked, rank_as_storm
from apps.engine.snapshot import Snapshot, Worker

ATTEMPTS = 5  # Storm's default for resource.aware.scheduler.max.topology.scheduling.attempts
Layout = dict[str, list[Worker]]  # by topology


def storms_workers(snapshot: Snapshot) -> tuple[list[Worker], set[str]]:
    """The workers after the round, and the topologies that it stopped, though they may have started again."""
    order, capacity = rank_as_storm(snapshot), total_of(snapshot.supervisors)
    layout = grouped(snapshot.workers, lambda worker: worker.topology)
    stopped: set[str] = set()
    for index, entry in enumerate(order):
        if entry.invalid or _share_placed(entry, layout) == 1:
            continue
        trial, victims = dict(layout), [later for later in order[index + 1 :] if later.topology.id in layout]
        lacks = _amounts([entry], 1 - _share_placed(entry, layout))
        for _ in range(ATTEMPTS):
            placed = [other for other in order if other is not entry and _share_placed(other, trial) == 1]
            could_fit = not (_amounts([*placed, entry]) - capacity)  # it spares a plan
            if could_fit and (workers := _in_free_room(snapshot, trial, entry)):
                stopped |= layout.keys() - trial.keys()
                layout = trial | {entry.topology.id: workers}
                break
            if not victims:
                break
            _stop_enough(trial, victims, lacks)
    return [worker for workers in layout.values() for worker in workers], stopped


def _stop_enough(layout: Layout, victims: list[Ranked], lacks: Counter[str]) -> None:
    while victims:
        victim = victims.pop()
        lacks = lacks - _amounts([victim], _share_placed(victim, layout))
        del layout[victim.topology.id]
        if not lacks:
            return


def _in_free_room(snapshot: Snapshot, layout: Layout, entry: Ranked) -> list[Worker]:
    """All of the topology's workers, or none if it does not fit."""
    key = entry.topology.id
    held = replace(
        snapshot,
        settings=replace(snapshot.settings, hold=True),
        topologies=[t for t in snapshot.topologies if t.id in layout or t.id == key],
        workers=[worker for workers in layout.values() for worker in workers],
    )
    plan = planner.plan_as_storm(held)
    return [w for w in plan.workers if w.topology == key] if plan.topologies[key].state == "running" else []


def _share_placed(entry: Ranked, layout: Layout) -> float:
    workers = layout.get(entry.topology.id, ())
    return sum(sum(worker.executors.values()) for worker in workers) / entry.topology.executors


def _amounts(entries: Sequence[Ranked], share: float = 1) -> Counter[str]:
    total: Counter[str] = Counter()
    for entry in entries:
        total.update({name: round(amount * share) for name, amount in entry.request.items()})
    return total
