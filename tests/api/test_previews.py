import pytest

from apps.clusters.models import Mode
from apps.scheduling.services import analyses
from apps.scheduling.services.rounds import run_round
from tests.support.builders import contended, topology
from tests.support.nimbus import FakeNimbus

C = "/api/v1/clusters/east/"
RAISE = {"op": "set_guarantee", "tenant": "bo", "cpu": 400, "memory": 1024}
VERSIONS = C + "tenants/bo/guarantee/versions/"


def state(client, key):
    return client.get(f"{C}topologies/{key}/").json()["state"]


def test_a_viewer_previews(cluster, api):
    found = api("viewer").post(C + "previews/", {"changes": [RAISE]}).json()
    assert (found["started"], found["moved"], found["evicted"]) == (["owed"], [], ["second"])
    assert (found["details"][0]["for"], found["estimate"], found["storm_steps"]) == ("owed", False, [])


@pytest.mark.parametrize(("cpu", "memory"), [("8 cores", "16 GiB"), ("800", "16384"), (800, 16384)])
def test_a_guarantee_may_have_units(cluster, api, cpu, memory):
    assert (
        api().post(C + "changes/", {"changes": [RAISE | {"cpu": cpu, "memory": memory}]}).json()["warnings"]
    )
    assert cluster.guarantees.values_list("cpu", "memory").get(tenant="bo") == (800, 16384)


@pytest.mark.parametrize("route", ["previews/", "changes/"])
@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({}, "changes"),
        ({"changes": [], "extra": 1}, "extra"),
        ({"changes": [{"op": "explode"}]}, "changes[0].op"),
        ({"changes": [RAISE, {"op": "kill", "id": "ghost"}]}, "changes[1].id"),
        ({"changes": [RAISE | {"cpu": "8 GiB"}]}, "changes[0].cpu"),
        ({"changes": [RAISE | {"cpu": -1}]}, "changes[0].cpu"),
        ({"changes": [RAISE | {"tenant": "a\0"}]}, "changes[0].tenant"),
    ],
)
def test_a_bad_change_is_named_and_nothing_is_stored(cluster, api, route, body, field):
    response = api().post(C + route, body)
    assert (response.status_code, response.json()["field"]) == (400, field)
    assert cluster.guarantees.get(tenant="bo").cpu == 0


def test_changes_go_through_only_with_the_expected_victims(cluster, api):
    admin, body = api(), {"changes": [RAISE], "note": "Promised"}
    refused = admin.post(C + "changes/", body | {"expected_evictions": []})
    assert (refused.status_code, refused.json()["code"]) == (409, "evictions_differ")
    assert "second" in refused.json()["detail"]
    assert admin.post(C + "changes/", body | {"expected_evictions": ["second"]}).json()["changed"]
    run_round(cluster.pk)
    assert (state(admin, "owed"), cluster.audit.first().note) == ("running", "Promised")


def test_each_change_needs_its_own_role(cluster, api):
    def status(client, *changes):
        return client.post(C + "changes/", {"changes": changes}).status_code

    bo = api("viewer", tenant="bo")
    assert status(api("operator"), {"op": "kill", "id": "first"}, RAISE) == 403
    assert status(bo, {"op": "kill", "id": "first"}) == 403
    assert status(bo, {"op": "kill", "id": "owed"}) == 200
    assert cluster.topologies.count() == 2


def test_a_plain_get_gives_remedies_that_can_be_posted_back(cluster, api):
    admin = api()
    found = admin.get(C + "topologies/owed/remedies/").json()
    assert (found["complete"], found["count"], found["next"]) == (True, 3, None)
    remedy = found["results"][0]
    assert (remedy["summary"], remedy["applicable"]) == ("Raise bo's guarantee to 2.1 cores", True)
    admin.post(C + "changes/", {"changes": remedy["changes"], "expected_evictions": remedy["evicted"]})
    run_round(cluster.pk)
    assert state(admin, "owed") == "running"
    assert admin.get(C + "topologies/owed/remedies/").json()["results"] == []


def test_an_unfinished_search_says_so(cluster, api, monkeypatch):
    monkeypatch.setattr(analyses, "enqueue", lambda *_: None)
    assert api().get(C + "topologies/owed/remedies/?wait=0").json()["complete"] is False
    assert api().get(C + "topologies/owed/remedies/?wait=99").json()["field"] == "wait"
    assert api().get(C + "topologies/ghost/remedies/").status_code == 404


def test_where_storm_schedules_remedies_are_estimates_with_storms_command(db, api):
    own = [
        topology("first", priority=2, uptime=9),
        topology("second", priority=5, uptime=9),
        topology("late"),
    ]
    FakeNimbus(contended(topologies=own), Mode.SHADOW).round()
    found = api().get(C + "topologies/late/remedies/").json()
    remedy = found["results"][0]
    assert (found["estimate"], remedy["applicable"]) == (True, False)
    assert remedy["storm_steps"][0]["command"] == """storm rebalance late -t '{"topology.priority": 4}'"""


def test_the_explanation_has_the_place_the_score_and_the_obstacle(cluster, api):
    why = api("viewer").get(C + "topologies/owed/explanation/").json()
    assert (why["rank"], why["topologies"], why["score"], why["code"]) == (3, 3, 0.5, "full")
    assert (why["obstacle"]["shortfall"], why["obstacle"]["causes"][0]["supervisors"]) == ({"cpu": 400}, 2)
    assert [place["topology"] for place in why["neighbours"]] == ["first", "second", "owed"]


def test_resilience(cluster, api):
    found = api("viewer").get(C + "resilience/").json()
    assert (found["complete"], found["done"], found["total"]) == (True, 3, 3)
    assert found["results"][0]["broken_guarantees"] == [{"tenant": "ana", "topologies": ["first"]}]


def test_versions_have_an_author_a_note_and_a_diff(cluster, api):
    admin = api()
    admin.post(C + "changes/", {"changes": [RAISE | {"resources": {"gpu": 1}}], "note": "Launch"})
    admin.post(C + "changes/", {"changes": [RAISE | {"cpu": 500, "resources": {}}]})
    third, second, _ = admin.get(VERSIONS).json()["results"]
    assert (second["version"], second["author"], second["note"]) == (2, "token:admin", "Launch")
    assert third["diff"] == [
        {"field": "cpu", "before": 400, "after": 500},
        {"field": "gpu", "before": 1, "after": 0},
    ]
    assert admin.get(third["url"]).json() == third
    assert admin.get(C + "tenants/ghost/guarantee/versions/").status_code == 404


def test_a_rollback_is_a_new_version_and_overwrites_nobody(cluster, api):
    admin = api()
    admin.post(C + "changes/", {"changes": [RAISE]})
    run_round(cluster.pk)
    assert admin.post(VERSIONS + "1/rollback/", {}, headers={"If-Match": '"1"'}).status_code == 412
    assert admin.post(VERSIONS + "1/rollback/", {"expected_evictions": []}).status_code == 409
    restored = admin.post(VERSIONS + "1/rollback/", headers={"If-Match": '"2"'}).json()
    assert (restored["version"], restored["cpu"]) == (3, 0)


def test_many_guarantees_are_read_and_edited_together(cluster, api):
    admin = api()
    seen = {one["tenant"]: one["version"] for one in admin.get(C + "guarantees/").json()["results"]}
    body = {"changes": [RAISE, RAISE | {"tenant": "ana", "cpu": 500}], "expected_versions": seen}
    assert [admin.post(C + "changes/", body).status_code for _ in range(2)] == [200, 409]
    assert "1 core more" in admin.get(C + "guarantees/warnings/").json()["warnings"][0]


def test_the_brake_is_set_trips_and_is_approved(cluster, api):
    admin = api()
    assert admin.get(C + "brake/").json()["share"] == 1
    assert admin.put(C + "brake/", {"share": 0.1}).json()["share"] == 0.1
    assert admin.post(C + "changes/", {"changes": [RAISE]}).json()["brake"]
    run_round(cluster.pk)
    assert admin.get(C + "brake/").json()["held_back"]["evicted"] == ["second"]
    assert admin.post(C + "brake/approval/", {"expected_evictions": []}).status_code == 409
    assert api("operator").post(C + "brake/approval/").json()["hold"] is False
    run_round(cluster.pk)
    assert state(admin, "owed") == "running"
