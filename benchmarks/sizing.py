"""Advises on CPU from the first week of each trace, and judges the advice on the second.

python -m benchmarks.sizing [FOLDER]

A trace is a CSV file of `timestamp,value`, with a value every five minutes. It becomes the samples of a
topology with one executor, which are stored, rolled up and advised on as any others are.
"""

import csv
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.rig.scratch import scratch_database
from benchmarks.scenarios import SHARED

Trace = list[tuple[datetime, float]]
WEEK = timedelta(days=7)
FIRST_REQUEST = 1000  # far from any advice, so that none is "close enough"


class Verdict(NamedTuple):
    request: float
    short: int  # samples of the second week that were above the request
    samples: int

    def __str__(self) -> str:
        return f"{self.request:8.1f} {self.short / self.samples:7.1%}"


def weeks_of(file: Path) -> tuple[Trace, Trace]:
    with file.open() as lines:
        trace = [
            (datetime.fromisoformat(row["timestamp"]).replace(tzinfo=UTC), float(row["value"]))
            for row in csv.DictReader(lines)
        ]
    split = trace[0][0] + WEEK
    return [row for row in trace if row[0] < split], [row for row in trace if row[0] >= split]


def vpa_request(week: Trace) -> float:
    """Kubernetes VPA's rule: the 90th percentile, with a half-life of a day, plus 15%."""
    weights = [0.5 ** ((week[-1][0] - at) / timedelta(days=1)) for at, _ in week]
    return 1.15 * float(np.percentile([cpu for _, cpu in week], 90, weights=weights, method="inverted_cdf"))


def advised_request(name: str, week: Trace) -> float:
    from django.utils import timezone

    from apps.clusters.services.lifecycle import create_sandbox
    from apps.scheduling.selectors.sizing import sizing
    from apps.scheduling.services.rounds import run_round
    from tests.support import builders, measurements

    topology = builders.topology("clicks", executors=1, cpu=FIRST_REQUEST)
    snapshot = builders.snapshot(name=name, nodes=[builders.node("n1", cpu=100_000)], topologies=[topology])
    cluster = create_sandbox(snapshot=snapshot, actor="benchmark")
    run_round(cluster.pk, now=timezone.now())
    samples = [
        measurements.sample(at, seconds=300, cpu=cpu, components={"s": {"cpu": cpu}}) for at, cpu in week
    ]
    measurements.store(cluster, samples)
    measurements.roll_up()
    return sizing(cluster=cluster, topology=cluster.topologies.get()).evidence.components[0].cpu.advised


def judge(folder: Path) -> dict[str, list[Verdict]]:
    """VPA's verdict and ours, for each trace and then for `all`."""
    verdicts = {}
    for number, file in enumerate(sorted(folder.glob("*.csv"))):
        first, second = weeks_of(file)
        verdicts[file.stem] = [
            Verdict(request, sum(cpu > request for _, cpu in second), len(second))
            for request in (vpa_request(first), advised_request(f"trace-{number}", first))
        ]
    by_rule = zip(*verdicts.values(), strict=True)
    return verdicts | {"all": [Verdict(*map(sum, zip(*each, strict=True))) for each in by_rule]}


def main() -> None:
    with scratch_database():
        verdicts = judge(Path(sys.argv[1]) if sys.argv[1:] else SHARED / "traces")
    print(f"{'':30}{'VPA':>8} {'short':>7}{'ours':>10} {'short':>7}")
    for name, (vpa, ours) in verdicts.items():
        print(f"{name:30}{vpa}  {ours}")
    print(f"total request: {ours.request / vpa.request:.2f} times VPA's")
    raise SystemExit(ours.short >= vpa.short or ours.request > 2 * vpa.request)


if __name__ == "__main__":
    main()
