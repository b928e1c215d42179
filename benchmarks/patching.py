"""Patches every host of production-2, round by round, and checks the targets.

    python -m benchmarks.patching [--max-hosts N] [--max-restarting SHARE] [--production N]

A worker works once it is placed, and a host is patched in the round after it is empty.
"""

import argparse
import sys
import time
from collections import Counter
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from apps.engine.difference import by_topology, missing
from apps.engine.maintenance import forecast, next_hosts
from apps.engine.planner import plan
from apps.engine.snapshot import Maintenance, Snapshot
from apps.engine.validation import parse_snapshot
from benchmarks.checker.layout import Layout
from benchmarks.scenarios import production

MOST_RESTARTS, MOST_DISTANCE = 1.02, 1.06


@dataclass
class Patched:
    snapshot: Snapshot
    rounds: int = 0
    restarts: int = 0
    stopped: int = 0  # topologies, summed over the rounds
    over_share: int = 0  # likewise: those with more workers restarted than the share allows


def patch(snapshot: Snapshot, max_hosts: int) -> Patched:
    """Runs the snapshot's one maintenance until no host can go on."""
    [job] = snapshot.maintenances or ()
    result, hosts = Patched(snapshot), {supervisor.id: supervisor.host for supervisor in snapshot.supervisors}
    sizes, has_place = by_topology(snapshot.workers), True
    while True:
        if has_place:
            taken = next_hosts(snapshot, job.name, max_hosts - len(job.draining))
            job = replace(job, draining=job.draining + taken, to_come=sorted(set(job.to_come) - set(taken)))
            snapshot = replace(snapshot, draining=job.draining, maintenances=[job])
        planned = plan(snapshot)
        restarted = Counter(worker.topology for worker in missing(snapshot.workers, planned.workers))
        result.rounds += 1
        result.restarts += restarted.total()
        result.stopped += sum(planned.topologies[key].state != "running" for key in sizes)
        result.over_share += sum(n > max(1, job.max_restarting * sizes[key]) for key, n in restarted.items())
        busy = {hosts[worker.supervisor] for worker in planned.workers}
        ready = [host for host in job.draining if host not in busy]
        job = replace(job, draining=[h for h in job.draining if h in busy], patched=job.patched + ready)
        snapshot = replace(snapshot, workers=planned.workers, draining=job.draining, maintenances=[job])
        has_place = bool(ready)
        if not ready and not restarted:
            result.snapshot = snapshot
            return result


def distance(snapshot: Snapshot) -> float:
    document = msgspec.to_builtins(snapshot)
    layout = Layout(document, document["workers"])
    distances = [found for name in layout.running() if (found := layout.distance(name)) is not None]
    return float(sum(distances) / len(distances))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--production", type=int, default=2)
    parser.add_argument("--max-hosts", type=int, default=50)
    parser.add_argument("--max-restarting", type=float, default=0.1)
    options = parser.parse_args()
    empty = parse_snapshot(production(options.production))
    hosts = sorted({supervisor.host for supervisor in empty.supervisors})
    job = Maintenance("all", to_come=hosts, max_restarting=options.max_restarting)
    start = replace(empty, workers=plan(empty).workers, maintenances=[job])

    began = time.process_time()
    expected = forecast(start, job.name, options.max_hosts)
    print(
        f"Forecast in {time.process_time() - began:.2f} s of CPU: {len(expected.waves):,} waves, "
        f"{expected.restarts:,} restarts, {len(expected.stuck):,} hosts stuck"
    )
    result = patch(start, options.max_hosts)
    [done] = result.snapshot.maintenances or ()
    each, ratio = result.restarts / len(start.workers), distance(result.snapshot) / distance(start)
    print(
        f"Patched {len(done.patched):,} of {len(hosts):,} hosts in {result.rounds:,} rounds: "
        f"{result.restarts:,} restarts of {len(start.workers):,} workers ({each:.3f} each), "
        f"distance {ratio - 1:+.1%}, {result.stopped} stopped, {result.over_share} over their share"
    )
    met = len(done.patched) == len(hosts) and each <= MOST_RESTARTS and ratio <= MOST_DISTANCE
    return 0 if met and not result.stopped and not result.over_share else 1


if __name__ == "__main__":
    sys.exit(main())
