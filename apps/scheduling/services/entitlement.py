"""Why one topology had the better claim to the room that another was evicted from."""

from apps.engine.accounting import Ledger
from apps.engine.plans import Eviction


def entitlement(eviction: Eviction, before: Ledger, inside: set[str]) -> str:
    """The clause that follows "Evicted for X", if there is an X. `inside` is as after the round."""
    if not eviction.for_:
        return ""
    victim, taker = (before.topologies[key].topology for key in (eviction.topology, eviction.for_))
    if eviction.code == "isolated":
        return "as isolated pools go first"
    if victim.best_effort and not taker.best_effort:
        return "as best-effort work gives way"
    if victim.owner == taker.owner:
        return "which is ahead of it in their tenant's queue"
    if taker.id in inside and before.tenants[taker.owner].under_guarantee:
        return "whose tenant was under its guarantee"
    if taker.id in inside:
        return "which is inside its tenant's guarantee"
    return "which is ahead of it in the order"
