"""Builds the Nimbus plug-in with Maven, and rehearses it against a running server."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

from benchmarks.rig.processes import ROOT
from benchmarks.rig.product import Product

TARGET = ROOT / "nimbus-plugin" / "target"
JAR = TARGET / "fairweather-nimbus.jar"
CLASSPATH = TARGET / "classpath.txt"
# Users reach managed mode by way of a Storm UI and shadow mode. A rehearsal has no Storm.
MAKE_MANAGED = """
from apps.clusters.models import Mode
from apps.clusters.services.lifecycle import create_cluster
create_cluster(name={name!r}, mode=Mode.MANAGED, actor="rehearsal")
"""


def build(*goals: str) -> subprocess.CompletedProcess[str]:
    """Runs Maven, and leaves the classpath that `rehearse` needs."""
    classpath = ["dependency:build-classpath", f"-Dmdep.outputFile={CLASSPATH}"]
    command = ["mvn", "--batch-mode", "-f", str(TARGET.parent / "pom.xml"), *goals, *classpath]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def rehearse(
    product: Product, name: str, file: Path, *, rounds: int, pause: float = 0
) -> list[dict[str, Any]]:
    """Schedules a snapshot as the managed cluster `name`, on Storm's own objects but with no Nimbus.

    Returns each round's `seconds`, the plug-in's `cpu_seconds`, `workers`, `started` and `statuses`.
    """
    token_file = manage(product, name, json.loads(file.read_bytes()))
    classpath = os.pathsep.join(
        [str(TARGET / "classes"), str(TARGET / "test-classes"), CLASSPATH.read_text()]
    )
    arguments = [product.url, name, token_file, file, rounds, pause]
    command = ["java", "-cp", classpath, "fairweather.nimbus.Rehearsal", *map(str, arguments)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def manage(product: Product, name: str, snapshot: dict[str, Any]) -> Path:
    """Makes the cluster, with the snapshot's policy and no brake. Returns its token's file."""

    def call(method: str, route: str, body: object) -> Any:
        return product.api.request(method, f"clusters/{name}/{route}", json=body).raise_for_status().json()

    product.manage("shell", "-c", MAKE_MANAGED.format(name=name))
    call("PUT", "brake/", {"share": 1})
    for tenant in snapshot.get("tenants", []):
        call("PUT", f"tenants/{tenant.pop('name')}/guarantee/", tenant)
    token_file = product.folder / f"{name}.token"
    token_file.write_text(call("POST", "exchange/tokens/", {"name": "rehearsal"})["token"])
    return token_file
