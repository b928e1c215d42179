"""Tuples that cross workers when placement knows the traffic, against when it counts every stream alike.

Each topology is generated: a random graph whose streams' rates are log-normal, so that a few carry most
of the tuples. It is planned twice on the same cluster, with its weights and without.
"""

import argparse
import time
from random import Random
from statistics import median

from msgspec.structs import replace

from apps.engine.planner import plan
from apps.engine.snapshot import Component, Snapshot, Supervisor, Topology, Worker

SKEW = 2  # the standard deviation of a rate's logarithm


def generated_topology(random: Random, name: str) -> Topology:
    components: list[Component] = []
    traffic: dict[str, dict[str, float]] = {}
    most = random.choice([1, 2, 4, 8])
    for number in range(random.randint(4, 14)):
        sources = random.sample([c.id for c in components], min(number, random.choice([1, 1, 2, 3])))
        cpu, heap = random.choice([10, 20, 50]), random.choice([64, 128, 256])
        components.append(Component(f"c{number}", random.randint(1, most), None, cpu, heap, inputs=sources))
        for source in sources:
            traffic.setdefault(source, {})[f"c{number}"] = min(round(random.lognormvariate(5, SKEW), 3), 1e6)
    if random.random() < 0.5:
        components.append(Component("__acker", random.randint(1, 4), "system"))
    return Topology(name, "tenant", components, max_heap=random.choice([768, 2048]), traffic=traffic)


def generated_cluster(seed: int, topologies: int = 10, supervisors: int = 30) -> Snapshot:
    random = Random(seed)
    return Snapshot(
        format=1,
        name="skewed",
        supervisors=[
            Supervisor(f"n{n}", f"n{n}", list(range(6700, 6708)), 800, 8192) for n in range(supervisors)
        ],
        topologies=[generated_topology(random, f"t{n}") for n in range(topologies)],
    )


def unweighted(snapshot: Snapshot) -> Snapshot:
    return replace(snapshot, topologies=[replace(t, traffic={}) for t in snapshot.topologies])


def tuples_crossing(topology: Topology, workers: list[Worker]) -> float:
    """Counted here, and not by the planner's own code. An executor sends evenly to all of its target's."""
    executors = {c.id: c.executors for c in topology.components}
    own = [worker.executors for worker in workers if worker.topology == topology.id]
    return sum(
        rate * held.get(source, 0) / executors[source] * (1 - held.get(target, 0) / executors[target])
        for source, targets in topology.traffic.items()
        for target, rate in targets.items()
        for held in own
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clusters", type=int, default=100, help="each has ten topologies")
    pairs, seconds = [], [0.0, 0.0]
    for seed in range(parser.parse_args().clusters):
        snapshot, plans = generated_cluster(seed), []
        for index, one in enumerate((unweighted(snapshot), snapshot)):
            started = time.process_time()
            plans.append(plan(one).workers)
            seconds[index] += time.process_time() - started
        pairs += [[tuples_crossing(t, workers) for workers in plans] for t in snapshot.topologies]
    ratios = [after / before for before, after in pairs if before]
    ratio = sum(after for _, after in pairs) / sum(before for before, _ in pairs)
    print(f"{len(pairs):,} topologies, of which {len(ratios):,} have several workers")
    print(f"tuples crossing workers, weighted / unweighted: {ratio:.2f} in all, median {median(ratios):.2f}")
    print(f"better: {sum(r < 0.999 for r in ratios):,}, worse: {sum(r > 1.001 for r in ratios):,}")
    print(f"CPU seconds of planning: {seconds[0]:.2f} unweighted, {seconds[1]:.2f} weighted")
    raise SystemExit(ratio >= 1)


if __name__ == "__main__":
    main()
