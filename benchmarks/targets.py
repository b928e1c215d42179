"""What the planner must reach on each scenario. Tests hold it to the quality, the benchmark to the speed."""

from math import inf
from typing import Any, NamedTuple


class Target(NamedTuple):
    running: int
    speedup: float = 0  # against Storm
    seconds: float = inf
    distance_ratio: float = inf
    evicted: int = 0
    moved: float = 0
    excess_ackers: float = inf  # above an even share of their topology's workers
    acker_workers: float = inf  # that hold only ackers


TARGETS = {
    "production-1": Target(40, speedup=200, distance_ratio=0.97, excess_ackers=343, acker_workers=30),
    "production-2": Target(45, speedup=200, distance_ratio=0.97, excess_ackers=1359, acker_workers=29),
    "production-3": Target(50, speedup=10, distance_ratio=0.9),
    "steady": Target(40, speedup=0.5),
    "arrival": Target(41, speedup=30),
    "host-loss": Target(40, speedup=30),
    "reclaim": Target(44, speedup=200, evicted=8, moved=22),
    "rack-loss": Target(40, speedup=200, moved=500),
    "rack-drain": Target(40, seconds=1, moved=inf),
    "multitenant": Target(45, speedup=0.5),
    "crowd": Target(1000, speedup=100),
    "tenfold": Target(450),
}
TENFOLD_SLOWDOWN = 15  # against production-2
TENFOLD_MEGABYTES = 1024
TREE_SLOWDOWN = 2  # of 5,000 tenants in a tree, against the same tenants flat


def quality_misses(name: str, figures: dict[str, Any]) -> list[str]:
    target = TARGETS[name]
    misses = [f"running below {target.running}"] * (figures["running"] < target.running)
    for figure in ("distance_ratio", "evicted", "moved", "excess_ackers", "acker_workers"):
        if (figures.get(figure) or 0) > getattr(target, figure):
            misses.append(f"{figure} above {getattr(target, figure)}")
    return misses


def speed_misses(name: str, figures: dict[str, Any]) -> list[str]:
    target = TARGETS[name]
    slow = figures.get("speedup", inf) < target.speedup or figures["seconds"] > target.seconds
    return ["too slow"] * slow
