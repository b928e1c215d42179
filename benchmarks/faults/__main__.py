import argparse
import json
import signal
import sys
import tempfile
import threading
from pathlib import Path

from benchmarks.faults.trial import run_trial
from benchmarks.rig.product import SETUPS

parser = argparse.ArgumentParser(
    prog="python -m benchmarks.faults",
    epilog="Ctrl-C or SIGTERM ends the faults early; the checks still run.",
)
parser.add_argument("setup", choices=SETUPS)
parser.add_argument("--faults", type=int, default=12)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

enough = threading.Event()
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda *_: enough.set())
folder = Path(tempfile.mkdtemp(prefix="fairweather-faults-"))
print(f"Logs are in {folder}", file=sys.stderr)
result = run_trial(options.setup, folder, faults=options.faults, seed=options.seed, enough=enough)
found = vars(result).copy()
(folder / "evidence.txt").write_text(repr(found.pop("evidence")))
print(json.dumps(found))
sys.exit(bool(result.failures))
