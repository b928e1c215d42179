"""One scheduling round: a snapshot in, a plan out. docs/scheduling.md has the rules."""

from time import perf_counter

from msgspec.structs import replace

from apps.engine.multitenant.round import plan_slots
from apps.engine.order import rank_as_storm
from apps.engine.plans import Plan
from apps.engine.resource_aware.round import plan_resources
from apps.engine.resource_aware.settling import plan_by_rules
from apps.engine.snapshot import Snapshot


def plan(snapshot: Snapshot) -> Plan:
    """Never changes the snapshot, and keeps no state between calls."""
    if snapshot.scheduler == "multitenant":  # only slots count, so guarantees and limits have no part
        return plan_as_storm(snapshot)
    started = perf_counter()
    return _finished(plan_by_rules(snapshot), started)


def plan_as_storm(snapshot: Snapshot) -> Plan:
    """In Storm's order, with no tree, limit or repack: for an estimate of what Storm will do."""
    started = perf_counter()
    snapshot = replace(snapshot, settings=replace(snapshot.settings, repack_moves=None), repacks=[])
    scheduler = plan_slots if snapshot.scheduler == "multitenant" else plan_resources
    return _finished(scheduler(snapshot, rank_as_storm(snapshot)), started)


def _finished(result: Plan, started: float) -> Plan:
    # Whether a worker is restarting is a fact, which only the next snapshot can state.
    workers = [replace(w, restarting=False) if w.restarting else w for w in result.workers]
    return replace(result, workers=workers, seconds=perf_counter() - started)
