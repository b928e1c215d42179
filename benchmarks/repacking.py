"""Repacks the aged clusters, then churns production-3 with `repack_moves` on, and checks the targets.

    python -m benchmarks.repacking [--seeds N] [--first-seed N] [--repack-moves N]

In each round of the churn two random topologies leave, and the two that left before come back.
"""

import argparse
import json
import sys
import time
from dataclasses import dataclass
from random import Random

import msgspec
from msgspec.structs import replace

from apps.engine.charges import requested
from apps.engine.difference import compare
from apps.engine.planner import plan
from apps.engine.snapshot import Snapshot
from apps.engine.validation import parse_snapshot
from benchmarks.checker.check_plan import check
from benchmarks.scenarios import SHARED, production

REPACK_MOVES, ROUNDS = 60, 100
MOST_MOVES, MOST_SECONDS, LEAST_SERVED = 45, 1, 0.99


def aged(name: str) -> bool:
    document = json.loads((SHARED / f"clusters/{name}.json").read_bytes())
    document["settings"]["repack_moves"] = REPACK_MOVES
    snapshot, began = parse_snapshot(document), time.process_time()
    planned = plan(snapshot)
    seconds = time.process_time() - began
    faults, figures = check(document, msgspec.to_builtins(planned))
    print(
        f"{name}: {figures['running']} of {figures['topologies']} run after {figures['restarted']} moves, "
        f"planned in {seconds:.2f} s of CPU",
        *faults,
        *figures["doubts"],
    )
    all_run = figures["running"] == figures["topologies"]
    return all_run and not faults and figures["restarted"] <= MOST_MOVES and seconds < MOST_SECONDS


@dataclass
class Churned:
    asked: int = 0  # CPU, summed over the rounds
    served: int = 0
    moves: int = 0  # of repacks
    most_moves: int = 0  # in one round
    other_restarts: int = 0
    evictions: int = 0


def churn(full: Snapshot, seed: int) -> Churned:
    random, result = Random(seed), Churned()
    cpu = {topology.id: requested(topology)[0] for topology in full.topologies}
    snapshot = replace(full, workers=plan(full).workers)
    for _ in range(ROUNDS):
        gone = {topology.id for topology in random.sample(snapshot.topologies, 2)}
        topologies = [topology for topology in full.topologies if topology.id not in gone]
        workers = [worker for worker in snapshot.workers if worker.topology not in gone]
        planned = plan(replace(full, topologies=topologies, workers=workers))
        snapshot = replace(full, topologies=topologies, workers=planned.workers)
        moves = len(planned.moves or ())
        result.asked += sum(cpu[topology.id] for topology in topologies)
        result.served += sum(cpu[key] for key, o in planned.topologies.items() if o.state == "running")
        result.moves += moves
        result.most_moves = max(result.most_moves, moves)
        result.other_restarts += compare(topologies, workers, planned.workers).restarted - moves
        result.evictions += len(planned.evictions)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=12)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--repack-moves", type=int, default=REPACK_MOVES)
    options = parser.parse_args()
    met = [aged("aged-1"), aged("aged-2")]
    full = parse_snapshot(production(3))
    full = replace(full, settings=replace(full.settings, repack_moves=options.repack_moves))
    print(
        "| Seed | CPU served | Repack moves | Most in a round | Other restarts | Evictions |\n"
        + "|---" * 6
        + "|"
    )
    for seed in range(options.first_seed, options.first_seed + options.seeds):
        r = churn(full, seed)
        figures = seed, f"{r.served / r.asked:.2%}", r.moves, r.most_moves, r.other_restarts, r.evictions
        print("|", " | ".join(map(str, figures)), "|", flush=True)
        met.append(r.served >= LEAST_SERVED * r.asked)
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
