"""The exchange while the database fails. tests/system/test_exchange.py freezes real servers."""

import threading
import time
from unittest.mock import Mock

import pytest
from django.utils import timezone

from apps.accounts.tokens import revoke_token
from apps.clusters.models import AuditEntry, Cluster
from apps.clusters.services.edits import edit
from apps.clusters.services.lifecycle import delete_cluster
from apps.engine.changes import CloseHost, FreeSlot, SetGuarantee, SetSettings
from apps.scheduling.models import Event
from apps.scheduling.services.brake import set_share
from apps.storm.managed import backlog, exchange, policy_cache, recording, spool
from apps.storm.managed.background import BackgroundJob
from apps.storm.models import Exchange
from scheduler_site import threads
from tests.storm.managed.test_exchange import change, events, placed
from tests.support.builders import contended, snapshot, topology, worker
from tests.support.nimbus import FakeNimbus, database_away

pytestmark = pytest.mark.django_db
OWED = SetGuarantee("bo", cpu=400, memory=4096)


@pytest.fixture
def nimbus(wait):
    return FakeNimbus(contended())


def read_policy_in_the_background():
    policy_cache.reader.ask(patience=0)


def test_the_reply_comes_from_the_last_policy_and_says_its_age(wait, signed_in):
    nimbus = FakeNimbus(snapshot(nodes=3))
    change(nimbus, CloseHost("n1.example", "blacklist"))
    nimbus.round()
    nimbus.facts["topologies"].append(topology("new"))

    with database_away():
        replies = [wait(20, nimbus) or nimbus.round(records=False) for _ in range(3)]
        assert nimbus.client.get(nimbus.url).json() == replies[0]["policy"]

    assert [reply["policy_age"] for reply in replies] == [20, 40, 60]
    assert placed(replies[0])["new"] != "n1"
    wait(6)
    nimbus.record()
    assert events("started") == [("new", "", "Nimbus's round")]
    page = signed_in().get("/clusters/east/settings/nimbus/").text
    assert "Last without the database" in page
    assert nimbus.round()["policy_age"] == 0


def test_a_process_that_missed_an_edit_does_not_take_it_back_from_nimbus(nimbus, monkeypatch):
    first, earlier = nimbus.round()["digest"], policy_cache.last_policy("east")
    change(nimbus, CloseHost("n1.example", "blacklist"))
    latest = nimbus.round(applied=first)["digest"]

    with database_away():
        assert nimbus.post(applied=latest).status_code == 200
        monkeypatch.setattr(policy_cache, "_cache", {"east": earlier})
        assert nimbus.post(applied=first).status_code == 200
        refusal = nimbus.post(applied=latest)
        assert nimbus.client.get(nimbus.url).status_code == 503

    assert (refusal.status_code, "a later policy" in refusal.json()["detail"]) == (503, True)
    assert nimbus.round(applied=latest)["policy"]["closed_hosts"] == ["n1.example"]


def test_a_restored_database_is_followed_though_nimbus_has_had_a_later_policy(nimbus):
    first = nimbus.round()["digest"]
    revision = nimbus.cluster.revision
    change(nimbus, OWED)
    latest = nimbus.round(applied=first)["digest"]
    Cluster.objects.update(revision=revision, planned_revision=revision)

    assert nimbus.post(applied=latest).status_code == 200


def test_past_five_minutes_nimbus_is_left_to_fall_back(nimbus, wait):
    with database_away():
        wait(299)
        assert nimbus.post().status_code == 200
        wait(2)
        refusal = nimbus.post()
        assert nimbus.client.get(nimbus.url).status_code == 503

    assert (refusal.status_code, refusal.json()["code"]) == (503, "unavailable")
    assert "five minutes" in refusal.json()["detail"]
    assert nimbus.post().status_code == 200


@pytest.mark.parametrize("edit", [OWED, FreeSlot("n1", 6700), CloseHost("n2.example", "drain")])
def test_an_old_policy_restarts_no_worker_until_it_is_read_again(nimbus, wait, edit):
    nimbus.facts["supervisors"].append(nimbus.facts["supervisors"][0] | {"id": "n3", "host": "n3.example"})
    if edit is OWED:
        nimbus.facts["supervisors"].pop()
    else:
        nimbus.facts["topologies"].pop()
    nimbus.round()
    workers = nimbus.facts["workers"]
    change(nimbus, edit)
    read_policy_in_the_background()

    with database_away():
        wait(10, nimbus)
        plan = nimbus.round(records=False)["plan"]
    assert plan["workers"] == workers
    assert "on hold" not in str(plan)

    wait(10, nimbus)
    assert nimbus.round()["plan"]["workers"] != workers
    nimbus.round()
    assert not nimbus.cluster.hold
    assert "by ada" in Event.objects.filter(stopped_workers=1).get().cause


def test_a_revoked_token_stops_working_once_the_database_answers(nimbus):
    revoke_token(token=nimbus.cluster.tokens.get(), actor="ada")
    with database_away():
        assert nimbus.post().status_code == 200
    assert nimbus.post().status_code == 401


@pytest.mark.parametrize("overtaken", [False, True])
def test_a_brake_that_trips_while_nothing_can_be_written_holds(nimbus, overtaken):
    set_share(cluster=nimbus.cluster, share=None, actor="ada")
    nimbus.round()
    change(nimbus, OWED)

    with database_away(reads=True, stored=False):
        assert placed(nimbus.round(records=False)).keys() == {"first", "second"}
        # With these, the same eviction would be within the brake's share.
        for n in range(3, 9):
            nimbus.facts["supervisors"].append(
                nimbus.facts["supervisors"][0] | {"id": f"n{n}", "host": f"n{n}"}
            )
            nimbus.facts["topologies"].append(topology(f"more{n}", priority=0))
            nimbus.facts["workers"].append(worker(f"more{n}", f"n{n}"))
        assert "owed" not in placed(nimbus.round(records=False))

    if overtaken:
        change(nimbus, SetGuarantee("cy", cpu=1))
    assert "owed" not in placed(nimbus.round())
    assert nimbus.cluster.brake.tripped
    assert AuditEntry.objects.filter(actor="brake").count() == 1
    change(nimbus, SetSettings(hold=False))
    assert "owed" in placed(nimbus.round())


def test_a_trip_that_cannot_be_stored_leaves_no_hold_that_nobody_sees(nimbus, monkeypatch, caplog):
    set_share(cluster=nimbus.cluster, share=None, actor="ada")
    change(nimbus, OWED)
    with monkeypatch.context() as patch:
        patch.setattr(backlog, "settle_brake", Mock(side_effect=ValueError))
        nimbus.round()
    assert "cannot be stored" in caplog.text

    assert "owed" not in placed(nimbus.round())
    assert nimbus.cluster.hold


def test_a_freed_slot_is_emptied_once_while_nothing_can_be_written(wait):
    nimbus = FakeNimbus(snapshot(topologies=[topology("a")], workers=[worker("a", "n1")]))
    change(nimbus, FreeSlot("n1", 6700))

    with database_away(reads=True):
        rounds = [placed(nimbus.round(records=False)) for _ in range(4)]

    assert rounds == [{}, {"a": "n1"}, {"a": "n1"}, {"a": "n1"}]
    assert not nimbus.cluster.freed_slots.exists()


def test_calls_in_memory_are_bounded_and_equal_ones_take_no_room(nimbus, monkeypatch):
    nimbus.round()
    monkeypatch.setattr(backlog, "MOST_IN_MEMORY", 4 * nimbus.cluster.exchanges.get().size)
    monkeypatch.setattr(spool, "save", Mock(side_effect=OSError("No space left on device")))

    with database_away(reads=True):
        for number in range(10):
            nimbus.facts["suspect"] = [f"host-{number}"]
            nimbus.post()
        for _ in range(10):
            nimbus.post()

    waiting = nimbus.cluster.exchanges.filter(recorded=False)
    assert list(waiting.values_list("repeats", flat=True)) == [1, 1, 11]


def test_the_end_of_an_outage_is_not_taken_for_a_fallback(nimbus, wait):
    nimbus.round()
    with database_away(stored=False):
        for _ in range(9):
            wait(10, nimbus)
            nimbus.post()
    recording.watch(timezone.now())
    backlog.writer.ask(patience=0)
    wait(20)
    recording.watch(timezone.now())
    nimbus.record()

    assert not AuditEntry.objects.filter(action="start_fallback").exists()
    assert nimbus.cluster.stale_cause == ""


def test_a_cluster_that_is_deleted_while_it_is_planned_still_gets_its_reply(nimbus, monkeypatch):
    set_share(cluster=nimbus.cluster, share=None, actor="ada")
    edit(cluster=nimbus.cluster, changes=[OWED], actor="ada")
    plan = exchange.plan_with_brake

    def delete_and_plan(*arguments, **options):
        delete_cluster(cluster=Cluster.objects.get(), actor="ada")
        return plan(*arguments, **options)

    monkeypatch.setattr(exchange, "plan_with_brake", delete_and_plan)

    assert nimbus.post().status_code == 200
    assert not Exchange.objects.exists()
    assert nimbus.post().status_code == 401
    recording.record_exchanges(nimbus.cluster.pk)


def test_a_background_job_that_hangs_is_waited_for_once(monkeypatch):
    released, runs = threading.Event(), []
    job = BackgroundJob("test", lambda: (released.wait(), runs.append(1)))
    job.start()

    job.ask(patience=0.05)
    time.sleep(0.1)
    with monkeypatch.context() as patch:
        patch.setattr(job._changed, "wait_for", lambda *_: pytest.fail("it waited again"))
        job.ask(patience=0.05)
    assert not runs

    released.set()
    job.ask(patience=60)
    assert runs


def test_requests_are_turned_away_only_while_none_finishes(monkeypatch):
    monkeypatch.setattr(threads, "STALLED_SECONDS", 0.05)
    places = threads.Places()
    assert all(places.take() for _ in range(threads.PLACES))
    assert not places.take()

    places.give_back()
    assert places.take()
