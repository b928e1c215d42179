import argparse
import dataclasses
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.faults.trial import run_trial
from benchmarks.rig.product import SETUPS

parser = argparse.ArgumentParser(prog="python -m benchmarks.faults")
parser.add_argument("setup", choices=SETUPS)
parser.add_argument("--faults", type=int, default=12)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

folder = Path(tempfile.mkdtemp(prefix="fairweather-faults-"))
print(f"Logs are in {folder}", file=sys.stderr)
result = run_trial(options.setup, folder, faults=options.faults, seed=options.seed)
print(json.dumps(dataclasses.asdict(result), indent=2))
sys.exit(bool(result.faults))
