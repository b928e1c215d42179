"""The Java side: its own tests, and that it and the server understand each other."""

import json
import re

import pytest

from benchmarks import plugin
from benchmarks.rig.product import one_process
from tests.support import needs
from tests.support.builders import document, node, topology, worker


@pytest.fixture(scope="module")
def maven():
    needs.program("java")
    needs.program("mvn")
    return plugin.build("package")


def test_the_plugins_junit_tests_pass(maven):
    assert maven.returncode == 0, maven.stdout[-6000:]
    assert re.search(r"Tests run: [1-9]\d+, Failures: 0, Errors: 0, Skipped: 0\n", maven.stdout)


@pytest.mark.system
def test_storms_arithmetic_accepts_the_servers_plan(maven, tmp_path):
    exact_fit = {
        "shared_memory": {"cache": {"on_heap": 100, "off_heap_worker": 50, "off_heap_node": 200}},
        "components": [
            {"id": "read", "executors": 3, "cpu": 100 / 3, "shared_memory": ["cache"]},
            {"id": "score", "executors": 2, "cpu": 50, "inputs": ["read"], "resources": {"gpu.count": 1}},
            {"id": "__acker", "executors": 1, "cpu": 0},
        ],
    }
    file = tmp_path / "snapshot.json"
    snapshot = document(
        nodes=[node("n1"), node("n2", cpu=200, memory=1118, resources={"gpu.count": 2})],
        topologies=[
            topology("old"),
            topology("tight ü", priority=0, max_heap=868, **exact_fit),
            topology("huge", cpu=999),
        ],
        workers=[worker("old", "n1")],
    )
    file.write_text(json.dumps(snapshot))

    with one_process(tmp_path) as product:
        first, second = plugin.rehearse(product, "east", file, rounds=2)

    assert (first["workers"], first["started"], second["started"]) == (2, 1, 0)
    assert second["statuses"].pop("huge").startswith("Fairweather: pending. ")
    assert second["statuses"] == {"old": "Fairweather: running", "tight ü": "Fairweather: running"}
