"""Carries an operator's `free_slot` to Nimbus."""

from msgspec.structs import replace

from apps.clusters.merging import Policy
from apps.engine.plans import Outcome, Plan

SLOT_FREED = "slot_freed"


def without_freed_workers(plan: Plan, policy: Policy) -> Plan:
    """A plan that puts a freed worker back in its slot would restart nothing, so that waits for a round."""
    if not policy.freed:
        return plan
    outcomes = dict(plan.topologies)
    for worker in (w for w in plan.workers if policy.frees(w) and outcomes[w.topology].state == "running"):
        reason = f"An operator freed its worker on port {worker.port}. The next round replaces it."
        outcomes[worker.topology] = Outcome("pending", SLOT_FREED, reason, outcomes[worker.topology].score)
    return replace(plan, topologies=outcomes, workers=[w for w in plan.workers if not policy.frees(w)])
