"""What Storm's own scheduler did, as far as two looks at the cluster tell."""

from collections.abc import Container

from msgspec.structs import replace

from apps.engine.difference import Difference
from apps.engine.snapshot import Snapshot

STORM_DECIDED = "Storm's scheduler"  # the trigger of such a round


def only_evicting(difference: Difference, evicted: Container[str]) -> Difference:
    """A topology also loses its workers when they die or it is rebalanced, which is no eviction."""
    return replace(difference, evicted=[key for key in difference.evicted if key in evicted])


def evicted_by_storm(difference: Difference, before: Snapshot, after: Snapshot) -> set[str]:
    """Between two of Nimbus's rounds. It evicts whole topologies, and only to place another in that round.

    Nimbus shows its scheduler a rebalanced topology with no workers, and does not say that it is one.
    """
    if not difference.new_workers:
        return set()
    running = {worker.topology for worker in after.workers}
    earlier = {topology.id: replace(topology, uptime=0) for topology in before.topologies}
    return {
        t.id for t in after.topologies if t.id not in running and replace(t, uptime=0) == earlier.get(t.id)
    }
