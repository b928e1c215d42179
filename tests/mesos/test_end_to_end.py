"""Through `serve`: beat, a real Celery worker, HTTP to the agent, and only the API to look with."""

import time

import pytest

from tests.support.builders import document, topology, worker
from tests.support.mesos import LOOPBACK, revocable
from tests.support.site import Site

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as running:
        yield running


def until(check):
    deadline = time.monotonic() + 120
    while not (result := check()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


def test_best_effort_work_starts_on_the_estimate_and_alone_is_revoked_under_load(site, start_agent):
    def get(route):
        return site.api.get(f"clusters/east/{route}").json()

    topologies = [topology("first"), topology("second"), topology("spare", "bo", executors=2, best_effort=True)]
    site.create_cluster(document(topologies=topologies, workers=[worker("first", "n1"), worker("second", "n2")]))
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
    assert site.api.put("clusters/east/mesos/", json=settings).status_code == 200
    until(lambda: get("topologies/spare/")["state"] == "running")
    assert get("agents/?host=n1.example")["results"][0]["estimate"] == {"cpu": 200, "memory": 0}
    until(lambda: get("agents/?host=n2.example&state=stale")["results"])

    agent.agent.load = 6.5
    until(lambda: get("topologies/spare/")["state"] == "pending")
    assert get("snapshot/")["workers"] == ordinary
    [revocation] = get("mesos/revocations/")["results"]
    assert (revocation["host"], revocation["cause"]) == ("n1.example", "load")
    assert [(each["topology"], each["kind"]) for each in revocation["topologies"]] == [("spare", "revoked")]
    assert {event["topology"] for each in get("rounds/")["results"] for event in each["events"]} == {"spare"}
    assert all(call.startswith("GET_") for call in agent.calls)


def test_the_demos_agents_are_polled_and_labelled_as_simulated(site):
    until(lambda: site.api.get("clusters/demo/mesos/").json()["polled_at"])
    agents = site.api.get("clusters/demo/agents/").json()["results"]
    assert len(agents) == 9
    assert all(each["simulated"] and each["containers"] and each["lent"]["cpu"] for each in agents)
