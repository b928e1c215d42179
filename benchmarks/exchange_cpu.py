"""Measures the CPU time that `serve` spends on an exchange, recording included.

python -m benchmarks.exchange_cpu SCENARIO [--against CHECKOUT]

With `--against`, another checkout's server takes the same calls in turn, and it exits with 1 if our idle
exchange costs more than half of that one's.
"""

import argparse
import json
import sqlite3
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

import psutil

from benchmarks import plugin
from benchmarks.rig.processes import ROOT, wait_for
from benchmarks.rig.product import Product, one_process
from benchmarks.scenarios import SCENARIOS, scenario

IDLE_ROUNDS = 12
QUIET_SECONDS = 10
TARGET = 0.5


class Nimbus:
    """Posts whole snapshots whose uptimes grow, as the plug-in does, and applies each plan."""

    def __init__(self, product: Product, name: str) -> None:
        self.product, self.facts, self.calls = product, scenario(name), 0
        token = plugin.manage(product, name, scenario(name)).read_text()
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        self.client = product.client(f"/api/v1/clusters/{name}/", headers=headers)
        child = product.processes["serve"].child
        assert child
        self.server = psutil.Process(child.pid)

    def cpu(self) -> float:
        return sum(self.server.cpu_times()[:2])

    def round(self, background: float) -> float:
        """CPU seconds until it is recorded, less the `background` share that the server uses anyway."""
        for topology in self.facts["topologies"]:
            topology["uptime"] = topology.get("uptime", 0) + 10
        body = json.dumps(self.facts, separators=(",", ":"))
        cpu, started = self.cpu(), time.monotonic()
        reply = self.client.post("exchange/", content=body, timeout=600).raise_for_status()
        wait_for(self._recorded, "the call to be recorded", seconds=900)
        spent = self.cpu() - cpu - background * (time.monotonic() - started)
        self.facts["workers"] = reply.json()["plan"]["workers"]
        self.calls += 1
        return spent

    def _recorded(self) -> bool:
        """It asks the database, which costs the server nothing."""
        with closing(sqlite3.connect(self.product.folder / "data/db.sqlite3", timeout=60)) as database:
            [(last, waiting)] = database.execute("SELECT MAX(id), SUM(NOT recorded) FROM storm_exchange")
        return bool(last and last > self.calls and not waiting)


def background_share(nimbuses: list[Nimbus]) -> list[float]:
    before = [nimbus.cpu() for nimbus in nimbuses]
    time.sleep(QUIET_SECONDS)
    return [(nimbus.cpu() - cpu) / QUIET_SECONDS for nimbus, cpu in zip(nimbuses, before, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario", choices=SCENARIOS)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    options = parser.parse_args()
    checkouts = [ROOT, *filter(None, [options.against])]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        empty = Path(folder, "empty.json")  # in place of the demo
        empty.write_text('{"format": 1, "name": "empty"}')
        nimbuses = []
        for index, checkout in enumerate(checkouts):
            command = (sys.executable, str(checkout.resolve() / "manage.py"))
            product = stack.enter_context(
                one_process(Path(folder, str(index)), "--load", empty, command=command)
            )
            nimbuses.append(Nimbus(product, options.scenario))
        shares = background_share(nimbuses)
        rounds = [
            [nimbus.round(share) for nimbus, share in zip(nimbuses, shares, strict=True)]
            for _ in range(2 + IDLE_ROUNDS)
        ]
    idle = [statistics.mean(each) for each in zip(*rounds[2:], strict=True)]
    for checkout, first, second, mean, share in zip(checkouts, *rounds[:2], idle, shares, strict=True):
        print(
            f"{checkout}: first {first:.2f} s, second {second:.2f} s, idle {mean:.3f} s; "
            f"with no calls, {share:.1%} of a core"
        )
    if options.against:
        print(f"Idle: {idle[0] / idle[1]:.2f} of the other's, and the target is {TARGET}")
        sys.exit(idle[0] > TARGET * idle[1])


if __name__ == "__main__":
    main()
