"""Plans a folder of snapshots, and prints time, peak memory and quality beside Storm's.

Exits 1 if a plan has a fault or a doubt, or a scenario misses its target.
"""

import argparse
import json
import resource
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from math import inf
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import msgspec

from apps.engine.planner import plan
from apps.engine.validation import parse_snapshot
from benchmarks import scenarios, targets
from benchmarks.checker.check_plan import check, figures
from benchmarks.checker.layout import Layout
from benchmarks.peer import Storm

Json = dict[str, Any]
COLUMNS = (
    "Scenario",
    "Seconds",
    "CPU seconds",
    "Speed",
    "Peak MB",
    "Running",
    "Distance",
    "Ratio",
    "Excess ackers",
    "Acker workers",
    "Evicted",
    "Moved",
    "Verdict",
)
# Storm has no drain, and would need hours for tenfold.
WITHOUT_STORM = "rack-drain", "tenfold"


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scheduling", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="snapshots; by default the standard scenarios")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="run only these")
    parser.add_argument("--runs", type=int, default=5, help="each time is the fastest of this many")
    peers = parser.add_mutually_exclusive_group()
    peers.add_argument(
        "--storm", metavar="VERSION", help="run this Storm too, in place of the recorded plans"
    )
    peers.add_argument(
        "--rename", type=int, metavar="SEED", help="give everything names that sort differently"
    )
    return parser.parse_args()


def measure(path: Path, runs: int) -> tuple[bytes, float, int]:
    """The fastest plan, its least CPU time, and the peak memory of a process that did nothing else."""
    snapshot = parse_snapshot(path.read_bytes())
    fastest, cpu_seconds = None, inf
    for _ in range(runs):
        started = process_time()
        result = plan(snapshot)
        cpu_seconds = min(cpu_seconds, process_time() - started)
        fastest = result if fastest is None or result.seconds < fastest.seconds else fastest
    return msgspec.json.encode(fastest), cpu_seconds, peak_megabytes()


def peak_megabytes() -> int:
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, `ru_maxrss` starts from the parent's
        return int(status.read_text().split("VmHWM:")[1].split()[0]) // 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 2**20


def live_storm(version: str | None, scratch: Path) -> Storm | None:
    if version:
        try:
            storm = Storm(version, scratch)
        except (OSError, subprocess.CalledProcessError):
            print(f"Maven could not fetch Storm {version}.")
        else:
            print(f"In brackets: Storm {version}, run on this machine.\n")
            return storm
    print("In brackets: Storm 2.8.8's recorded plans. Their times come from another machine.\n")
    return None


def verdict(name: str, faults: list[str], ours: Json, done: dict[str, Json]) -> list[str]:
    misses = faults + ours.get("doubts", [])
    if name in targets.TARGETS and ours:
        misses += targets.quality_misses(name, ours) + targets.speed_misses(name, ours)
    if name == "tenfold" and ours:
        base = done.get("production-2", ours)["seconds"]
        misses += ["too slow"] * (ours["seconds"] > targets.TENFOLD_SLOWDOWN * base)
        misses += ["too much memory"] * (ours["megabytes"] > targets.TENFOLD_MEGABYTES)
    return misses


def row(name: str, ours: Json, theirs: Json, misses: list[str]) -> str:
    def both(figure: str, form: str) -> str:
        return f"{ours[figure]:{form}}" + (f" ({theirs[figure]:{form}})" if theirs else "")

    cells = [
        name,
        both("seconds", ".3g"),
        f"{ours['cpu_seconds']:.3g}",
        f"{ours['speedup']:,.{0 if ours['speedup'] >= 10 else 1}f}×" if theirs else "",
        str(ours["megabytes"]),
        f"{both('running', ',')} of {ours['topologies']:,}",
        both("distance", ".2f"),
        str(ours.get("distance_ratio") or ""),
        both("excess_ackers", ","),
        both("acker_workers", ","),
        both("evicted", ","),
        both("moved", ","),
        "; ".join(misses[:3]) or "ok",
    ]
    return f"| {' | '.join(cells)} |"


def run(options: argparse.Namespace, scratch: Path) -> bool:
    folder = options.folder or scratch / "scenarios"
    if not options.folder:
        scenarios.write_all(folder)
    storm = live_storm(options.storm, scratch)
    print(f"| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    done: dict[str, Json] = {}
    passed = True
    for path in sorted(p for p in folder.glob("*.json") if not options.only or p.stem in options.only):
        name, snapshot = path.stem, json.loads(path.read_bytes())
        live = storm and name not in WITHOUT_STORM
        peer = storm.plan(path, options.runs) if storm and live else scenarios.recorded_plan(name)
        if options.rename is not None:
            snapshot, peer = scenarios.renamed(snapshot, peer, options.rename)
            path = scratch / "renamed.json"
            path.write_text(json.dumps(snapshot), encoding="utf-8")
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            result, cpu_seconds, megabytes = pool.submit(measure, path, options.runs).result()
        faults, ours = check(snapshot, json.loads(result), peer)
        if not ours:
            sys.exit(f"{name}: {faults[0]}")
        ours |= {"megabytes": megabytes, "cpu_seconds": cpu_seconds}
        before = Layout(snapshot, snapshot.get("workers", []))
        theirs = figures(peer, before, Layout(snapshot, peer["workers"])) if peer else {}
        misses = verdict(name, faults, ours, done)
        print(row(name, ours, theirs, misses), flush=True)
        done[name], passed = ours, passed and not misses
    return passed


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        sys.exit(not run(arguments(), Path(temporary)))
