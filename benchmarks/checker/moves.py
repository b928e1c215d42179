"""The moves that a plan made by its own choice: drains, maintenance and repacks, and their pace."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import inf

from benchmarks.checker.layout import Json, Layout


def repacked_slots(plan: Json) -> set[tuple[str, int]]:
    return {(m["supervisor"], m["port"]) for m in plan.get("moves", []) if m["cause"] == "repack"}


def kept_room_for(plan: Json) -> set[str]:
    return {name for name, outcome in plan["topologies"].items() if outcome.get("code") == "repacking"}


def maintenance_of(layout: Layout, supervisor: str) -> Json | None:
    host, snapshot = layout.host(supervisor), layout.snapshot
    jobs = snapshot.get("maintenances", []) if host in snapshot.get("draining", []) else []
    return next((job for job in jobs if host in job.get("draining", [])), None)


def most_restarting(before: Layout, worker: Json) -> float:
    """How many of its topology's workers may be restarting if it moves. 0 if it may not move at all."""
    settings, job = before.snapshot.get("settings", {}), maintenance_of(before, worker["supervisor"])
    if settings.get("hold") or settings.get("moves_paused") or (job and job.get("paused")):
        return 0
    share = job.get("max_restarting", 0.1) if job else settings.get("max_restarting")
    if share is None or share == 1:
        return inf
    return max(1, int(share * len(before.by_topology[worker["topology"]]) + 1e-6))


def could_move(before: Layout, after: Layout, worker: Json) -> bool:
    """Whether the pace would have let this worker move too."""
    own = after.by_topology[worker["topology"]]
    down = [w for w in own if not before.has(w) or before.slots[w["supervisor"], w["port"]].get("restarting")]
    return len(down) + (worker not in down) <= most_restarting(before, worker)


def move_faults(plan: Json, before: Layout, after: Layout) -> Iterator[str]:
    moves: list[Json] = plan.get("moves", [])
    slots = [(move["supervisor"], move["port"]) for move in moves]
    if len(set(slots)) < len(slots) or not before.slots.keys() >= set(slots):
        yield "a move names a slot twice, or one that had no worker"
        return
    if any("restarting" in worker for worker in after.workers):
        yield "a plan marks a worker as restarting"
    moved = defaultdict(list)
    for move, slot in zip(moves, slots, strict=True):
        moved[move["topology"]].append(before.slots[slot])
        yield from (f"{slot[0]}:{slot[1]} {fault}" for fault in _faults_of(move, before, after))
    for name, workers in moved.items():
        down = [w for w in before.by_topology[name] if w in workers or (w.get("restarting") and after.has(w))]
        if len(down) > max(most_restarting(before, worker) for worker in workers):
            yield f"{name} has more workers restarting than max_restarting allows"
    yield from _repack_faults(plan, before, after)


def _faults_of(move: Json, before: Layout, after: Layout) -> Iterator[str]:
    worker, job = before.slots[move["supervisor"], move["port"]], maintenance_of(before, move["supervisor"])
    is_draining = before.host(move["supervisor"]) in before.snapshot.get("draining", [])
    if move["cause"] != ("maintenance" if job else "drain" if is_draining else "repack"):
        yield "has the wrong cause"
    if move["topology"] != worker["topology"] or (job and move["for"] != job["name"]):
        yield "names the wrong topology or maintenance"
    if not most_restarting(before, worker):
        yield "moves on hold, or while moves are paused"
    if move["to"] == move["supervisor"] or after.host(move["to"]) in after.snapshot.get("draining", []):
        yield "goes nowhere, or to a draining host"
    if move["cause"] == "repack":
        arrived = [w for w in after.on[move["to"]] if w["topology"] == worker["topology"]]
        if worker["executors"] not in [w["executors"] for w in arrived]:
            yield "does not arrive whole"


def _repack_faults(plan: Json, before: Layout, after: Layout) -> Iterator[str]:
    snapshot, running, settings = before.snapshot, after.running(), before.snapshot.get("settings", {})
    agreed = {
        (repack["topology"], move["supervisor"], move["port"], move["to"])
        for repack in snapshot.get("repacks", [])
        for move in repack["moves"]
    }
    moves = [move for move in plan.get("moves", []) if move["cause"] == "repack"]
    if sum((m["for"], m["supervisor"], m["port"], m["to"]) not in agreed for m in moves) > (
        settings.get("repack_moves") or 0
    ):
        yield "the round repacks more workers than repack_moves allows"
    for name in Counter(move["for"] for move in moves).keys() - running - kept_room_for(plan):
        yield f"workers moved for {name}, which neither starts nor has its room kept"
    for name in {move["topology"] for move in moves} - running:
        yield f"{name} was repacked, and does not run"
    is_paced = settings.get("moves_paused") or settings.get("max_restarting") not in (None, 1)
    if kept_room_for(plan) and not is_paced:
        yield "a repack is unfinished, though nothing limits its pace"
