"""The part of a plan that the brake lets through.

A start needs the room of the workers that the plan stops on the supervisors where it lands. Their topologies
may in turn land elsewhere, and need room there. All the topologies reached in this way take their layout
from the plan, and the others keep theirs. No supervisor then holds more than it does now or in the plan, so
the result is sound, and it stops no worker that the whole plan would not. Starts are taken in the order,
each if the restarts so far still fit. A start under a limit also needs what the plan evicts under that limit.
"""

from collections.abc import Callable

from apps.engine.collecting import grouped
from apps.engine.difference import missing
from apps.engine.plans import Plan
from apps.engine.snapshot import Snapshot, Worker
from apps.engine.tree import Tree


def topologies_let_through(
    snapshot: Snapshot, plan: Plan, held: Plan, fits: Callable[[set[str]], bool]
) -> set[str]:
    """`held` is the plan on hold. `fits` says whether the restarts of some topologies are allowed."""
    leaving = grouped(missing(snapshot.workers, plan.workers), lambda worker: worker.supervisor)
    arriving = grouped(missing(plan.workers, snapshot.workers), lambda worker: worker.topology)
    capped = _evicted_under_its_limits(snapshot, plan)
    chosen: set[str] = set()
    for key in plan.order:
        if plan.topologies[key].state == "running" and held.topologies[key].state != "running":
            reached = _reached_from(key, arriving, leaving, capped)
            chosen |= reached if fits(chosen | reached) else set()
    return chosen


def _evicted_under_its_limits(snapshot: Snapshot, plan: Plan) -> dict[str, set[str]]:
    """For each topology that shares a limit with some that the plan evicts: those."""
    tree, owners = Tree.of(snapshot), {topology.id: topology.owner for topology in snapshot.topologies}
    widest = {key: next(filter(tree.limit, tree.path(owner)[::-1]), None) for key, owner in owners.items()}
    victims = grouped((eviction.topology for eviction in plan.evictions), widest.__getitem__)
    shared = {tenant: set(keys) for tenant, keys in victims.items() if tenant}
    return {key: shared[tenant] for key, tenant in widest.items() if tenant in shared}


def _reached_from(
    start: str,
    arriving: dict[str, list[Worker]],
    leaving: dict[str, list[Worker]],
    capped: dict[str, set[str]],
) -> set[str]:
    reached, queue = {start}, [start]
    while queue:
        topology = queue.pop()
        supervisors = {worker.supervisor for worker in arriving.get(topology, ())}
        found = {worker.topology for key in supervisors for worker in leaving.get(key, ())}
        found = (found | capped.get(topology, set()) if supervisors else found) - reached
        reached |= found
        queue += found
    return reached
