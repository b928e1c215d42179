"""Sends the worst 64 MB inputs, each as the first request to a new `serve`. A file takes the same path.

python -m benchmarks.limits [WORD...]

Exits with 1 if one is not refused, or if refusing a snapshot that is past a limit takes more than the cap.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from apps.engine.snapshot import MAX_BYTES
from benchmarks.rig.product import one_process

CAP_MEGABYTES = 600
JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "application/x-www-form-urlencoded", "Cookie": "csrftoken=" + "a" * 32}
COMPONENT = '{"id":"s","executors":1}'


def filled(start: str, item: str, end: str) -> bytes:
    """A snapshot with as many of `item` as fit."""
    start = '{"format":1,"name":"big",' + start
    count = (MAX_BYTES - len(start.encode()) - len(end)) // (len(item) + 1)
    return (start + ",".join([item] * count) + end).encode()


def topology(components: int) -> str:
    return '{"id":"t","owner":"o","components":[' + ",".join([COMPONENT] * components) + "]}"


def late_amount() -> bytes:
    most = ",".join([topology(1000)] * 2000)
    return f'{{"format":1,"name":"big","topologies":[{most}],"tenants":[{{"name":"a","cpu":1e9}}]}}'.encode()


PAST_A_LIMIT: dict[str, Callable[[], bytes]] = {
    "size": lambda: b" " * (MAX_BYTES + 1),
    "supervisors": lambda: filled(
        '"supervisors":[', '{"id":"n","host":"h","ports":[],"cpu":1,"memory":1}', "]}"
    ),
    "topologies": lambda: filled('"topologies":[', topology(1), "]}"),
    "components": lambda: filled('"topologies":[{"id":"t","owner":"o","components":[', COMPONENT, "]}]}"),
    "executors": lambda: filled('"topologies":[', topology(1000), "]}"),
    "an amount, after 2,000,000 components": late_amount,
    "tenants": lambda: filled('"tenants":[', '{"name":"a"}', "]}"),
    # One such character makes Python keep the whole text at four bytes a character.
    "hosts, one with an emoji": lambda: filled('"blacklist":["\N{CLOUD WITH RAIN}",', '"ab"', "]}"),
    "a sign-in form": lambda: b"username=" + b"%41" * (MAX_BYTES // 3 - 3),
}
WITHIN_THE_LIMITS: dict[str, Callable[[], bytes]] = {
    "one list of 13 million unknown inputs": lambda: filled(
        '"topologies":[{"id":"t","owner":"o","components":[{"id":"s","executors":1,"inputs":[',
        '"ab"',
        "]}]}]}",
    ),
}


def measure(folder: Path, label: str, body: bytes) -> bool:
    route, headers = ("/sign-in/", FORM) if body.startswith(b"username") else ("/api/v1/clusters/", JSON)
    with one_process(folder) as product:
        product.get("clusters/")
        server, started = product.processes["serve"], time.perf_counter()
        idle = server.peak_megabytes()
        status = product.api.post(product.url + route, content=body, headers=headers).status_code
        seconds, peak = time.perf_counter() - started, server.peak_megabytes()
    print(f"{label}: {status} in {seconds:.1f} s; {peak:,.0f} MB at the peak, from {idle:.0f}", flush=True)
    return status in (400, 413) and (peak <= CAP_MEGABYTES or label in WITHIN_THE_LIMITS)


def main() -> None:
    cases = PAST_A_LIMIT | WITHIN_THE_LIMITS
    chosen = [label for label in cases if any(word in label for word in sys.argv[1:] or [""])]
    with tempfile.TemporaryDirectory() as folder:
        passed = [measure(Path(folder), label, cases[label]()) for label in chosen]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
