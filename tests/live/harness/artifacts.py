"""Storm's jars and the harness's own Java, prepared once in a cache.

Run as a module before the network is taken away: `python -m tests.live.harness.artifacts`.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support.needs import ROOT

HERE = Path(__file__).parent
CACHE = Path(os.environ.get("FAIRWEATHER_STORM_CACHE", ROOT / ".cache" / "storm")).resolve()
POM = HERE / "pom.xml"
SOURCES = sorted((HERE / "java").glob("*.java"))
COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"


def _digest(*files):
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


LIB = CACHE / f"lib-{_digest(POM)}"
HARNESS_JAR = CACHE / f"harness-{_digest(POM, *SOURCES)}.jar"


def prepare():
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not LIB.exists():
            _build(LIB, _resolve_storm)
        if not HARNESS_JAR.exists():
            _build(HARNESS_JAR, _compile_harness)


def _build(target, make):
    """Move the result into place whole, so that an interrupted build leaves nothing to trust."""
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        result = Path(scratch) / "result"
        make(result)
        shutil.move(result, target)


def _resolve_storm(folder):
    options = ["-DincludeScope=runtime", f"-DoutputDirectory={folder}"]
    subprocess.run(["mvn", "--quiet", "--batch-mode", "-f", POM, COPY_DEPENDENCIES, *options], check=True)


def _compile_harness(jar):
    classes = jar.with_name("classes")
    subprocess.run(["javac", "-proc:none", "-cp", LIB / "*", "-d", classes, *SOURCES], check=True)
    subprocess.run(["jar", "--create", "--file", jar, "-C", classes, "."], check=True)


if __name__ == "__main__":
    prepare()
