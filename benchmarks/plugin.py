"""Builds the Nimbus plug-in with Maven, and rehearses it against a server."""

import json
import os
import subprocess
from pathlib import Path

MODULE = Path(__file__).resolve().parents[1] / "nimbus-plugin"
JAR = MODULE / "target" / "fairweather-nimbus.jar"
CLASSPATH = MODULE / "target" / "classpath.txt"


def build(*goals):
    """Run Maven, and leave the classpath that `rehearse` needs."""
    classpath = ["dependency:build-classpath", f"-Dmdep.outputFile={CLASSPATH}"]
    return subprocess.run(
        ["mvn", "--batch-mode", "-f", MODULE / "pom.xml", *goals, *classpath],
        capture_output=True,
        text=True,
        check=False,
    )


def rehearse(url, cluster, token_file, snapshot_file, *, rounds, pause=0):
    """Each round's `seconds`, `workers`, `started` and `statuses`, on Storm's objects but with no Nimbus."""
    folders = [MODULE / "target" / "classes", MODULE / "target" / "test-classes"]
    classpath = os.pathsep.join([*map(str, folders), CLASSPATH.read_text()])
    arguments = [url, cluster, token_file, snapshot_file, str(rounds), str(pause)]
    command = ["java", "-cp", classpath, "fairweather.nimbus.Rehearsal", *arguments]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]
