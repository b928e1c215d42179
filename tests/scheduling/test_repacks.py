"""The repack remedy and `repack_moves`, in a sandbox and in a managed cluster."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.edits import edit
from apps.engine.changes import CloseHost, SetSettings
from apps.engine.validation import parse_snapshot
from apps.scheduling.models import Event
from apps.scheduling.services import ticks
from apps.scheduling.services.brake import set_share
from apps.scheduling.services.rounds import run_round
from apps.storm.managed.restarts.watching import check_all
from tests.engine.clusters import halves
from tests.support.nimbus import FakeNimbus

pytestmark = pytest.mark.django_db
C = "/api/v1/clusters/east/"


def remedy(client):
    found = client.get(C + "topologies/wide/remedies/").json()
    return next((one for one in found["results"] if one["kind"] == "repack"), None)


def state(cluster):
    return cluster.topologies.get(key="wide").state


def settle(cluster):
    """The workers that each round moved."""
    while run_round(cluster.pk):
        ticks.tick(timezone.now())
    cluster.refresh_from_db()
    return list(Event.objects.filter(kind="moved").order_by("pk").values_list("stopped_workers", flat=True))


@pytest.mark.parametrize(("share", "moves"), [(None, [2]), (0.1, [1, 1])])
def test_the_remedy_makes_the_moves_that_it_showed(sandbox, api, share, moves):
    cluster, client = sandbox(parse_snapshot(halves(settings={"max_restarting": share}))), api("operator")
    found = remedy(client)
    assert (found["summary"], found["started"], found["moved"], found["restarted_workers"]) == (
        "Move 2 workers of 1 other topology",
        ["wide"],
        ["spread"],
        2,
    )
    preview = client.post(C + "previews/", {"changes": found["changes"]}).json()
    assert (preview["started"], preview["repacking"]) == ((["wide"], []) if share is None else ([], ["wide"]))
    assert api("viewer").post(C + "changes/", {"changes": found["changes"]}).status_code == 403

    assert client.post(C + "changes/", {"changes": found["changes"]}).status_code == 200

    assert (settle(cluster), state(cluster), cluster.repacks) == (moves, "running", [])
    targets = {move["to"] for move in found["changes"][0]["moves"]}
    assert {w.supervisor for w in read_snapshot(cluster).workers if w.topology == "spread"} == targets
    event = Event.objects.filter(kind="moved").last()
    assert (event.code, event.reason.endswith("to make room for wide")) == ("repack", True)
    assert event.cause.startswith("next moves of a repack" if share else "repack wide by")
    again = client.post(C + "changes/", {"changes": found["changes"]})
    assert (again.status_code, "there is no such worker" in again.content.decode()) == (400, True)


def test_a_repack_that_can_no_longer_work_ends_and_the_audit_says_so(sandbox, api):
    cluster, client = sandbox(parse_snapshot(halves(settings={"max_restarting": 0.1}))), api("operator")
    changes = remedy(client)["changes"]
    client.post(C + "changes/", {"changes": changes})
    run_round(cluster.pk)
    assert remedy(client) is None
    edit(
        cluster=cluster,
        changes=[CloseHost(changes[0]["moves"][1]["to"] + ".example", "blacklist")],
        actor="eve",
    )

    assert (settle(cluster), state(cluster), cluster.repacks) == ([1], "pending", [])
    assert "no longer start" in cluster.audit.first().note


def test_the_page_lists_the_moves(sandbox, signed_in):
    sandbox(parse_snapshot(halves()))
    client, address = signed_in("viewer"), "/clusters/east/topologies/wide/remedies/"
    client.get(address)  # which starts the search
    page = client.get(address).content.decode()
    assert "n1.example:6700" in page
    assert "→ n2.example" in page


def test_a_repack_outlasts_a_hold(sandbox, api):
    cluster, client = sandbox(parse_snapshot(halves())), api("operator")
    client.post(
        C + "changes/", {"changes": [*remedy(client)["changes"], {"op": "set_settings", "hold": True}]}
    )
    assert (settle(cluster), remedy(client)) == ([], None)
    edit(cluster=cluster, changes=[SetSettings(hold=False)], actor="ada")
    assert (settle(cluster), state(cluster)) == ([2], "running")


def test_the_brake_stops_a_round_that_repacks_by_itself(sandbox):
    cluster = sandbox(parse_snapshot(halves()))
    set_share(cluster=cluster, share=0.25, actor="ada")
    edit(cluster=cluster, changes=[SetSettings(repack_moves=5)], actor="ada")
    assert (settle(cluster), cluster.hold, state(cluster)) == ([], True, "pending")


def test_nimbus_moves_the_next_worker_only_once_the_last_works(api, time_machine):
    nimbus, client = FakeNimbus(parse_snapshot(halves())), api("operator")
    set_share(cluster=nimbus.cluster, share=1, actor="ada")
    nimbus.round()
    edit(cluster=nimbus.cluster, changes=[SetSettings(max_restarting=0.1)], actor="ada")
    nimbus.round()
    assert client.post(C + "changes/", {"changes": remedy(client)["changes"]}).status_code == 200

    plans = []
    for _ in range(3):
        plans.append(nimbus.round()["plan"])
        ticks.tick(timezone.now())
    assert [(len(p.get("moves", [])), p["topologies"]["wide"]["code"]) for p in plans] == [
        (1, "repacking"),
        (0, "repacking"),
        (0, "repacking"),
    ]

    [moved] = plans[0]["moves"]
    ports = [w["port"] for w in nimbus.facts["workers"] if w["supervisor"] == moved["to"]]
    sample = {
        "topology": "spread",
        "supervisor": moved["to"],
        "port": max(ports),
        "ready": True,
        "seconds": 1,
    }
    time_machine.move_to(timezone.now() + timedelta(seconds=10))
    sample |= {"at": timezone.now(), "started_at": timezone.now() - timedelta(seconds=2)}
    assert api().post(C + "measurements/", {"samples": [sample]}).json()["accepted"] == 1
    check_all()
    assert nimbus.round()["plan"]["topologies"]["wide"]["state"] == "running"
    nimbus.round()
    ticks.tick(timezone.now())
    nimbus.cluster.refresh_from_db()
    assert (state(nimbus.cluster), nimbus.cluster.repacks) == ("running", [])
