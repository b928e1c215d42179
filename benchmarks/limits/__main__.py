"""Sends the worst inputs to one `serve`, and gives the costliest snapshots to every other way in.

Exits with 1 if one is not refused, or if refusing it takes more memory than the cap.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

from benchmarks.limits.bodies import CHANGES, FORMS, SNAPSHOTS
from benchmarks.plugin import MAKE_MANAGED
from benchmarks.rig.product import Product, one_process

CAP_MEGABYTES = 600
COSTLIEST = "One name", "Last, after regions"  # in memory, and in time
JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded", "Cookie": "csrftoken=" + "a" * 32}
# A child's peak starts from its parent's, so a command is run by a parent that holds nothing.
PEAK_OF_COMMAND = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""

Result = tuple[bool, float, float]  # whether it was refused, seconds, and the peak in MB
Way = Callable[[bytes], Result]


def request(product: Product, method: str, route: str, **options: Any) -> Result:
    server = product.processes["serve"]
    assert server.child
    Path(f"/proc/{server.child.pid}/clear_refs").write_text("5")  # starts its peak afresh
    started = time.perf_counter()
    status = product.api.request(method, route, **options).status_code
    return status in (400, 413), time.perf_counter() - started, server.peak_megabytes()


def command(product: Product, name: str, body: bytes) -> Result:
    file = product.folder / "input.json"
    file.write_bytes(body)
    started = time.perf_counter()
    line = [sys.executable, "-c", PEAK_OF_COMMAND, *product.command, name, str(file)]
    status, peak = subprocess.run(line, env=product.environment, capture_output=True).stdout.split()
    return int(status) == 2, time.perf_counter() - started, float(peak)


def trials(product: Product) -> Iterator[tuple[str, Way, str, Callable[[], bytes]]]:
    def sender(method: str, route: str, headers: dict[str, str] = JSON) -> Way:
        return lambda body: request(product, method, route, content=body, headers=headers)

    product.manage("shell", "-c", MAKE_MANAGED.format(name="managed"))
    token = product.api.post("clusters/managed/exchange/tokens/", json={"name": "limits"}).json()["token"]
    other_ways: dict[str, Way] = {
        "Upload": lambda body: request(product, "POST", "imports/", files={"files": ("big.json", body)}),
        "Exchange": sender("POST", "clusters/managed/exchange/", JSON | {"Authorization": f"Bearer {token}"}),
        "`plan`": partial(command, product, "plan"),
        "`load`": partial(command, product, "load"),
    }
    for label, body in SNAPSHOTS.items():
        once = cache(body)
        yield "POST a snapshot", sender("POST", "clusters/"), label, once
        for name, way in other_ways.items() if label in COSTLIEST else ():
            yield name, way, label, once
    for label, body in CHANGES.items():
        yield "POST changes", sender("POST", "clusters/small/changes/"), label, body
    yield "PUT a supervisor", sender("PUT", "clusters/small/supervisors/n/"), "Size", CHANGES["Size"]
    yield "Sign in", sender("POST", product.url + "/sign-in/", FORM), "Size", FORMS["Size"]


def run(folder: Path, words: list[str]) -> bool:
    small = folder / "small.json"
    small.write_text('{"format":1,"name":"small"}')
    passed = True
    with one_process(folder, "--load", small) as product:
        print("| Way in | Input | Seconds | Peak MB | Verdict |\n|---|---|---|---|---|")
        for name, way, label, body in trials(product):
            if not words or any(word in f"{name} {label}" for word in words):
                refused, seconds, peak = way(body())
                verdict = "not refused" if not refused else "over the cap" if peak > CAP_MEGABYTES else "ok"
                print(f"| {name} | {label} | {seconds:.1f} | {peak:,.0f} | {verdict} |", flush=True)
                passed = passed and verdict == "ok"
    return passed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.limits", description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD", help="run only the rows that have one of these")
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not run(Path(temporary), parser.parse_args().words))
