"""Why one topology had the better claim to the room that another was evicted from."""

from apps.engine.accounting import Ledger
from apps.engine.plans import Eviction


def eviction_reason(eviction: Eviction, before: Ledger) -> str:
    """The plan's own reason, led by the rule that decided it."""
    if eviction.code != "displaced" or not eviction.for_:
        return eviction.reason
    victim, taker = (before.topologies[key].topology for key in (eviction.topology, eviction.for_))
    tenant = before.tenants[taker.owner]
    used = tenant.classes["guaranteed"]
    if victim.best_effort and not taker.best_effort:
        rule = "as best-effort work goes first"
    elif victim.owner == taker.owner:
        rule = "which is ahead of it in their tenant's queue"
    elif used.cpu < tenant.guarantee.cpu and used.memory < tenant.guarantee.memory:
        rule = "whose tenant was under its guarantee"
    else:
        rule = "which is ahead of it in the order"
    return f"Evicted for {taker.name}, {rule}. {eviction.reason}"
