"""The sentences of a plan, built from its structured figures."""

from collections.abc import Callable, Sequence
from math import ceil, floor

from apps.engine.plans import Breach, Cause, Obstacle
from apps.engine.snapshot import Topology
from apps.engine.units import exact_amount

ON_HOLD = "The cluster is on hold, and this needs room that a round would have to make."
STUCK_WITHOUT_FREE_SUPERVISOR = "Its topology needs a supervisor to itself in place of this, and none is free"
STUCK_ON_HOLD = "The cluster is on hold, so no worker moves"
STUCK_WITHOUT_NEW_WORKERS = "Its topology can get no new worker, so this one cannot move"
STUCK_BREAKING_RULES = "This worker breaks its topology's limits, and its executors have no room elsewhere"
NO_WORKER_TO_CHANGE = (
    "It has all the workers that it asks for, and none may restart to take its missing executors: "
    "their hosts are closed, or the cluster is on hold"
)
STATES = {
    "taken": "taken",
    "no_shared_slot": "full or isolated",
    "blacklisted": "blacklisted",
    "draining": "draining",
    "suspect": "suspect",
    "overcommitted": "over capacity",
    "isolated": "isolated for another topology",
    "occupied": "in use by another topology",
    "isolated_nodes": "beyond its isolated_nodes",
}


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], shown: int = 8) -> str:
    """The first few of many names: "a, b and 3 more"."""
    rest = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + rest


def never_fits(obstacle: Obstacle) -> str:
    lacks = f" It is {_amounts(obstacle.shortfall)} short." if obstacle.shortfall else ""
    return _explained(f"This cluster could not hold it even if empty.{lacks}", obstacle, "in all")


def full(obstacle: Obstacle) -> str:
    closed = any(cause.cause in ("blacklisted", "draining", "isolated") for cause in obstacle.causes)
    where = "The open supervisors are full" if closed else "The cluster is full"
    if obstacle.round_robin:
        where = "The supervisors that it may use have too little room"
    opening = f"{where}: it is {_amounts(obstacle.shortfall)} short, even with every later topology gone."
    return _explained(opening, obstacle)


def fragmented(obstacle: Obstacle) -> str:
    return _explained("There is enough room in total, but not in the right places.", obstacle)


def held(obstacle: Obstacle) -> str:
    lacks = f" The free room is {_amounts(obstacle.shortfall)} short." if obstacle.shortfall else ""
    return _explained(ON_HOLD + lacks, obstacle)


def over_limit(breach: Breach) -> str:
    def figure(amount: float) -> str:
        return exact_amount(breach.resource, amount)

    limit = f"{breach.tenant}'s limit of {figure(breach.limit)}{' of memory' * (breach.resource == 'memory')}"
    if breach.requested > breach.limit:
        return f"It asks for {figure(breach.requested)}, which is more than {limit}"
    used = f"the work ahead of it uses {figure(breach.used)} of {limit}"
    return f"It asks for {figure(breach.requested)}, and {used}"


def capped(breach: Breach, taker: Topology | None, workers: int) -> str:
    opening = f"{taker.name} of {taker.owner} needed its share of a limit. " if taker else ""
    return f"{opening}{over_limit(breach)}, so its {counted(workers, 'worker')} stopped"


def displaced(taker: Topology, taker_rank: int, rank: int, host: str, workers: int) -> str:
    places = f"place {taker_rank + 1:,} in the order, against {rank + 1:,}"
    return (
        f"{taker.name} of {taker.owner} ({places}) needed its room on {host}, and there was none "
        f"elsewhere, so its {counted(workers, 'worker')} stopped"
    )


def revoked(host: str, workers: int) -> str:
    return (
        f"{host} no longer has the capacity for this best-effort work, and there was no room "
        f"elsewhere, so its {counted(workers, 'worker')} stopped"
    )


def next_batch(batch: int | None) -> str:
    return f"It waits for a later round: drains move {counted(batch or 0, 'worker')} in each"


def stuck(topology: Topology, causes: list[Cause]) -> str:
    needs = _needs(causes)
    opening = f"needs {needs}" if needs else "has nowhere to go"
    return f"This worker of {topology.name} {opening}: {_ruled_out(causes, 'free')}"


def no_slots(wanted: int, causes: list[Cause]) -> str:
    detail = _ruled_out(causes, "free") or "there are no supervisors"
    return f"It wants {counted(wanted, 'slot')}, and the default and free pools have none: {detail}"


def no_supervisors(needed: int, available: int, causes: list[Cause]) -> str:
    return f"{_to_itself(needed)}, and can get {available:,}: {_ruled_out(causes, 'free')}"


def too_few_supervisors(needed: int, total: int) -> str:
    return f"{_to_itself(needed)}, and the whole cluster has {total:,}"


def over_pool_limit(needed: int, tenant: str, held: int, limit: int) -> str:
    return f"{_to_itself(needed)}, and {tenant} holds {held:,} of the {limit:,} that its pool may have"


def taken_for_pool(taker: Topology, host: str) -> str:
    return f"The isolated pool of {taker.owner} took {host} for {taker.name}, and no other slot was free"


def stuck_without_slot(causes: list[Cause]) -> str:
    return f"This worker needs a slot in the default or free pool: {_ruled_out(causes, 'free')}"


def stuck_in_pool(workers: int, free: int, batch: int | None) -> str:
    if not free:
        return (
            "This isolated worker needs a slot on its topology's supervisors or a free one, and there are 0"
        )
    together = f"Its tenant is at its node limit, so the {counted(workers, 'worker')} here must move together"
    if batch and batch < workers:
        return f"{together}, but drain_batch is {batch:,}"
    return f"{together}, which the free pool, this round's batch or max_restarting does not allow"


def _to_itself(supervisors: int) -> str:
    return f"It needs {counted(supervisors, 'supervisor')} to itself"


def _explained(opening: str, obstacle: Obstacle, room: str = "free") -> str:
    if obstacle.round_robin:
        most = f", and at most {obstacle.isolated_nodes:,}" if obstacle.isolated_nodes else ""
        opening += f" As a round-robin topology it takes only supervisors that hold no other{most}."
    detail = _component(obstacle, room)
    return f"{opening} {detail}" if detail else opening.removesuffix(".")


def _component(obstacle: Obstacle, room: str) -> str:
    """Empty if the component would fit, as when only the total is short."""
    if obstacle.places >= obstacle.unplaced and obstacle.shortfall:
        return ""
    executors, needs = counted(obstacle.unplaced, "executor"), _needs(obstacle.causes)
    unit = "a worker, given min_worker_cpu" if obstacle.min_worker_cpu else "each executor"
    opening = f"{obstacle.component} needs {needs} for {unit}" if needs else obstacle.component
    if not obstacle.alone:
        opening = f"With the rest placed, {opening}{', and' if needs else ''} has {executors} left over"
    elif not needs:
        opening = f"{opening} has {executors} to place"
    parts = [_ruled_out(obstacle.causes, room)] if obstacle.causes else []
    if obstacle.with_room:
        verb = "has" if obstacle.with_room == 1 else "have"
        holders = f"{obstacle.with_room:,}" if parts else counted(obstacle.with_room, "supervisor")
        parts.append(f"{holders} {verb} room for {obstacle.places:,} of its {executors}")
    if obstacle.isolated_nodes and obstacle.isolated_nodes < obstacle.with_room:
        parts.append(f"with isolated_nodes at {obstacle.isolated_nodes:,}")
    if obstacle.max_per_node and obstacle.with_room:
        parts.append(f"with max_per_node at {obstacle.max_per_node:,}")
    return f"{opening}: {', '.join(parts) or 'there are no supervisors'}"


def _needs(causes: list[Cause]) -> str:
    return _amounts({c.cause: c.needed for c in causes if c.needed is not None and c.most_free is not None})


def _amounts(amounts: dict[str, float]) -> str:
    *others, last = [_amount(name, amount) for name, amount in amounts.items()] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def _amount(resource: str, amount: float) -> str:
    name = {"cpu": "", "slots": "", "memory": " of memory"}.get(resource, f" {resource}")
    return _figure(resource, amount, ceil) + name


def _figure(resource: str, amount: float, rounding: Callable[[float], int]) -> str:
    """Needs are rounded up and room down, so that too little never reads the same as enough."""
    if resource == "cpu":
        return counted(amount / 100, "core")
    if resource == "memory":
        return f"{amount:,.12g} MB" if amount < 1024 else f"{rounding(amount * 100 / 1024) / 100:,.12g} GiB"
    return counted(amount, "slot") if resource == "slots" else f"{amount:,.12g}"


def _ruled_out(causes: list[Cause], room: str) -> str:
    parts: list[str] = []
    for cause in causes:
        who = f"{cause.supervisors:,}" if parts else counted(cause.supervisors, "supervisor")
        has, is_ = ("has", "is") if cause.supervisors == 1 else ("have", "are")
        if cause.most_free is not None:
            resource = "CPU" if cause.cause == "cpu" else cause.cause
            most = _figure(cause.cause, cause.most_free, floor)
            parts.append(f"{who} {has} too little {resource} {room} (the most is {most})")
        elif cause.cause == "slots":
            parts.append(f"{who} {has} no slot {room}")
        elif cause.cause == "max_per_node":
            parts.append(f"{who} {is_} at its max_per_node of {cause.needed:,.12g}")
        else:
            parts.append(f"{who} {is_} {STATES[cause.cause]}")
    return ", ".join(parts)
