"""python -m benchmarks.limits.crowd: sends uploads of 64 MB at once, to `serve` and to one gunicorn process.

Exits with 1 if none gets 429, if one gets neither 429 nor its usual answer, or if the peak passes the cap.
"""

import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks.limits.__main__ import CAP_MEGABYTES, COSTLIEST, JSON
from benchmarks.limits.bodies import SNAPSHOTS
from benchmarks.rig.product import Product, one_process

Sender = Callable[[bytes], httpx.Response]
EACH_WAY = 2
BLOCK = 1024 * 1024


def senders(product: Product) -> dict[str, Sender]:
    api, browser = product.api, product.signed_in()

    def in_chunks(body: bytes) -> Iterator[bytes]:
        return (body[start : start + BLOCK] for start in range(0, len(body), BLOCK))

    return {
        "snapshot": lambda body: api.post("clusters/", content=body, headers=JSON),
        "chunked": lambda body: api.post("clusters/", content=in_chunks(body), headers=JSON),
        "import": lambda body: api.post("imports/", files={"files": ("big.json", body)}),
        "page": lambda body: browser.post(
            "/import/",
            files={"uploads": ("big.json", body)},
            headers={"X-CSRFToken": browser.cookies["csrftoken"]},
        ),
    }


def at_once(ways: list[Sender], body: bytes) -> list[httpx.Response]:
    with ThreadPoolExecutor(len(ways)) as pool:
        return list(pool.map(lambda send: send(body), ways))


@contextmanager
def servers(folder: Path) -> Iterator[dict[str, Product]]:
    """Both on one database. Each product's only process is under its key."""
    (folder / "small.json").write_text('{"format":1,"name":"small"}')
    with one_process(folder, "--load", folder / "small.json") as serve:
        web = Product(folder, {"WEB_CONCURRENCY": "1"})
        web.token, web.password = serve.token, serve.password
        command = (sys.executable, "-m", "gunicorn", "-c", "python:scheduler_site.gunicorn_conf")
        with web.process("gunicorn", *command, "--bind", f"127.0.0.1:{web.port}"):
            web.wait_until_healthy()
            yield {"serve": serve, "gunicorn": web}


def run(folder: Path) -> bool:
    passed = True
    print("| Server | Input | Answers | Peak MB so far |\n|---|---|---|---|")
    with servers(folder) as products:
        ways = {name: list(senders(product).values()) * EACH_WAY for name, product in products.items()}
        for label in COSTLIEST:
            body = SNAPSHOTS[label]()
            for name, product in products.items():
                statuses = Counter(reply.status_code for reply in at_once(ways[name], body))
                peak = product.processes[name].peak_megabytes()
                print(f"| {name} | {label} | {dict(sorted(statuses.items()))} | {peak:,.0f} |", flush=True)
                # The page shows a fault in a file with 200.
                passed &= 429 in statuses and statuses.keys() <= {200, 400, 429} and peak <= CAP_MEGABYTES
    return passed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        sys.exit(not run(Path(temporary)))
