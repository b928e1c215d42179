import argparse
import json
import os
import tempfile
from pathlib import Path

import django

from benchmarks.load.crowd import Crowd
from benchmarks.load.measures import Measures, p95
from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import SETUPS

parser = argparse.ArgumentParser(prog="python -m benchmarks.load")
parser.add_argument("setup", choices=SETUPS)
parser.add_argument("snapshot", type=Path)
parser.add_argument("--repeats", type=int, default=20, help="requests for each page")
parser.add_argument("--crowd", type=float, default=30, metavar="SECONDS", help="0 leaves the crowd out")
parser.add_argument("--submits", action="store_true", help="the crowd submits topologies, not guarantees")
options = parser.parse_args()


def show(label: str, value: float) -> None:
    print(f"{label:<75} {value:>8.3f}" if isinstance(value, float) else f"{label:<75} {value:>8}", flush=True)


with tempfile.TemporaryDirectory() as folder, SETUPS[options.setup](Path(folder)) as product:
    os.environ |= {"FAIRWEATHER_DATA": folder, "DJANGO_SETTINGS_MODULE": "scheduler_site.settings"}
    django.setup()
    product.api.delete("clusters/demo/")
    measures = Measures(product, json.loads(options.snapshot.read_bytes()))
    show("Import and first round, to running (s)", measures.import_to_running())
    show("A submit, to running: slowest of 5 (s)", max(measures.submit_to_running(n) for n in range(5)))
    pages = measures.each_page(options.repeats)
    show("Pages and lists measured", len(pages))
    for label, figure in (("p95", p95), ("slowest", max)):
        for seconds, path in sorted(((figure(times), path) for path, times in pages.items()), reverse=True)[
            :4
        ]:
            show(f"  {label} {path} (s)", seconds)
    if options.crowd:
        wait_for(lambda: product.get(measures.route + "resilience/")["complete"], "the search to end")
        crowd = Crowd(product, measures.snapshot, measures.browser, submits=options.submits)
        for label, value in crowd.run(options.crowd).items():
            show(f"Crowd: {label}", value)
    for name, process in product.processes.items():
        show(f"Peak memory of {name} (MB)", round(process.peak_megabytes()))
