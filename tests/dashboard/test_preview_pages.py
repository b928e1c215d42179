import json
import re
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.clusters.models import Cluster, Mode
from apps.clusters.services.edits import edit
from apps.engine.changes import EditTopology, Kill, SetGuarantee
from apps.scheduling.services.brake import set_share
from apps.scheduling.services.rounds import run_round
from tests.support.builders import contended, snapshot, tenant, topology
from tests.support.nimbus import FakeNimbus
from tests.support.pages import fields
from tests.support.publishing import observed_cluster

C = "/clusters/east/"
RAISE = {"op": "set_guarantee", "tenant": "bo", "cpu": 400}
ROLES = ["viewer", "operator", "admin"]


def text(response):
    return unescape(response.content.decode())


def confirm(client, response):
    return client.post(C + "confirm/", {"edit": fields(response)["edit"]}, follow=True)


def guarantees(cluster):
    return {
        name: (cpu, memory) for name, cpu, memory in cluster.guarantees.values_list("tenant", "cpu", "memory")
    }


def remedy(client, kind):
    client.get(C + "topologies/owed/remedies/")  # starts the search
    page = client.get(C + "topologies/owed/remedies/").content.decode()
    return re.search(rf'data-remedy="{kind}".*?name="edit" value="([^"]*)"', page, re.DOTALL)[1]


@pytest.fixture
def admin(signed_in):
    return signed_in("admin")


@pytest.fixture
def raising(cluster, admin):
    """The form of bo's page, with a raise typed in."""
    return fields(admin.get(C + "tenants/bo/")) | {"g0-cpu": "4 cores", "note": "Launch"}


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize(
    ("method", "route", "needs"),
    [
        ("get", "preview/", "viewer"),
        ("post", "preview/", "viewer"),
        ("get", "topologies/owed/remedies/", "viewer"),
        ("get", "resilience/", "viewer"),
        ("get", "resilience/losses/", "viewer"),
        ("get", "guarantees/history/", "viewer"),
        ("get", "settings/brake/", "viewer"),
        ("post", "settings/brake/hold/", "operator"),
        ("post", "settings/brake/approve/", "operator"),
        ("post", "settings/brake/", "admin"),
        ("get", "guarantees/", "admin"),
        ("post", "guarantees/", "admin"),
        ("post", "guarantees/preview/", "admin"),
        ("post", "guarantees/history/{pk}/roll-back/", "admin"),
    ],
)
def test_each_page_needs_its_role(cluster, signed_in, role, method, route, needs):
    url = C + route.format(pk=cluster.guarantee_versions.first().pk)
    status = getattr(signed_in(role), method)(url, {"seen": 1}).status_code
    assert status in ((200, 302) if ROLES.index(role) >= ROLES.index(needs) else (403,))


def test_a_waiting_topologys_page_says_why(cluster, admin):
    page = text(admin.get(C + "topologies/owed/"))
    assert all(part in page for part in ("3 of 3", "0.500", 'id="shortfall">4 cores', "Too little CPU"))
    assert "Why is it waiting?" not in text(admin.get(C + "topologies/first/"))


def test_the_form_previews_without_saving(cluster, admin, raising):
    page = text(admin.post(C + "guarantees/preview/", raising))
    assert all(part in page for part in ("Evicts 1", "Starts 1", "133% → 67%", "2 cores more than"))
    assert "is not an amount" in text(admin.post(C + "guarantees/preview/", raising | {"g0-cpu": "4 GiB"}))
    assert guarantees(cluster)["bo"] == (0, 0)


def test_the_preview_says_how_a_bare_number_was_read(cluster, admin, raising):
    page = text(admin.post(C + "guarantees/preview/", raising | {"g0-cpu": "150"}))
    assert "Set bo's guarantee: 1.5 cores" in page


def test_what_evicts_is_saved_only_once_confirmed(cluster, admin, raising):
    asked = admin.post(C + "guarantees/", raising)
    assert ("This evicts 1 topology" in text(asked), guarantees(cluster)["bo"]) == (True, (0, 0))
    assert "Saved bo's guarantee." in text(confirm(admin, asked))
    assert cluster.guarantee_versions.values_list("cpu", "author", "note").get(version=2) == (
        400,
        "admin",
        "Launch",
    )


def test_it_asks_again_if_the_victims_differ(cluster, admin, raising):
    asked = admin.post(C + "guarantees/", raising)
    edit(cluster=cluster, changes=[EditTopology("first", priority=2)], actor="eve")
    again = confirm(admin, asked)
    assert ("The cluster changed meanwhile" in text(again), guarantees(cluster)["bo"]) == (True, (0, 0))
    assert again.context["panel"].preview.evicted == ["first"]
    confirm(admin, again)
    assert guarantees(cluster)["bo"] == (400, 0)


def test_any_edit_that_evicts_asks(cluster, admin):
    assert "This evicts 1 topology" in text(admin.post(C + "supervisors/n2/remove/"))
    assert cluster.supervisors.count() == 2


def test_a_confirmation_grants_no_role_and_cannot_be_altered(cluster, admin, raising, signed_in):
    asked = admin.post(C + "guarantees/", raising)
    assert confirm(signed_in("operator"), asked).status_code == 403
    assert admin.post(C + "confirm/", {"edit": "x" + fields(asked)["edit"]}).status_code == 400


def test_two_admins_cannot_overwrite_each_other(cluster, admin, raising):
    edit(cluster=cluster, changes=[SetGuarantee("bo", cpu=50, memory=2048)], actor="eve")
    refused = admin.post(C + "guarantees/", raising | {"g0-cpu": "1 core"})
    assert "eve saved version 2 of bo's guarantee meanwhile: 0.5 cores, 2 GiB" in text(refused)
    assert guarantees(cluster)["bo"] == (50, 2048)
    admin.post(C + "guarantees/", fields(refused))
    assert guarantees(cluster)["bo"] == (100, 2048)


def test_nor_while_one_of_them_confirms(cluster, admin, raising):
    asked = admin.post(C + "guarantees/", raising)
    edit(cluster=cluster, changes=[SetGuarantee("bo", cpu=50)], actor="eve")
    assert "eve saved version 2" in text(confirm(admin, asked))
    assert guarantees(cluster)["bo"] == (50, 0)


def test_many_tenants_are_saved_together_or_not_at_all(cluster, admin):
    typed = fields(admin.get(C + "guarantees/")) | {
        "g0-memory": "16384",
        "g2-tenant": " cy ",
        "g2-cpu": "1 core",
    }
    assert "is not an amount" in text(admin.post(C + "guarantees/", typed | {"g1-cpu": "lots"}))
    assert guarantees(cluster) == {"ana": (600, 4096), "bo": (0, 0)}
    # Another admin's edit to a row that was left alone is neither undone nor in the way.
    edit(cluster=cluster, changes=[SetGuarantee("bo", cpu=7)], actor="eve")
    admin.post(C + "guarantees/", typed)
    assert guarantees(cluster) == {"ana": (600, 16384), "bo": (7, 0), "cy": (100, 0)}


def test_saving_an_untouched_form_changes_no_figure(sandbox, admin):
    odd = tenant(" a/b ", 12345.678, 99_999_999.5, resources={"gpu.count": 0.25, "a b": 3})
    cluster = sandbox(snapshot(tenants=[odd]))
    assert "That changes nothing." in text(
        admin.post(C + "guarantees/", fields(admin.get(C + "guarantees/")), follow=True)
    )
    assert cluster.guarantee_versions.count() == 1


@pytest.mark.parametrize("route", ["guarantees/", "tenants/ana/"])
def test_a_first_guarantee_starts_from_storms_own(admin, route):
    cluster = observed_cluster()
    shown = fields(admin.get(C + route))
    assert (shown["g0-cpu"], shown["g0-memory"]) == ("4 cores", "1 GiB")
    admin.post(C + "guarantees/", shown | {"g0-memory": "0"})
    assert guarantees(cluster) == {"ana": (400, 0)}


def test_a_multitenant_guarantee_is_a_pool(sandbox, admin):
    cluster = sandbox(snapshot(scheduler="multitenant", tenants=[tenant("ana", cpu=5, isolated_nodes=1)]))
    admin.post(C + "guarantees/", fields(admin.get(C + "tenants/ana/")) | {"g0-isolated_nodes": "3"})
    assert cluster.guarantees.values_list("cpu", "isolated_nodes").get() == (5, 3)
    assert "Isolated pools add up to 3 supervisors" in text(admin.get(C + "tenants/"))


def test_a_rollback_from_a_stale_page_is_refused(cluster, admin):
    edit(cluster=cluster, changes=[SetGuarantee("bo", cpu=7)], actor="eve")
    url = f"{C}guarantees/history/{cluster.guarantee_versions.get(tenant='bo', version=1).pk}/roll-back/"
    admin.post(url, {"seen": 1})
    assert guarantees(cluster)["bo"] == (7, 0)
    admin.post(url, {"seen": 2})
    assert guarantees(cluster)["bo"] == (0, 0)


@pytest.mark.parametrize("route", ["guarantees/", "guarantees/history/", "preview/", "topologies/t0/"])
def test_queries_do_not_grow_with_the_cluster(sandbox, admin, route):
    def queries(size):
        parts = {
            "tenants": [tenant(f"o{n}") for n in range(size)],
            "topologies": [topology(f"t{n}", f"o{n}", cpu=401) for n in range(size)],
        }
        sandbox(snapshot(name=f"c{size}", nodes=size, **parts))
        with CaptureQueriesContext(connection) as captured:
            assert admin.get(f"/clusters/c{size}/{route}").status_code == 200
        return len(captured)

    assert queries(2) == queries(12)


def test_a_remedy_without_victims_takes_one_click(cluster, signed_in):
    operator = signed_in("operator")
    assert operator.post(C + "confirm/", {"edit": remedy(operator, "add_supervisors")}).status_code == 302
    run_round(cluster.pk)
    assert cluster.topologies.get(key="owed").state == "running"


def test_a_remedy_that_is_no_longer_needed_is_not_applied(cluster, admin):
    signed = remedy(admin, "add_supervisors")
    edit(cluster=cluster, changes=[Kill("first")], actor="eve")
    assert "no longer starts" in text(admin.post(C + "confirm/", {"edit": signed}, follow=True))
    assert cluster.supervisors.count() == 2


def test_only_the_right_role_is_offered_apply(cluster, signed_in):
    def offered(client):
        client.get(C + "topologies/owed/remedies/")
        return text(client.get(C + "topologies/owed/remedies/")).count(">Apply<")

    clients = [
        signed_in("viewer"),
        signed_in("viewer", tenant="bo"),
        signed_in("operator"),
        signed_in("admin"),
    ]
    assert [offered(client) for client in clients] == [0, 1, 2, 3]


def test_where_storm_schedules_a_preview_is_an_estimate_with_storms_command(db, admin):
    FakeNimbus(contended(), Mode.SHADOW).round()
    page = text(admin.post(C + "preview/", {"add": "kill", "kill-topology": "second"}))
    assert ("An estimate." in page, "storm kill second" in page, ">Apply<" in page) == (True, True, False)


def test_changes_are_gathered_previewed_together_and_applied(cluster, admin):
    add = {"add": "supervisors", "supervisors-place": "r1", "supervisors-number": 1}
    first = admin.post(C + "preview/", add | {"changes": json.dumps([RAISE])})
    second = admin.post(C + "preview/", add | {"changes": first.context["json"]})
    dropped = admin.post(C + "preview/", {"changes": second.context["json"], "drop": 0})
    assert dropped.context["panel"].preview.started == ["owed"]
    confirm(admin, dropped)
    assert (cluster.supervisors.count(), guarantees(cluster)["bo"]) == (4, (0, 0))


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ({"add": "guarantee", "guarantee-tenant": "bo", "guarantee-cpu": "4 cores"}, "Evicts 1"),
        ({"add": "priority", "priority-topology": "first", "priority-priority": 9}, "Edit first: priority 9"),
        ({"add": "copy", "copy-topology": "first", "copy-id": "twin"}, "Submit twin for ana"),
        ({"add": "host", "host-place": "r1", "host-action": "remove"}, "Evicts 2"),
        ({"add": "host", "host-place": "n1.example", "host-action": "drain"}, "Drain n1.example"),
        ({"add": "host", "host-place": "mars", "host-action": "drain"}, "There is no such host or rack"),
        ({"add": "kill", "kill-topology": "ghost"}, "There is no such topology"),
        ({"changes": "[{"}, "not valid JSON"),
        ({"changes": '[{"op": "kill", "id": "ghost"}]'}, "there is no topology 'ghost'"),
    ],
)
def test_each_way_to_add_a_change(cluster, admin, typed, shown):
    assert shown in text(admin.post(C + "preview/", typed))


def test_one_click_holds_and_the_waiting_plan_is_approved(cluster, signed_in):
    operator = signed_in("operator")
    operator.post(C + "settings/brake/hold/")
    edit(cluster=cluster, changes=[SetGuarantee("bo", cpu=400)], actor="eve")
    run_round(cluster.pk)
    assert "This cluster is on hold." in text(operator.get(C))
    assert "victims differ" in text(
        operator.post(C + "settings/brake/approve/", {"victims": "[]"}, follow=True)
    )
    operator.post(C + "settings/brake/approve/", fields(operator.get(C + "settings/brake/")))
    run_round(cluster.pk)
    assert (Cluster.objects.get().hold, cluster.topologies.get(key="owed").state) == (False, "running")


def test_what_trips_the_brake_asks_too(cluster, admin, raising):
    set_share(cluster=cluster, share=0.2, actor="test")
    asked = admin.post(C + "guarantees/", raising)
    assert "This puts the cluster on hold" in text(asked)
    confirm(admin, asked)
    run_round(cluster.pk)
    assert "The brake put this cluster on hold" in text(admin.get(C))


def test_resilience_is_not_sent_again_while_it_stands(cluster, admin):
    assert "Waiting for a worker" in text(admin.get(C + "resilience/losses/"))
    done = admin.get(C + "resilience/losses/")
    assert [loss.stopped for loss in done.context["racks"]] == [["first", "second"]]
    assert admin.get(C + "resilience/losses/", {"shown": done.context["version"]}).status_code == 204


@pytest.mark.parametrize("typed", ["gpu=2 net=5", "gpu = 2 , net: 5", "gpu=2;net=5"])
def test_other_resources_take_any_separator(cluster, admin, typed):
    admin.post(C + "guarantees/", {"g0-tenant": "new", "g0-resources": typed})
    assert cluster.guarantees.get(tenant="new").resources == {"gpu": 2, "net": 5}


def test_holding_from_the_answer_to_a_form_leads_to_the_brake(cluster, admin):
    assert "back" in fields(admin.get(C + "queues/"))
    assert "back" not in fields(admin.post(C + "preview/"))
    held = admin.post(C + "settings/brake/hold/", headers={"Referer": C + "topologies/first/kill/"})
    assert held["Location"] == C + "settings/brake/"
