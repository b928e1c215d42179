"""Builds a private copy of the plug-in, and runs it beside Storm's own scheduler on Storm's own objects."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager

from benchmarks import plugin
from benchmarks.rig.product import one_process
from tests.support import needs
from tests.support.builders import document


def maven(folder, storm_version, *goals):
    """Runs Maven on a copy of the plug-in in `folder`, which then has Storm's jars in `classpath.txt`."""
    needs.program("java")
    needs.program("mvn")
    shutil.copytree(plugin.TARGET.parent, folder, ignore=shutil.ignore_patterns("target"))
    options = ["--batch-mode", "-Dmdep.outputFile=classpath.txt", "-DargLine=-XX:TieredStopAtLevel=1"]
    options += [f"-Dstorm.version={storm_version}"] if storm_version else []
    command = ["mvn", *options, *goals, "dependency:build-classpath"]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout[-6000:]
    return result.stdout


def without_a_demo(folder):
    """A server that starts quickly. Use it in a `with` block."""
    file = folder / "empty.json"
    file.write_text(json.dumps(document(name="empty")))
    return one_process(folder, "--load", file)


@contextmanager
def comparison(built, *, url, token_file, storm_from=None):
    """Gives `schedule(scheduler, snapshot)`, which Comparison.java describes.

    `built` and `storm_from` are folders of `maven`. The second supplies Storm, if another version is to.
    """
    storm = ((storm_from or built) / "classpath.txt").read_text()
    classpath = os.pathsep.join([str(built / "target/classes"), str(built / "target/test-classes"), storm])
    main = ["fairweather.nimbus.Comparison", url, "east", str(token_file)]
    command = ["java", "-XX:TieredStopAtLevel=1", "-cp", classpath, *main]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as java:

        def schedule(scheduler, snapshot):
            print(json.dumps({"scheduler": scheduler, "snapshot": snapshot}), file=java.stdin, flush=True)
            return json.loads(java.stdout.readline())

        try:
            yield schedule
        finally:
            java.kill()
