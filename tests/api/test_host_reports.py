import pytest

from apps.clusters.history import closures
from apps.clusters.services.wakeups import request_round
from tests.support.builders import node, snapshot, topology, worker
from tests.support.pages import settle, url, words

C = "/api/v1/clusters/east/"


def results(client, route):
    return client.get(C + route).json()["results"]


def test_a_rack_and_more_hosts_close_in_one_change(sandbox, api):
    sandbox(snapshot(nodes=[node("n1"), node("n2"), node("n3", rack="r2"), node("n4", rack="r2")]))
    client = api("operator")
    answer = client.post(C + "closures/", {"rack": "r1", "hosts": ["n3.example"], "as": "drain"})
    assert answer.json() == {"hosts": ["n1.example", "n2.example", "n3.example"]}
    assert len(results(client, "drains/")) == 3
    assert client.post(C + "closures/", {"rack": "r9"}).json()["field"] == "rack"
    assert client.post(C + "closures/", {}).json()["field"] == "hosts"


def test_a_drain_in_batches_reports_what_is_left_and_why(sandbox, api):
    cluster = sandbox(
        snapshot(
            settings={"drain_batch": 1},
            topologies=[topology("a", executors=1), topology("b", executors=1)],
            workers=[worker("a", "n1", s=1), worker("b", "n1", 6701, s=1)],
        )
    )
    client = api("operator")
    client.post(C + "drains/", {"host": "n1.example"})
    settle(cluster)
    [drain], [stuck] = results(client, "drains/"), results(client, "stuck-workers/")
    assert (drain["workers"], drain["workers_when_closed"], stuck["code"]) == (1, 2, "next_batch")


def test_a_released_host_is_still_shown_as_released_after_later_rounds(sandbox, api, signed_in):
    cluster = sandbox(snapshot(suspect=["n1.example", "n2.example", "gone"], topologies=[topology("a")]))
    request_round(cluster=cluster, trigger="again")
    settle(cluster)
    found = sorted((s["released"], s["workers"] or 0) for s in results(api(), "suspects/"))
    assert found == [(False, 0), (False, 0), (True, 1)]
    assert "it was given work" in words(signed_in().get(url("closed-hosts")))


def test_closed_hosts_are_counted_at_each_change_and_the_oldest_counts_go(sandbox, api, monkeypatch):
    monkeypatch.setattr(closures, "COUNTS_KEPT", 3)
    sandbox(snapshot(suspect=["n2.example"]))
    client = api()
    client.post(C + "blacklist/", {"host": "n1.example"})
    client.post(C + "topologies/", topology("a"))
    client.post(C + "drains/", {"host": "n1.example"})
    client.delete(C + "drains/n1.example/")
    counts = [(c["blacklisted"], c["draining"], c["suspect"]) for c in results(client, "closed-counts/")]
    assert counts == [(0, 0, 1), (0, 1, 1), (1, 0, 1)]


def test_fragmentation_tells_what_strands_free_capacity(sandbox, api):
    nodes = [
        node("slotless", ports=[6700]),
        node("little-memory", cpu=800, memory=1536),
        node("little-cpu", cpu=250, memory=8192),
        node("closed"),
    ]
    sandbox(
        snapshot(
            nodes=nodes,
            blacklist=["closed.example"],
            topologies=[topology("a", executors=1)],
            workers=[worker("a", "slotless", s=1)],
        )
    )
    found = api("viewer").get(C + "fragmentation/", {"cpu": 100, "memory": 1024}).json()
    assert (found["fits"], found["free"]["cpu"], found["stranded"]["cpu"]) == (3, 1350, 1050)
    assert {cause["cause"]: cause["amounts"] for cause in found["causes"]} == {
        "slots": {"cpu": 300, "memory": 3968},
        "cpu": {"cpu": 50, "memory": 6144},
        "memory": {"cpu": 700, "memory": 512},
    }
    assert (found["most_cpu"]["supervisor"], found["most_memory"]["supervisor"]) == (
        "little-memory",
        "little-cpu",
    )


def test_best_effort_work_on_revocable_capacity_takes_no_ordinary_room(sandbox, api):
    nodes = [node("n1", revocable={"cpu": 300})]
    sandbox(snapshot(nodes=nodes, topologies=[topology("spare", best_effort=True)]))
    assert api().get(C + "fragmentation/").json()["free"]["cpu"] == 300


@pytest.mark.parametrize("cpu", ["-1", "nan", "inf", "1e30", "x"])
def test_an_impossible_executor_is_refused(cluster, api, cpu):
    answer = api().get(C + "fragmentation/", {"cpu": cpu})
    assert (answer.status_code, answer.json()["field"]) == (400, "cpu")


def test_pools_are_listed_under_the_multitenant_scheduler(sandbox, api):
    sandbox(snapshot(scheduler="multitenant", topologies=[topology("a")]))
    pools = {pool["pool"]: (pool["supervisors"], pool["used_slots"]) for pool in results(api(), "pools/")}
    assert pools == {"isolated": (0, 0), "default": (1, 1), "free": (1, 0)}
