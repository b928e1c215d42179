import json
from datetime import UTC, datetime

import pytest
from celery import current_app
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import read_policy
from apps.clusters.services.edits import edit
from apps.clusters.services.facts import replace_facts
from apps.engine import reservations
from apps.engine.changes import CloseHost, SetGuarantee
from apps.engine.snapshot import Tenant
from apps.reports.selectors.reports import CHARGEBACK, DELIVERY
from apps.reports.selectors.timeline import Timeline
from apps.scheduling.analysis.remedies.search import find_remedies
from apps.scheduling.models import Event
from apps.scheduling.selectors.previews import forecaster_for
from apps.scheduling.selectors.rollbacks import rollback
from apps.scheduling.services.rounds import run_round
from apps.scheduling.services.ticks import tick
from apps.storm.publish.selectors import publication_status
from apps.storm.publish.services import enable_publishing
from tests.support.builders import snapshot, tenant, topology, worker
from tests.support.nimbus import database_away
from tests.support.publishing import observed_cluster
from tests.support.reservations import C, guaranteed, hours, reserve, settle
from tests.support.trees import org


def test_a_reservation_comes_and_goes_by_itself(cluster, api):
    made = reserve(api(), starts=1).json()
    assert (made["state"], made["preview"]["evicted"]) == ("upcoming", [])
    [later] = made["preview"]["reservation_starts"]
    assert (later["started"], later["evicted"]) == (["owed"], ["second"])
    assert settle(cluster) == {"first", "second"}

    assert settle(cluster, hours(1.5)) == {"first", "owed"}
    assert guaranteed(cluster)["bo"] == 400
    assert Event.objects.get(kind="evicted").cause == "the reservation for bo started"

    settle(cluster, hours(3))
    assert guaranteed(cluster)["bo"] == 0
    assert api().get(made["url"]).json()["state"] == "ended"
    actions = list(cluster.audit.filter(target="bo").values_list("action", flat=True))
    assert actions == ["end_reservation", "start_reservation", "add_reservation"]


def test_one_that_passed_while_the_server_was_down_is_billed_and_evicts_nothing(cluster, api):
    reserve(api(), starts=1, ends=3)
    later = hours(10)
    assert settle(cluster, later) == {"first", "second"}
    row = cluster.reservations.get()
    assert (row.state, row.started_at, row.ended_at) == ("ended", row.starts, row.ends)
    cluster.refresh_from_db()
    asked = {"tenant": "bo", "from": row.starts.isoformat(), "interval": "total"}
    bill, delivery = (
        next(report.rows(Timeline(cluster, later), report.query(asked, later)))
        for report in (CHARGEBACK, DELIVERY)
    )
    assert bill.guarantee_core_hours == 8
    assert delivery.delivered < 1


def test_no_round_sees_one_that_passed_while_the_server_was_down(transactional_db, cluster, api, monkeypatch):
    reserve(api(), starts=1, ends=3)
    monkeypatch.setattr(current_app, "send_task", lambda *_, **__: run_round(cluster.pk))
    tick(hours(10))
    assert cluster.reservations.get().state == "ended"
    assert not Event.objects.filter(kind="evicted").exists()


def test_a_late_start_does_not_rewrite_what_was_recorded_without_it(cluster, api):
    reserve(api(), starts=1, ends=5)
    edit(cluster=cluster, changes=[CloseHost("n9", "blacklist")], actor="test", now=(edited := hours(2)))
    tick(hours(3))
    assert cluster.reservations.get().started_at == edited


def test_one_that_follows_another_leaves_no_gap(cluster, api):
    first = reserve(api(), ends=1).json()
    api().post(
        C + "reservations/", {"tenant": "bo", "cpu": 400, "starts": first["ends"], "ends": "2099-01-01"}
    )
    revision = Cluster.objects.get().revision
    tick(hours(2))
    cluster.refresh_from_db()
    assert (cluster.revision, guaranteed(cluster)["bo"]) == (revision + 1, 400)
    assert cluster.trigger == "the reservation for bo ended; the reservation for bo started"


def test_cancelling_takes_it_away_once(cluster, api):
    made = reserve(api()).json()
    assert (made["state"], made["preview"]["evicted"], guaranteed(cluster)["bo"]) == (
        "active",
        ["second"],
        400,
    )
    assert api("operator").delete(made["url"]).status_code == 403
    assert [api().delete(made["url"]).status_code for _ in range(2)] == [204, 409]
    assert guaranteed(cluster)["bo"] == 0
    assert api().get(C + "reservations/?state=cancelled").json()["count"] == 1


def test_other_victims_than_were_expected_reserve_nothing(cluster, api):
    assert reserve(api(), expected_evictions=[]).status_code == 409
    assert not cluster.reservations.exists()


@pytest.mark.parametrize(
    ("fields", "field", "cause"),
    [
        ({"starts": 3}, "ends", "must end after it starts"),
        ({"starts": -3, "ends": -1}, "ends", "must be in the future"),
        ({"cpu": 0, "memory": 0}, "cpu", "some CPU or memory"),
        ({"cpu": "lots"}, "cpu", "is not an amount"),
        ({"memory": -1}, "memory", ">= 0"),
        ({"tz": "Mars"}, "tz", "is not a time zone"),
        ({"tenant": "a\nb"}, "tenant", ""),
    ],
)
def test_bad_terms_name_their_field_and_change_nothing(cluster, api, fields, field, cause):
    response = reserve(api(), **fields)
    assert response.status_code == 400
    assert f'"{field}"' in response.text
    assert cause in response.text
    assert not cluster.reservations.exists()


def test_times_and_amounts_as_people_type_them(cluster, api):
    terms = {"cpu": "2 cores", "memory": "1 GiB", "starts": "2099-03-06 18:00", "ends": "2099-03-09"}
    api().post(C + "reservations/", {"tenant": "bo", "tz": "europe/berlin"} | terms)
    row = cluster.reservations.get()
    assert (row.cpu, row.memory) == (200, 1024)
    assert (row.starts, row.ends) == (
        datetime(2099, 3, 6, 17, tzinfo=UTC),
        datetime(2099, 3, 8, 23, tzinfo=UTC),
    )


def test_their_number_is_limited(cluster, api, monkeypatch):
    monkeypatch.setattr(reservations, "MAX_RESERVATIONS", 1)
    reserve(api())
    assert "past the limit of 1 reservations" in reserve(api()).text


def test_it_warns_of_the_moment_when_two_overlap(cluster, api):
    assert reserve(api(), starts=1, ends=4, cpu=150).json()["warnings"] == []
    assert reserve(api(), starts=5, ends=6, cpu=150).json()["warnings"] == []
    [warning] = reserve(api(), starts=3, ends=4.5, cpu=150).json()["warnings"]
    assert "guarantees and reservations add up to 9 cores, which is 1 core more" in warning
    raised = {"changes": [{"op": "set_guarantee", "tenant": "ana", "cpu": 700}]}
    assert "2 cores more" in api().post(C + "previews/", raised).json()["warnings"][0]


def test_editing_and_rolling_back_a_guarantee_leave_it_out(cluster, api):
    client = api()
    made = reserve(client).json()
    assert client.get(C + "tenants/bo/guarantee/").json()["cpu"] == 0
    edit(cluster=cluster, changes=[SetGuarantee("bo", cpu=50)], actor="test")
    assert guaranteed(cluster)["bo"] == 450
    back = rollback(cluster=cluster, tenant="bo", version=1, together=False)
    edit(cluster=cluster, changes=back.changes, actor="test")
    assert guaranteed(cluster)["bo"] == 400
    client.delete(made["url"])
    assert guaranteed(cluster)["bo"] == 0
    versions = cluster.guarantee_versions.filter(tenant="bo").order_by("version")
    assert [(one.cpu, one.memory) for one in versions] == [(0, 0), (50, 0), (0, 0)]


def test_a_remedy_asks_only_for_what_the_reservation_lacks(cluster, api):
    reserve(api(), cpu=100)
    assert "owed" not in settle(cluster)
    found = [step.found for step in find_remedies(forecaster_for(cluster=cluster), "owed") if step.found]
    [change] = next(remedy for remedy in found if remedy.kind == "guarantee").changes
    assert 0 < change.cpu <= 300


def test_a_tenant_with_no_guarantee_has_one_only_while_it_lasts(cluster, api):
    assert "Is the name right?" in reserve(api(), tenant="cy", cpu=100).json()["warnings"][0]
    assert guaranteed(cluster)["cy"] == 100
    settle(cluster, hours(3))
    assert "cy" not in guaranteed(cluster)
    assert not cluster.guarantee_versions.filter(tenant="cy").exists()


def crowded_tree():
    """eng uses its whole guarantee and limit, and cy borrows the rest."""
    return org(
        tenants=[
            tenant("ana", 400, 2048, parent="eng"),
            tenant("bo", parent="eng"),
            tenant("eng", 400, 2048, limit={"cpu": 400}),
        ],
        nodes=2,
        topologies=[
            topology("first", uptime=900),
            topology("loose", "cy", uptime=800),
            topology("owed", "bo"),
        ],
        workers=[worker("first", "n1"), worker("loose", "n2")],
    )


def test_under_a_parent_it_raises_each_ancestor_and_lifts_its_limit(sandbox, api):
    cluster = sandbox(crowded_tree())
    assert settle(cluster) == {"first", "loose"}
    assert reserve(api()).json()["warnings"] == [
        "While it lasts, the reservation lifts eng's limit to 8 cores."
    ]
    assert settle(cluster) == {"first", "owed"}
    assert cluster.guarantees.get(tenant="eng").limit == {"cpu": 400}


def test_a_manager_reserves_only_what_the_parent_has_left_at_every_moment(sandbox, api):
    cluster, manager = sandbox(org()), api("viewer", manages="eng")
    edit(cluster=cluster, changes=[SetGuarantee("bo", 0, 0)], actor="test")
    refused = reserve(manager)
    assert (refused.status_code, "`within_parent`" in refused.text) == (403, True)
    assert reserve(manager, tenant="cy", within_parent=True).status_code == 403
    mine = reserve(manager, starts=1, ends=3, within_parent=True).json()
    assert "4 cores more than eng has" in reserve(manager, starts=2, ends=4, within_parent=True).text
    assert manager.put(C + "tenants/ana/guarantee/", {"cpu": 500, "memory": 2048}).status_code == 403
    settle(cluster, hours(2))
    assert (guaranteed(cluster)["bo"], guaranteed(cluster)["eng"]) == (400, 800)
    assert manager.delete(reserve(api(), ends=9).json()["url"]).status_code == 403
    assert manager.delete(mine["url"]).status_code == 204


def test_an_export_plans_with_it_and_imports_without_it(sandbox, api):
    cluster = sandbox(crowded_tree())
    reserve(api())
    reserve(api(), tenant="cy")
    before, exported = read_policy(cluster).guarantees, api().get(C + "snapshot/").json()
    assert {t["name"]: t["cpu"] for t in exported["tenants"]} == {
        "ana": 400,
        "bo": 400,
        "cy": 400,
        "eng": 800,
    }

    upload = SimpleUploadedFile("east.json", json.dumps(exported).encode())
    answer = api().post("/api/v1/imports/", {"files": [upload]}, format="multipart")
    assert "its reservations are left out" in answer.text
    assert read_policy(cluster).guarantees == before
    assert api().post("/api/v1/clusters/", exported | {"name": "west"}).status_code == 201
    assert read_policy(Cluster.objects.get(name="west")).guarantees == before


def test_a_sandbox_copy_has_its_own_which_end_too(cluster, api):
    reserve(api())
    api().post(C + "copies/", {"name": "trial"})
    copy = Cluster.objects.get(name="trial")
    assert (guaranteed(copy)["bo"], copy.guarantees.get(tenant="bo").cpu) == (400, 0)
    settle(copy, hours(3))
    assert guaranteed(copy)["bo"] == 0


def test_nimbus_gets_it_in_the_plan_and_the_policy(nimbus, api):
    nimbus.round()
    reserve(api())
    reply = nimbus.round()
    assert {t["name"]: t["cpu"] for t in reply["policy"]["tenants"]}["bo"] == 400
    assert reply["plan"]["topologies"]["owed"]["state"] == "running"


def test_nimbus_does_not_wait_for_the_tick(nimbus, api, time_machine):
    nimbus.round()
    reserve(api(), starts=1)
    starts, ends = hours(1.01), hours(2.01)
    time_machine.move_to(starts)
    assert nimbus.round(records=False)["plan"]["topologies"]["owed"]["state"] == "running"
    nimbus.round(records=False)
    time_machine.move_to(ends)
    reply = nimbus.round()
    assert {t["name"]: t["cpu"] for t in reply["policy"]["tenants"]}["bo"] == 0
    row = nimbus.cluster.reservations.get()
    assert (row.started_at, row.ended_at) == (row.starts, row.ends)
    assert Event.objects.get(kind="evicted", topology="second").cause == "the reservation for bo started"


def test_nimbus_gets_nothing_of_one_that_passed_while_the_server_was_down(nimbus, api, time_machine):
    nimbus.round()
    reserve(api(), starts=1)
    time_machine.move_to(hours(3))
    assert nimbus.round()["plan"]["evictions"] == []
    assert nimbus.cluster.reservations.get().state == "ended"


def test_a_start_that_cannot_be_stored_does_not_keep_the_policy_from_nimbus(nimbus, api, time_machine):
    time_machine.move_to(hours(0), tick=False)
    reserve(api(), starts=0.005)
    nimbus.round()
    time_machine.move_to(hours(0.005))
    with database_away(reads=True):
        reply = nimbus.round(records=False)
    assert (reply["plan"]["evictions"], reply["policy_age"] < 5) == ([], True)
    assert nimbus.round()["plan"]["topologies"]["owed"]["state"] == "running"


def test_changes_and_settings_take_units(cluster, api):
    booked = {"op": "add_reservation", "tenant": "bo", "cpu": "4 cores", "memory": "1 GiB", "ends": hours(2)}
    capped = {"op": "set_settings", "default_limit": {"cpu": "8 cores"}}
    assert api().post(C + "changes/", {"changes": [booked, capped]}).status_code == 200
    assert list(cluster.reservations.values_list("cpu", "memory")) == [(400, 1024)]
    assert api().get(C + "settings/").json()["default_limit"]["cpu"] == 800
    patched = api().patch(C + "settings/", {"default_limit": {"memory": "16 GiB"}})
    assert patched.json()["default_limit"]["memory"] == 16384
    refused = api().patch(C + "settings/", {"default_limit": {"cpu": "8 GiB"}})
    assert (refused.status_code, refused.json()["field"]) == (400, "default_limit.cpu")
    refused = api().post(C + "previews/", {"changes": [capped, booked | {"memory": "lots"}]})
    assert (refused.status_code, refused.json()["field"]) == (400, "changes[1].memory")
    assert api().patch(C + "settings/", {"default_limit": None}).json()["default_limit"] is None


def test_while_storm_schedules_it_says_that_publishing_is_off(shadow, api):
    made = reserve(api()).json()
    assert "Publishing is off, so Storm will not hear of this reservation." in made["warnings"]
    assert (made["preview"]["estimate"], made["preview"]["evicted"]) == (True, ["second"])
    assert guaranteed(Cluster.objects.get())["bo"] == 0


def test_a_published_reservation_is_not_copied_back_from_storm(db, api, settings, tmp_path):
    settings.PUBLISH_DIR = tmp_path
    cluster = observed_cluster()
    enable_publishing(cluster=cluster, confirmed=publication_status(cluster=cluster).digest, actor="test")
    made = reserve(api(), tenant="new").json()
    replace_facts(cluster=cluster, facts=snapshot(tenants=[tenant("new", 400, 1024)]))
    assert api().get(C + "snapshot/").json()["reserved"] == [
        {"tenant": "new", "cpu": 400, "memory": 1024, "whole": True}
    ]
    api().delete(made["url"])  # Storm has yet to read the new file
    assert api().get(C + "tenants/new/guarantee/").json()["cpu"] == 0
    edit(cluster=cluster, changes=[SetGuarantee("new", cpu=50)], actor="test")
    assert cluster.guarantees.get(tenant="new").as_tenant() == Tenant("new", 50)
