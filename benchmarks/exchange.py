"""Times the plug-in's whole round against `serve`: snapshot, HTTP, plan, check and apply.

python -m benchmarks.exchange SNAPSHOT...

Each snapshot gets a new JVM, so its first round pays for loading classes, as Nimbus's does. Exits with 1 if a
round falls back or takes longer than the plug-in's default time-out. Needs Java and Maven.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from benchmarks import plugin
from benchmarks.rig.product import Product, one_process

TIMEOUT_SECONDS = 3
ROUNDS = 4
PAUSE_SECONDS = 10  # as in Nimbus


def measure(product: Product, file: Path) -> bool:
    first, *idle = rounds = plugin.rehearse(product, file.stem, file, rounds=ROUNDS, pause=PAUSE_SECONDS)
    seconds = [each["seconds"] for each in idle]
    print(
        f"{file.stem}: first round {first['seconds']:.2f} s, starting {first['started']:,} workers; "
        f"then median {statistics.median(seconds):.2f} s and at most {max(seconds):.2f} s, "
        f"starting {sum(each['started'] for each in idle)}"
    )
    cpu = statistics.median(each["cpu_seconds"] for each in idle)
    print(f"  CPU time of Nimbus's thread: {first['cpu_seconds']:.2f} s, then median {cpu:.2f} s")
    fallbacks = {status for each in rounds for status in each["statuses"].values() if "fell back" in status}
    if fallbacks:
        print(f"  {min(fallbacks)}")
    return not fallbacks and max(first["seconds"], *seconds) <= TIMEOUT_SECONDS


def main() -> None:
    built = plugin.build("test-compile")
    if built.returncode:
        sys.exit(built.stdout)
    with tempfile.TemporaryDirectory() as folder, one_process(Path(folder)) as product:
        passed = [measure(product, Path(file)) for file in sys.argv[1:]]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
