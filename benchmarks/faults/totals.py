"""Adds up trials: `python -m benchmarks.faults.totals FILE...`, where each line is one trial's output."""

import fileinput
import json
import statistics
from collections import Counter

from benchmarks.faults.clusters import Json


def total(trials: list[Json]) -> Json:
    happened: dict[str, Counter[str]] = {}
    for trial in trials:
        for subject, counts in trial["happened"].items():
            happened.setdefault(subject, Counter()).update(counts)
    injected = sum((Counter(trial["injected"]) for trial in trials), Counter[str]())
    recoveries = [seconds for trial in trials for seconds in trial["recoveries"]]
    return {
        "seeds": sorted(trial["seed"] for trial in trials),
        "faults": injected.total(),
        "injected": injected,
        "happened": happened,
        "recovery": {"median": statistics.median(recoveries), "slowest": max(recoveries)},
        "failures": [f"seed {trial['seed']}: {failure}" for trial in trials for failure in trial["failures"]],
    }


if __name__ == "__main__":
    with fileinput.input() as lines:
        trials = [json.loads(line) for line in lines]
    setups = sorted({trial["setup"] for trial in trials})
    print(json.dumps({name: total([t for t in trials if t["setup"] == name]) for name in setups}, indent=2))
