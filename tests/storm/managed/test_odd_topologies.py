"""Whatever a plug-in sends of one topology, the others get their plan."""

import json
from collections import Counter

import pytest

from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.edits import edit
from apps.engine.changes import CloseHost, SetGuarantee
from apps.engine.snapshot import MAX_EXECUTORS
from tests.support.builders import document, node, snapshot, topology, worker
from tests.support.nimbus import FakeNimbus
from tests.support.odd_topologies import GOOD, many_components, with_odd_fields
from tests.support.pages import url, words

pytestmark = pytest.mark.django_db

ALIKE = many_components(1001)
ALL_DIFFERENT = many_components(1001, on_heap=lambda n: 1 + n / 1000)
FIRST_HALF = {f"c{n}": 1 for n in range(600)}  # 300 CPU


@pytest.fixture
def nimbus():
    return FakeNimbus(snapshot())


def plan_for(nimbus, facts):
    """Posts JSON as Java writes it, with half of a surrogate pair escaped."""
    response = nimbus.client.post(nimbus.url, json.dumps(facts), content_type="application/json")
    assert response.status_code == 200, response.content
    nimbus.record()
    return response.json()["plan"]


def workers_of(key, workers):
    return [worker for worker in workers if worker["topology"] == key]


def placed(key, workers):
    return sum((Counter(worker["executors"]) for worker in workers_of(key, workers)), Counter())


def test_generated_oddities_cost_no_other_topology_its_plan(nimbus):
    for seed in range(100):
        facts = with_odd_fields(seed)
        facts["supervisors"].append(node("gone", cpu=-5, memory=1e12))
        facts["blacklist"] = ["gone.example"]
        odd = facts["topologies"][-1]

        plan = plan_for(nimbus, facts)

        assert plan["topologies"].keys() == {*GOOD, odd["id"]}, seed
        assert [plan["topologies"][key]["state"] for key in GOOD] == ["running", "running"], seed
        if plan["topologies"][odd["id"]]["state"] == "running":
            assert placed(odd["id"], plan["workers"]) == {
                c["id"]: c["executors"] for c in odd["components"]
            }, seed
        else:
            assert plan["topologies"][odd["id"]]["reason"], seed
            assert workers_of(odd["id"], plan["workers"]) == workers_of(odd["id"], facts["workers"]), seed


def test_a_negative_priority_counts_as_the_most_important(nimbus):
    facts = document(nodes=1, topologies=[topology("a", priority=1, uptime=9), topology("b", priority=-1)])

    assert [worker["topology"] for worker in plan_for(nimbus, facts)["workers"]] == ["b"]
    assert nimbus.cluster.topologies.get(key="b").definition.warnings == [
        "topology.priority is -1, which counts as 0"
    ]


def test_too_many_components_are_scheduled_around_the_workers_that_run(nimbus):
    running = worker("wide", "n1", **FIRST_HALF)
    facts = document(topologies=[topology("wide", components=ALIKE)], workers=[running])

    plan = plan_for(nimbus, facts)

    assert running in plan["workers"]
    assert placed("wide", plan["workers"]) == {component["id"]: 1 for component in ALIKE}
    assert plan_for(nimbus, facts | {"workers": plan["workers"]})["workers"] == plan["workers"]
    assert nimbus.cluster.topologies.get().state == "running"


def test_folding_keeps_a_constraint(nimbus):
    apart = [ALIKE[0], ALIKE[1] | {"incompatible": ["c2"]}, *ALIKE[2:]]

    plan = plan_for(
        nimbus, document(nodes=[node("n1", cpu=600)], topologies=[topology("wide", components=apart)])
    )

    assert plan["topologies"]["wide"]["state"] == "running"
    assert not any({"c1", "c2"} <= worker["executors"].keys() for worker in plan["workers"])


def test_an_unschedulable_topologys_workers_stay_and_are_charged(nimbus):
    components = [ALL_DIFFERENT[0] | {"resources": {"gpu": 1}}, *ALL_DIFFERENT[1:]]
    running = worker("wide", "n1", **FIRST_HALF)
    needs_gpu = [{"id": "s", "executors": 1, "resources": {"gpu": 1}}]
    facts = document(
        nodes=[node("n1", resources={"gpu": 1})],
        topologies=[
            topology("wide", components=components, uptime=9),
            topology("fits", executors=1, uptime=8),
            topology("too large", executors=2),
            topology("no gpu", components=needs_gpu, uptime=9, priority=99),
        ],
        workers=[running],
    )

    plan = plan_for(nimbus, facts)

    assert plan["workers"] == [running, worker("fits", "n1", 6701, s=1)]
    assert plan["topologies"]["wide"]["reason"].startswith("It has over 1,000 components that differ")
    assert nimbus.cluster.topologies.get(key="wide").state == "invalid"
    assert [w.cpu for w in read_snapshot(nimbus.cluster).workers if w.topology == "wide"] == [300]


def test_an_unschedulable_topology_is_not_drained_but_yields_to_a_guarantee(nimbus):
    running = worker("wide", "n1", **FIRST_HALF)
    facts = document(topologies=[topology("wide", components=ALL_DIFFERENT)], workers=[running])
    edit(cluster=nimbus.cluster, changes=[SetGuarantee("bo", cpu=800, memory=4096)], actor="ada")
    owed = facts | {"topologies": [*facts["topologies"], topology("owed", "bo", executors=8)]}
    assert {worker["topology"] for worker in plan_for(nimbus, owed)["workers"]} == {"owed"}

    edit(cluster=nimbus.cluster, changes=[CloseHost("n1.example", "drain")], actor="ada")
    plan = plan_for(nimbus, facts)

    assert plan["workers"] == [running]
    assert [stuck["code"] for stuck in plan["stuck"]] == ["unschedulable"]


def test_the_largest_topology_gives_way_when_there_are_too_many_executors(nimbus):
    huge = topology("huge", executors=MAX_EXECUTORS - 1, cpu=0, on_heap=0)

    plan = plan_for(nimbus, document(topologies=[huge, topology("a"), topology("empty", components=[])]))

    assert {key: outcome["state"] for key, outcome in plan["topologies"].items()} == {
        "huge": "invalid",
        "a": "running",
        "empty": "invalid",
    }


def test_a_request_is_not_rounded_down_to_nothing(nimbus):
    specks = [{"id": "s", "executors": 5, "resources": {"gpu": 0.0004}}]

    plan = plan_for(nimbus, document(topologies=[topology("specks", components=specks)]))

    assert plan["topologies"]["specks"]["code"] == "never_fits"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"workers": [worker("nobody", "n1")]}, "there is no topology"),
        ({"topologies": [topology("a", colour="red")]}, "unknown field"),
        ({"topologies": [7]}, "topologies[0]"),
    ],
)
def test_what_no_nimbus_would_send_is_still_refused(nimbus, fields, cause):
    nimbus.facts = document(**fields)

    response = nimbus.post()

    assert response.status_code == 400
    assert cause in response.json()["detail"]


def test_the_page_shows_warnings_and_why_a_running_topology_is_unschedulable(nimbus, signed_in):
    odd = topology("odd", priority=-1, warnings=["<b>x</b> is ignored"], unschedulable="It is odd")
    plan_for(nimbus, document(topologies=[odd], workers=[worker("odd", "n1")]))

    page = words(signed_in().get(url("topology", "odd")))

    assert "<b>x</b> is ignored" in page
    assert "topology.priority is -1" in page
    assert "It is odd, so it keeps the workers" in page
