"""Why workers stopped in Storm, as far as two looks at the cluster tell."""

from msgspec.structs import replace

from apps.engine.difference import Difference
from apps.engine.snapshot import Snapshot
from apps.engine.stops import Stop, stops_between

STORM_DECIDED = "Storm's scheduler"  # the trigger of such a round


def stops_in_storm(before: Snapshot, after: Snapshot) -> list[Stop]:
    """Nimbus shows its scheduler a rebalanced topology with no workers, and does not say that it is one."""
    return stops_between(before, after, if_changed="rebalanced", otherwise="unexplained")


def but_for_evictions(stops: list[Stop], seen: Difference, after: Snapshot) -> list[Stop]:
    """Between two of Nimbus's rounds. It evicts whole topologies, and only to place another in that round."""
    running = {worker.topology for worker in after.workers}
    return [s for s in stops if s.code != "unexplained" or s.topology in running or not seen.new_workers]


def as_the_ui_says(stops: list[Stop], *, killed: set[str], rebalancing: set[str]) -> list[Stop]:
    """A poll may miss the start that an eviction made room for, so any other loss counts as one."""
    stops = [replace(stop, code="rebalanced") if stop.topology in rebalancing else stop for stop in stops]
    stops = [replace(stop, code="killed") if stop.topology in killed else stop for stop in stops]
    return [stop for stop in stops if stop.code != "unexplained"]
