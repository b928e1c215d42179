"""Through `serve`: beat, a real Celery worker, HTTP to the agent, and only the API to look with."""

from datetime import UTC, datetime

import pytest

from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import one_process
from tests.support.builders import document, topology, worker
from tests.support.mesos import LOOPBACK, revocable

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    with one_process(tmp_path_factory.mktemp("product")) as running:
        yield running


def test_best_effort_work_starts_on_the_estimate_and_alone_is_revoked_under_load(product, start_agent):
    def get(route):
        return product.get(f"clusters/east/{route}")

    topologies = [
        topology("first"),
        topology("second"),
        topology("spare", "bo", executors=2, best_effort=True),
    ]
    workers = [worker("first", "n1"), worker("second", "n2")]
    product.api.post("clusters/", json=document(topologies=topologies, workers=workers)).raise_for_status()
    product.wait_for_round("east")
    ordinary = get("snapshot/")["workers"]
    assert get("topologies/spare/")["state"] == "pending"

    agent, hanging = start_agent("n1.example", tasks=[revocable(cpus=2)]), start_agent("n2.example")
    hanging.faults["*"] = "hang"
    settings = {
        "master": start_agent().lead(hanging, agent).url,
        "allowed_networks": LOOPBACK,
        "estimator": {"kind": "fixed", "resources": "cpus:4"},
        "qos": {"load_5min": 6},
        "interval": 1,
        "timeout": 2,
    }
    assert product.api.put("clusters/east/mesos/", json=settings).status_code == 200
    wait_for(lambda: get("topologies/spare/")["state"] == "running", "spare to start")
    assert get("agents/?host=n1.example")["results"][0]["estimate"] == {"cpu": 200, "memory": 0}
    wait_for(lambda: get("agents/?host=n2.example&state=stale")["results"], "the hanging agent to go stale")

    agent.agent.load = 6.5
    wait_for(lambda: get("topologies/spare/")["state"] == "pending", "spare to be revoked")
    assert get("snapshot/")["workers"] == ordinary
    [revocation] = get("mesos/revocations/")["results"]
    assert (revocation["host"], revocation["cause"]) == ("n1.example", "load")
    assert [(each["topology"], each["kind"]) for each in revocation["events"]] == [("spare", "revoked")]
    assert {event["topology"] for each in get("rounds/")["results"] for event in each["events"]} == {"spare"}
    assert agent.calls
    assert all(call.startswith("GET_") for call in agent.calls)


def test_the_demos_simulated_agents_are_polled_again_after_a_restart(product):
    product.processes["serve"].kill()
    restarted = datetime.now(UTC)
    product.processes["serve"].start()
    product.wait_until_healthy()

    def polled_agents():
        agents = product.get("clusters/demo/agents/")["results"]
        return all(datetime.fromisoformat(each["seen_at"]) > restarted for each in agents) and agents

    agents = wait_for(polled_agents, "a poll of the demo")
    assert all(each["simulated"] and each["containers"] and each["lent"]["cpu"] for each in agents)
