"""The part of a plan that the brake lets through.

A start needs the room of the workers that the plan stops on the supervisors where it lands. Their topologies
may in turn land elsewhere, and need room there. All the topologies reached in this way take their layout
from the plan, and the others keep theirs. No supervisor then holds more than it does now or in the plan, so
the result is sound, and it stops no worker that the whole plan would not. Starts are taken in the order,
each if the restarts so far still fit.
"""

from collections.abc import Callable

from apps.engine.collecting import grouped
from apps.engine.difference import missing
from apps.engine.plans import Plan
from apps.engine.snapshot import Snapshot, Worker


def topologies_let_through(
    snapshot: Snapshot, plan: Plan, held: Plan, fits: Callable[[set[str]], bool]
) -> set[str]:
    """`held` is the plan on hold. `fits` says whether the restarts of some topologies are allowed."""
    leaving = grouped(missing(snapshot.workers, plan.workers), lambda worker: worker.supervisor)
    arriving = grouped(missing(plan.workers, snapshot.workers), lambda worker: worker.topology)
    chosen: set[str] = set()
    for key in plan.order:
        if plan.topologies[key].state == "running" and held.topologies[key].state != "running":
            reached = _reached_from(key, arriving, leaving)
            chosen |= reached if fits(chosen | reached) else set()
    return chosen


def _reached_from(
    start: str, arriving: dict[str, list[Worker]], leaving: dict[str, list[Worker]]
) -> set[str]:
    reached, queue = {start}, [start]
    while queue:
        supervisors = {worker.supervisor for worker in arriving.get(queue.pop(), ())}
        found = {worker.topology for key in supervisors for worker in leaving.get(key, ())} - reached
        reached |= found
        queue += found
    return reached
