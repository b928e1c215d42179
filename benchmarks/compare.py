"""Plans every scenario, and random clusters, with this checkout and with another, side by side.

The two take turns, and each time is the least CPU time of its runs. Exits 1 if any plan differs in
more than `seconds`, or if this checkout is over 10% slower on a scenario.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import scenarios
from tests.engine import clusters

HERE = Path(__file__).resolve().parents[1]
MOST_SLOWDOWN = 1.1
# Runs in each checkout, so it uses only what every release has. One snapshot a line, and one answer.
PLANNER = """
import hashlib, sys, time, msgspec
from apps.engine.planner import plan
from apps.engine.validation import parse_snapshot
for line in sys.stdin.buffer:
    snapshot = parse_snapshot(line)
    started = time.process_time()
    result = plan(snapshot)
    seconds = time.process_time() - started
    text = msgspec.json.encode(msgspec.structs.replace(result, seconds=0))
    del snapshot, result
    print(hashlib.sha256(text).hexdigest(), seconds, flush=True)
"""


def checkout(name: str, scratch: Path) -> Path:
    if Path(name, "apps/engine").is_dir():
        return Path(name)
    archive = subprocess.run(["git", "archive", name, "apps"], cwd=HERE, stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-x"], cwd=scratch, input=archive.stdout, check=True)
    return scratch


def side_by_side(
    planners: list["subprocess.Popen[str]"], snapshot: dict[str, Any], runs: int
) -> tuple[bool, float, float]:
    """Whether all the plans are the same, and each planner's least CPU time."""
    line, digests = json.dumps(snapshot), set()
    times: list[list[float]] = [[], []]
    for _ in range(runs):
        for planner, seconds in zip(planners, times, strict=True):
            assert planner.stdout
            print(line, file=planner.stdin, flush=True)
            digest, elapsed = planner.stdout.readline().split()
            digests.add(digest)
            seconds.append(float(elapsed))
    return len(digests) == 1, min(times[0]), min(times[1])


def random_clusters(count: int) -> Iterator[dict[str, Any]]:
    """Every fourth is multitenant."""
    generate: Any = clusters.cluster
    return (generate(Random(seed), "resource-aware" if seed % 4 else "multitenant") for seed in range(count))


def compare(planners: list["subprocess.Popen[str]"], options: argparse.Namespace) -> bool:
    passed = True
    print("| Scenario | CPU seconds | The other's | Ratio | Plan |\n|---|---|---|---|---|")
    for name in options.only:
        same, ours, theirs = side_by_side(planners, scenarios.scenario(name), options.runs)
        verdict = "same" if same else "differs"
        print(f"| {name} | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} | {verdict} |", flush=True)
        passed = passed and same and ours <= MOST_SLOWDOWN * theirs
    results = [side_by_side(planners, snapshot, 1) for snapshot in random_clusters(options.random)]
    differing = [seed for seed, (same, _, _) in enumerate(results) if not same]
    if results:
        ours, theirs = (sum(result[side] for result in results) for side in (1, 2))
        verdict = f"seeds {differing} differ" if differing else "same"
        print(f"| {len(results):,} random | {ours:.3g} | {theirs:.3g} | {ours / theirs:.2f} | {verdict} |")
    return passed and not differing


def main() -> bool:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("other", help="a checkout's folder, or a git revision")
    names = list(scenarios.SCENARIOS)
    parser.add_argument("--only", nargs="*", choices=names, default=names, help="only these scenarios")
    parser.add_argument("--runs", type=int, default=7, help="of each scenario on each side")
    parser.add_argument("--random", type=int, default=3000, metavar="COUNT", help="how many random clusters")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch, ExitStack() as stack:
        command, pipe = [sys.executable, "-c", PLANNER], subprocess.PIPE
        planners = [
            stack.enter_context(subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True))
            for folder in (HERE, checkout(options.other, Path(scratch)))
        ]
        return compare(planners, options)


if __name__ == "__main__":
    sys.exit(not main())
