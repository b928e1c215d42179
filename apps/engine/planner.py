"""One scheduling round: a snapshot in, a plan out. docs/scheduling.md has the rules."""

from time import perf_counter

from msgspec.structs import replace

from apps.engine.multitenant.round import plan_slots
from apps.engine.order import rank
from apps.engine.plans import Plan
from apps.engine.resource_aware.round import plan_resources
from apps.engine.snapshot import Snapshot


def plan(snapshot: Snapshot) -> Plan:
    """Never changes the snapshot, and keeps no state between calls."""
    started = perf_counter()
    order = rank(snapshot)
    scheduler = plan_slots if snapshot.scheduler == "multitenant" else plan_resources
    result = scheduler(snapshot, order)
    # Whether a worker is restarting is a fact, which only the next snapshot can state.
    workers = [replace(w, restarting=False) if w.restarting else w for w in result.workers]
    return replace(result, workers=workers, seconds=perf_counter() - started)
