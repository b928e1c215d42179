"""The check that Nimbus makes when a topology is submitted, under every scheduler.

It is stricter than scheduling, which holds only on-heap memory to `max_heap`. A rebalance is not checked,
so a topology that fails it may still be running, and is not invalid in a snapshot.
"""

from apps.engine.snapshot import Component, Topology, rounded


def least_heap_to_submit(topology: Topology) -> float:
    """The lowest `max_heap` that Nimbus accepts: the most on-heap plus off-heap of a spout or a bolt."""
    return max(map(_memory, _spouts_and_bolts(topology)), default=0)


def submission_refusal(topology: Topology) -> str | None:
    """Why Nimbus would refuse the topology, and what would make it accept."""
    needed = least_heap_to_submit(topology)
    if needed <= topology.max_heap:
        return None
    largest = max(_spouts_and_bolts(topology), key=_memory)
    return (
        f"{largest.id} asks for {largest.on_heap:,.12g} MB on-heap and {largest.off_heap:,.12g} MB off-heap,"
        f" and their sum is above the heap limit of {topology.max_heap:,.12g} MB;"
        f" set topology.worker.max.heap.size.mb to at least {needed:.12g}"
    )


def _spouts_and_bolts(topology: Topology) -> list[Component]:
    return [component for component in topology.components if component.kind != "system"]


def _memory(component: Component) -> float:
    return rounded(component.on_heap + component.off_heap)
