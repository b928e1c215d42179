from datetime import timedelta

import pytest
from django.utils import timezone

from apps.clusters.models import Mode
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.edits import edit
from apps.clusters.services.loans import set_loans
from apps.engine.changes import CloseHost, EditTopology, FreeSlot, SetGuarantee, SetSettings
from apps.engine.snapshot import Limit
from apps.scheduling.models import Event
from apps.scheduling.services.brake import set_share
from apps.storm.managed import backlog
from tests.support.builders import contended, snapshot, tenant, topology, worker
from tests.support.nimbus import FakeNimbus

pytestmark = pytest.mark.django_db


def change(nimbus, *changes):
    edit(cluster=nimbus.cluster, changes=changes, actor="ada")


def placed(reply):
    return {worker["topology"]: worker["supervisor"] for worker in reply["plan"]["workers"]}


def recorded(nimbus):
    return {worker.topology for worker in read_snapshot(nimbus.cluster).workers}


def events(kind):
    return list(Event.objects.filter(kind=kind).values_list("topology", "for_topology", "round__trigger"))


@pytest.fixture
def roomy():
    return FakeNimbus(snapshot(topologies=[topology("a")], workers=[worker("a", "n1")]))


def test_an_idle_round_repeats_the_workers_and_raises_no_revision(nimbus):
    workers = nimbus.facts["workers"]
    nimbus.round()
    nimbus.round()
    before = nimbus.cluster.revision, nimbus.cluster.state_id, nimbus.cluster.rounds.count()

    replies = [nimbus.round() for _ in range(3)]

    assert all(reply["plan"]["workers"] == workers for reply in replies)
    assert (nimbus.cluster.revision, nimbus.cluster.state_id) == before[:2]
    assert nimbus.cluster.rounds.count() <= before[2] + 1
    assert (nimbus.cluster.planned_revision, nimbus.cluster.due_since) == (nimbus.cluster.revision, None)


def test_an_eviction_is_recorded_with_its_cause_once_nimbus_reports_it(nimbus):
    change(nimbus, SetGuarantee("bo", cpu=400, memory=4096))

    assert placed(nimbus.round()).keys() == {"first", "owed"}
    assert recorded(nimbus) == {"first", "second"}
    assert events("evicted") == []

    nimbus.round()
    assert recorded(nimbus) == {"first", "owed"}
    assert events("evicted") == [("second", "owed", "set guarantee bo by ada")]
    assert events("started") == [("owed", "", "set guarantee bo by ada")]


def test_a_plan_that_nimbus_did_not_apply_is_never_recorded_as_done(nimbus):
    change(nimbus, SetGuarantee("bo", cpu=400, memory=4096))

    nimbus.round(applies=False)
    nimbus.round(applies=False, fallback="the server did not answer within 3000 ms", fallback_rounds=1)

    assert recorded(nimbus) == {"first", "second"}
    assert events("evicted") == events("started") == []


def test_the_brake_holds_a_plan_that_restarts_too_much_until_the_hold_is_lifted(nimbus):
    set_share(cluster=nimbus.cluster, share=None, actor="ada")
    change(nimbus, SetGuarantee("bo", cpu=400, memory=4096))

    assert [placed(nimbus.round()).keys() for _ in range(2)] == [{"first", "second"}] * 2
    assert nimbus.cluster.hold

    change(nimbus, SetSettings(hold=False))
    assert [placed(nimbus.round()).keys() for _ in range(2)] == [{"first", "owed"}] * 2
    assert not nimbus.cluster.hold


def test_a_worker_that_dies_is_not_an_eviction(roomy):
    roomy.round()
    roomy.facts["workers"] = []

    assert placed(roomy.round()).keys() == {"a"}
    assert events("evicted") == []


def test_a_new_topology_that_must_wait_is_recorded_once(nimbus):
    nimbus.round()
    nimbus.facts["topologies"].append(topology("late", "cy"))
    for _ in range(3):
        reply = nimbus.round()

    assert [name for name, *_ in events("waiting")].count("late") == 1
    assert (
        nimbus.cluster.topologies.get(key="late").outcome.reason
        == reply["plan"]["topologies"]["late"]["reason"]
    )


def test_our_priority_outlives_a_resubmission():
    nimbus = FakeNimbus(
        snapshot(nodes=1, topologies=[topology("a-1", name="a"), topology("b-1", name="b", priority=5)])
    )
    change(nimbus, EditTopology("a-1", priority=0))
    nimbus.facts["topologies"][0]["id"] = "a-2"

    assert placed(nimbus.round()).keys() == {"a-2"}


def test_a_drain_moves_work_and_reaches_the_fallbacks_policy(roomy):
    change(roomy, CloseHost("n1.example", "drain"), SetGuarantee("ana", cpu=7))

    reply = roomy.round()

    assert placed(reply) == {"a": "n2"}
    assert reply["policy"]["closed_hosts"] == ["n1.example"]
    assert [(tenant["name"], tenant["cpu"]) for tenant in reply["policy"]["tenants"]] == [("ana", 7)]
    assert roomy.client.get(roomy.url).json() == reply["policy"]


def test_the_fallbacks_policy_has_the_limits_that_are_in_effect(roomy):
    assert "limits" not in roomy.round()["policy"]
    change(
        roomy,
        SetSettings(default_limit=Limit(cpu=500)),
        SetGuarantee("ads", limit=Limit(memory=9000)),
        SetGuarantee("ana", cpu=700, parent="ads"),
    )

    limits = roomy.round()["policy"]["limits"]

    assert limits == {
        "tenants": {"ads": {"memory": 9000}, "ana": {"cpu": 700}},
        "others": {"cpu": 500},
        "parents": {"ana": "ads"},
        "mappings": [],
    }
    assert roomy.client.get(roomy.url).json()["limits"] == limits


def test_best_effort_work_uses_revocable_capacity_which_the_reply_states(nimbus):
    change(nimbus, EditTopology("owed", best_effort=True))
    set_loans(cluster=nimbus.cluster, loans={"n2.example": (400, 0)})

    reply = nimbus.round()

    assert placed(reply)["owed"] == "n2"
    assert reply["revocable"] == {"n2": {"cpu": 400}}


def test_a_suspect_host_may_be_released_but_never_one_whose_supervisor_is_gone():
    nimbus = FakeNimbus(snapshot(nodes=3, suspect=["n1.example"], blacklist=["n2.example"]))
    nimbus.facts["topologies"] = [topology("a"), topology("b"), topology("c")]

    reply = nimbus.round()

    assert sorted(placed(reply).values()) == ["n1", "n3"]
    assert reply["plan"]["released"] == ["n1.example"]
    assert nimbus.cluster.suspect == ["n1.example", "n2.example"]


def test_a_freed_slot_is_emptied_once_even_if_a_reply_is_lost(roomy):
    change(roomy, FreeSlot("n1", 6700))

    assert placed(roomy.round(applies=False)) == {}
    reply = roomy.round()
    assert placed(reply) == {}
    assert reply["plan"]["topologies"]["a"]["code"] == "slot_freed"

    assert [placed(roomy.round()) for _ in range(2)] == [{"a": "n1"}] * 2
    assert events("evicted") == []


def test_an_old_request_to_free_a_slot_is_dropped(roomy):
    change(roomy, FreeSlot("n1", 6700))
    roomy.cluster.freed_slots.update(created_at=timezone.now() - timedelta(minutes=6))

    assert placed(roomy.round()) == {"a": "n1"}
    assert not roomy.cluster.freed_slots.exists()


def test_in_shadow_the_plan_is_advice_under_storms_guarantees():
    nimbus = FakeNimbus(contended(), Mode.SHADOW)
    nimbus.facts["tenants"][1] |= {"cpu": 400, "memory": 4096}

    reply = nimbus.round()
    assert reply["policy"] == {"mode": "shadow", "tenants": [], "closed_hosts": []}
    assert nimbus.cluster.advice.difference["evicted"] == ["second"]
    assert recorded(nimbus) == {"first", "second"}

    nimbus.facts["workers"] = reply["plan"]["workers"]
    nimbus.round()
    assert events("evicted") == [("second", "", "Storm's scheduler")]


def test_in_shadow_the_plan_keeps_our_rules_and_a_preview_says_what_storm_would_do(api):
    """Storm counts `giant`, which cannot start, and so takes `steady` for a borrower."""
    parts = {
        "tenants": [tenant("ana", 400, 4096), tenant("bo", 400, 4096)],
        "topologies": [topology("steady"), topology("full", "bo"), topology("guest", "cy")],
        "workers": [worker("steady", "n1"), worker("full", "n2")],
    }
    nimbus, giant = FakeNimbus(snapshot(**parts), Mode.SHADOW), topology("giant", executors=7, priority=0)
    nimbus.round()
    proposal = {"changes": [{"op": "submit", "topology": giant}]}
    assert api().post("/api/v1/clusters/east/previews/", proposal).json()["evicted"] == ["steady"]

    nimbus.facts["topologies"].append(giant)
    assert nimbus.round()["plan"]["evictions"] == []


def test_in_shadow_a_rebalance_is_not_an_eviction(shadow):
    first, second = shadow.facts["workers"]
    for workers in ([first], [first, second]):
        shadow.facts["workers"] = workers
        shadow.round()

    assert events("evicted") == []


def test_in_shadow_a_resized_topology_is_not_evicted_by_one_that_starts_meanwhile(shadow):
    shadow.facts["workers"][1] = worker("owed", "n2")
    shadow.facts["topologies"][1]["components"][0]["executors"] = 2
    shadow.round()

    assert (events("evicted"), events("started")) == ([], [("owed", "", "Storm's scheduler")])


def test_an_observed_cluster_gets_no_plan_and_takes_no_facts():
    nimbus = FakeNimbus(contended(), Mode.OBSERVED)

    assert nimbus.round()["plan"] is None
    assert not nimbus.cluster.topologies.exists()


def test_scheduling_goes_on_while_no_task_runs_and_the_backlog_is_bounded(roomy, monkeypatch):
    monkeypatch.setattr(backlog, "MOST_CALLS", 5)
    for number in range(8):
        roomy.facts["suspect"] = [f"host-{number}"]
        assert roomy.post().status_code == 200
    assert roomy.cluster.exchanges.filter(recorded=False).count() == 5

    roomy.record()
    assert roomy.cluster.suspect == roomy.facts["suspect"]
    assert roomy.cluster.exchanges.count() == 1


@pytest.mark.parametrize(
    ("fault", "status", "words"),
    [
        ({"scheduler": "multitenant"}, 409, "resource-aware clusters only"),
        ({"name": "west"}, 400, "name: this is the exchange of east"),
        ({"workers": [worker("ghost", "n1")]}, 400, "workers[0].topology"),
    ],
)
def test_a_refused_snapshot_says_why_and_loses_nothing(nimbus, fault, status, words):
    nimbus.facts |= fault

    response = nimbus.post()
    nimbus.record()

    assert response.status_code == status
    assert words in response.json()["detail"]
    assert words in nimbus.cluster.fallback_cause
    assert recorded(nimbus) == {"first", "second"}


def test_a_start_that_the_brake_lets_through_releases_its_suspect_host():
    borrowers = [topology(f"a{n}", priority=n) for n in range(1, 6)]
    nimbus = FakeNimbus(
        snapshot(
            nodes=6,
            suspect=["n6.example"],
            tenants=[tenant("bo", 4000, 40960)],
            topologies=[
                *borrowers,
                topology("urgent", "bo", executors=8, priority=0),
                topology("wide", "bo", executors=8, priority=1),
            ],
            workers=[worker(f"a{n}", f"n{n}") for n in range(1, 6)],
        )
    )
    set_share(cluster=nimbus.cluster, share=0.2, actor="ada")

    plan = nimbus.round()["plan"]

    assert nimbus.cluster.hold
    assert "n6" in {worker["supervisor"] for worker in plan["workers"]}
    assert plan["released"] == ["n6.example"]


def test_every_batch_of_a_drain_has_the_drain_as_its_cause():
    small = [topology(key, executors=1) for key in "abc"]
    workers = [worker(key, "n1", 6700 + n, s=1) for n, key in enumerate("abc")]
    nimbus = FakeNimbus(snapshot(topologies=small, workers=workers))
    change(nimbus, SetSettings(drain_batch=1))
    nimbus.round()
    change(nimbus, CloseHost("n1.example", "drain"))
    drain = nimbus.cluster.trigger

    nimbus.round()
    change(nimbus, SetGuarantee("cy", cpu=1))
    nimbus.facts["topologies"].append(topology("new", executors=1))
    for _ in range(4):
        nimbus.round()

    assert list(Event.objects.filter(kind="moved").values_list("cause", flat=True)) == [drain] * 3
    assert Event.objects.get(topology="new").cause == "Nimbus's round"
    assert not nimbus.cluster.triggers.exists()
