"""The released plug-in, built from its commit, against today's server."""

import json

import pytest

from benchmarks import plugin
from tests.support import needs
from tests.support.builders import document, node, tenant, topology, worker
from tests.support.odd_topologies import GOOD, with_many_odd_topologies
from tests.support.plugin import without_a_demo

pytestmark = pytest.mark.system


@pytest.fixture
def _released_plugin(released_tree, monkeypatch):
    needs.program("java")
    needs.program("mvn")
    target = released_tree / "nimbus-plugin" / "target"
    monkeypatch.setattr(plugin, "TARGET", target)
    monkeypatch.setattr(plugin, "CLASSPATH", target / "classpath.txt")
    built = plugin.build("test-compile")
    assert built.returncode == 0, built.stdout[-6000:]


@pytest.mark.usefixtures("_released_plugin")
def test_it_applies_todays_plans(tmp_path):
    shaped = {
        "shared_memory": {"cache": {"on_heap": 100, "off_heap_worker": 50, "off_heap_node": 200}},
        "components": [
            {"id": "read", "executors": 3, "cpu": 100 / 3, "shared_memory": ["cache"]},
            {"id": "score", "executors": 2, "cpu": 50, "inputs": ["read"], "resources": {"gpu.count": 1}},
        ],
    }
    snapshot = document(
        nodes=[node("n1"), node("n2", resources={"gpu.count": 2})],
        tenants=[tenant("ana", 400, 4096), tenant("bo", 400, 4096)],
        topologies=[
            topology("kept", priority=0),
            topology("borrows", priority=20),
            topology("owed ü", "bo", max_heap=868, **shaped),
        ],
        workers=[worker("kept", "n1"), worker("borrows", "n2")],
    )
    file = tmp_path / "snapshot.json"
    file.write_text(json.dumps(snapshot))

    with without_a_demo(tmp_path) as product:
        first, second = plugin.rehearse(product, "east", file, rounds=2)

    # A round that fell back would have Storm's own statuses.
    assert (first["workers"], first["started"], second["started"]) == (2, 1, 0)
    assert second["statuses"].pop("borrows").startswith("Fairweather: pending. ")
    assert second["statuses"] == {"kept": "Fairweather: running", "owed ü": "Fairweather: running"}


@pytest.mark.usefixtures("_released_plugin")
def test_no_odd_topology_that_it_passes_on_causes_a_fallback(tmp_path):
    file = tmp_path / "snapshot.json"
    file.write_text(json.dumps(with_many_odd_topologies(60)))

    with without_a_demo(tmp_path) as product:
        first, second = plugin.rehearse(product, "east", file, rounds=2)

    assert all(status.startswith("Fairweather: ") for status in first["statuses"].values())
    assert [second["statuses"][key] for key in GOOD] == ["Fairweather: running"] * 2
    assert second["started"] == 0
