"""One trial: a new installation, one fault after another, and then the checks."""

import json
import os
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.faults.clusters import SANDBOX, starting_snapshot
from benchmarks.faults.injuries import LEASE_SECONDS, Injuries
from benchmarks.faults.workload import Evidence, Workload
from benchmarks.rig.product import SETUPS


@dataclass
class Result:
    setup: str
    seed: int
    injected: Counter[str] = field(default_factory=Counter)
    happened: dict[str, dict[str, int]] = field(default_factory=dict)
    recoveries: list[float] = field(default_factory=list)  # seconds, from the end of each fault
    failures: list[str] = field(default_factory=list)
    evidence: dict[str, Evidence] = field(default_factory=dict)  # by cluster


def run_trial(
    setup: str,
    folder: Path,
    *,
    faults: int,
    seed: int,
    longest_freeze: float = 12,
    enough: threading.Event | None = None,
) -> Result:
    """Once `enough` is set, it injects no further fault, and goes on to the checks."""
    result, arguments = Result(setup, seed), _without_a_demo(folder) if setup == "sqlite" else []
    with SETUPS[setup](folder, *arguments, FAIRWEATHER_LEASE_SECONDS=str(LEASE_SECONDS)) as product:
        workload = Workload(product, seed)
        injuries = Injuries(product, workload.editors[SANDBOX], workload.nimbus, seed, longest_freeze)
        stage = "the start"
        try:
            workload.start()
            for stage in injuries.schedule(faults):
                if enough and enough.is_set():
                    break
                _log(folder, stage)
                workload.hurry()
                injuries.kinds[stage].inject()
                result.injected[stage] += 1
                ended = time.monotonic()
                workload.wait_for_recovery()
                result.recoveries.append(round(time.monotonic() - ended, 1))
            _log(folder, stage := "the end")
            workload.settle()
        except TimeoutError as error:  # it is never excused, but the load helps to tell its cause
            result.failures.append(f"{error} after {stage}, at a load average of {os.getloadavg()[0]:.0f}")
        finally:
            workload.stop()
        result.evidence = workload.evidence()
    result.failures += [failure for client in workload.clients for failure in client.failures]
    for name, evidence in result.evidence.items():
        result.failures += [f"{name}: {failure}" for failure in evidence.failures()]
        result.happened[name] = evidence.counts()
    nimbus = workload.nimbus
    result.happened["nimbus"] = {"plans applied": nimbus.plans_applied, "fallbacks": nimbus.fallbacks}
    result.happened["caught in flight"] = dict(injuries.caught)
    return result


def _without_a_demo(folder: Path) -> list[object]:
    folder.mkdir(parents=True, exist_ok=True)
    (file := folder / "idle.json").write_text(json.dumps(starting_snapshot("idle")))
    return ["--load", file]


def _log(folder: Path, stage: str) -> None:
    """In UTC, as the product's logs beside it are."""
    with (folder / "faults.log").open("a") as log:
        print(time.strftime("%F %T", time.gmtime()), stage, file=log)
