"""What the reporter costs a worker: `python -m benchmarks.reporter`. Exits 1 at 1% of a core or more."""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

from benchmarks.rig.processes import ROOT

MODULE = ROOT / "reporter"
EXECUTORS = (5, 100)
TARGET_PERCENT = 1


def build() -> str:
    """Gives the classpath."""
    target = MODULE / "target"
    goals = ["test-compile", "dependency:build-classpath", f"-Dmdep.outputFile={target / 'classpath.txt'}"]
    subprocess.run(["mvn", "--quiet", "--batch-mode", "-f", MODULE / "pom.xml", *goals], check=True)
    storm = (target / "classpath.txt").read_text()
    return os.pathsep.join([str(target / "classes"), str(target / "test-classes"), storm])


def measure(classpath: str, executors: int) -> list[float]:
    with tempfile.TemporaryDirectory() as folder:
        main = ["fairweather.reporter.Cost", folder, str(executors)]
        output = subprocess.check_output(["java", "-Xmx256m", "-cp", classpath, *main], timeout=600)
    return [float(figure) for figure in output.split()]


def main() -> int:
    classpath = build()
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda count: measure(classpath, count), EXECUTORS))
    print("| Executors | CPU ms until ready | Percent of a core after that | File, kB |\n|---|---|---|---|")
    for executors, (starting, minute, size) in zip(EXECUTORS, results, strict=True):
        print(f"| {executors} | {1000 * starting:.0f} | {100 * minute / 60:.2f} | {size / 1000:.1f} |")
    return int(any(100 * minute / 60 >= TARGET_PERCENT for _, minute, _ in results))


if __name__ == "__main__":
    sys.exit(main())
