"""Why workers stopped in Storm, as far as two looks at the cluster tell."""

from msgspec.structs import replace

from apps.engine.difference import Difference, compare, in_both
from apps.engine.snapshot import Snapshot
from apps.engine.stops import Stop, stops_between

STORM_DECIDED = "Storm's scheduler"  # the trigger of such a round


def seen_in_storm(before: Snapshot, after: Snapshot) -> Difference:
    """The workers that a killed topology has lost are its kill's to count. Any that it got are not."""
    alive = {topology.id for topology in after.topologies if topology.status != "killed"}
    counted = [worker for worker in before.workers if worker.topology in alive]
    if others := [worker for worker in before.workers if worker.topology not in alive]:
        counted += in_both(others, after.workers)
    return compare(after.topologies, counted, after.workers)


def stops_in_storm(before: Snapshot, after: Snapshot) -> list[Stop]:
    """With the kills and rebalances that stopped no worker."""
    stops = stops_between(before, after, if_changed="rebalanced", otherwise="unexplained")
    stopped, running = {stop.topology for stop in stops}, {worker.topology for worker in before.workers}
    statuses = {topology.id: topology.status for topology in after.topologies}
    for t in (t for t in before.topologies if t.id not in stopped):
        if t.id not in statuses:
            stops.append(Stop(t.id, t.name, t.owner, "killed", 0))
        elif t.status == "rebalancing" and statuses[t.id] in (None, "inactive") and t.id in running:
            stops.append(Stop(t.id, t.name, t.owner, "rebalanced", 0))
    return stops


def but_for_evictions(stops: list[Stop], seen: Difference, after: Snapshot) -> list[Stop]:
    """Between two of Nimbus's rounds. It evicts whole topologies, and only to place another in that round."""
    running = {worker.topology for worker in after.workers}
    return [s for s in stops if s.code != "unexplained" or s.topology in running or not seen.new_workers]


def as_nimbus_shows(stops: list[Stop], after: Snapshot) -> list[Stop]:
    """For a plug-in that sends no status. Nimbus shows its scheduler a rebalanced topology with no workers.

    A worker that dies looks different, since Nimbus hides its slot too.
    """
    running = {worker.topology for worker in after.workers}
    return [
        replace(s, code="rebalanced") if s.code == "unexplained" and s.topology not in running else s
        for s in stops
    ]


def as_the_ui_says(stops: list[Stop]) -> list[Stop]:
    """A poll may miss the start that an eviction made room for, so any other loss counts as one."""
    return [stop for stop in stops if stop.code != "unexplained"]
