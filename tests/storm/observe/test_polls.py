import json
from datetime import timedelta

import pytest
import time_machine
from django.core import serializers
from django.utils import timezone

from apps.clusters.errors import Conflict
from apps.clusters.models import AuditEntry, Cluster, Mode
from apps.clusters.polling import NOT_POLLED
from apps.clusters.selectors import lists
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.edits import edit
from apps.clusters.store.writing import writing
from apps.engine.changes import Kill, SetGuarantee
from apps.scheduling.models import Event
from apps.scheduling.services.rounds import run_round
from apps.storm.models import Connection, TopologyReport
from apps.storm.observe import polls
from apps.storm.observe.connections import configure
from apps.storm.observe.guidance import steps_in_storm
from apps.storm.observe.mappings import read_mappings, set_mappings
from apps.storm.observe.selectors import mapped_tenants, missing_inputs, unread_notice, with_storm_report
from tests.support.needs import shared
from tests.support.storm_ui import LOGIN_PAGE, FakeUi, Raw, observe, poll, storm_error

pytestmark = pytest.mark.django_db


@pytest.fixture
def east(ui):
    return observe(ui)


def states(cluster):
    return dict(cluster.topologies.values_list("name", "state"))


def test_the_first_poll_stores_storms_facts_and_words(ui, east):
    assert states(east) == {"clicks": "running", "ad hoc": "running", "billing": "pending"}
    assert {t.name: (t.guarantee_cpu, t.used_cpu) for t in east.tenants.all()} == {
        "ana": (200, 165),
        "bo": (10, 0),
    }
    row = ui.row("billing")
    words = with_storm_report(lists.topologies(east), cluster=east).get(name="billing").storm
    assert (words["status"], words["message"].split()) == ("ACTIVE", row["schedulerInfo"].split())
    assert not east.rounds.exists()


def test_an_unchanged_poll_raises_no_revision_and_reads_no_topology(ui, east):
    before = (east.revision, east.stamp)
    ui.requests.clear()
    for row in ui.replies["topology/summary"]["topologies"]:
        row["uptimeSeconds"] += 10
    poll(east)
    assert (east.revision, east.stamp) == before
    assert ui.topologies_read() == set()


def test_what_storm_did_is_recorded_in_its_own_words(ui, east):
    ui.play("raised")
    poll(east)
    events = {event.topology_name: event for event in Event.objects.all()}
    assert (events["ad hoc"].kind, events["billing"].kind) == ("evicted", "started")
    assert events["ad hoc"].reason.startswith("Storm says: Not enough resources")
    assert east.rounds.get().trigger == "Storm's scheduler"


def test_a_killed_topology_that_loses_its_workers_is_not_called_evicted(ui, east):
    ui.play("raised")
    ui.row("ad hoc")["status"] = "KILLED"
    poll(east)
    assert not Event.objects.filter(kind="evicted").exists()


def test_a_rebalance_that_finds_no_room_is_not_called_an_eviction(ui, east):
    ui.row("ad hoc")["status"] = "REBALANCING"
    poll(east)
    ui.play("raised")
    poll(east)
    assert (states(east)["ad hoc"], Event.objects.filter(kind="evicted").count()) == ("pending", 0)


def test_our_plan_is_advice_and_changes_no_fact(ui, east):
    ui.replies["owner-resources"]["owners"][1] |= {"cpuGuarantee": 200.0, "memoryGuarantee": 4096.0}
    poll(east)
    assert run_round(east.pk)
    billing = with_storm_report(lists.topologies(east), cluster=east).get(name="billing")
    assert (billing.state, billing.planned_state) == ("pending", "running")
    assert billing.reason.startswith("Storm has not started it")


def test_an_edit_that_storm_has_not_taken_is_not_in_effect(ui, east):
    edit(cluster=east, changes=[SetGuarantee("bo", cpu=200)], actor="test")
    assert east.tenants.get(name="bo").guarantee_cpu == 10
    with pytest.raises(Conflict, match="make this change in Storm"):
        edit(cluster=east, changes=[Kill(ui.row("clicks")["id"])], actor="test")


def negative_capacity(ui):
    ui.supervisors[0]["totalCpu"] = -1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda ui: setattr(ui, "instead", LOGIN_PAGE), "web page in place of JSON"),
        (lambda ui: setattr(ui, "instead", {"ok": True}), "not what Storm sends"),
        (lambda ui: ui.play("no-leader"), "No Nimbus is the leader"),
        (lambda ui: ui.replies.update({"topology/summary": storm_error("ClassCastException")}), "ClassCast"),
        (negative_capacity, "supervisors["),
    ],
)
def test_a_failed_poll_keeps_the_state_and_gives_the_cause(ui, east, fault, cause):
    state, seen_at = east.state_id, east.seen_at
    fault(ui)
    poll(east)
    assert cause in east.stale_cause
    assert (east.state_id, east.seen_at) == (state, seen_at)
    ui.instead = None
    ui.play("full")
    poll(east)
    assert (east.stale_cause, east.state_id) == ("", state)


def test_a_ui_that_is_down_keeps_the_state():
    with FakeUi() as ui:
        east = observe(ui)
    poll(east)
    assert "cannot be reached" in east.stale_cause
    assert len(states(east)) == 3


def test_one_unreadable_topology_is_named_and_leaves_the_rest_current(ui, east):
    ui.play("raised")
    ui.replies[ui.route("ad hoc")] = Raw(403)
    poll(east)
    assert (east.stale_cause, states(east)["billing"]) == ("", "running")
    notice = unread_notice(cluster=east)
    assert notice.startswith(f"{ui.row('ad hoc')['id']} cannot be read. Storm's UI refused")
    assert missing_inputs(cluster=east)[0] == notice
    ui.play("raised")
    poll(east)
    assert unread_notice(cluster=east) is None


def test_a_cluster_is_stale_while_most_topologies_are_unreadable(ui):
    ui.replies |= {ui.route(name): Raw(403) for name in ("ad hoc", "clicks")}
    east = observe(ui)
    assert "(403)" in east.stale_cause
    assert states(east) == {"billing": "pending"}


def test_one_topology_whose_workers_are_not_listed_leaves_the_rest_current(ui):
    ui.page("ad hoc")["workers"] = []
    east = observe(ui)
    assert east.stale_cause == ""
    assert missing_inputs(cluster=east)[-1].endswith("shows as pending. (ad hoc)")


def test_a_killed_topology_takes_its_report_with_it(ui, east):
    ui.replies["topology/summary"]["topologies"].remove(ui.row("ad hoc"))
    poll(east)
    assert (
        set(states(east))
        == set(TopologyReport.objects.values_list("name", flat=True))
        == {"clicks", "billing"}
    )


def test_nothing_secret_is_stored_from_storm(east):
    rows = [*Connection.objects.all(), *TopologyReport.objects.all(), *east.topologies.all(), east]
    assert "planted-secret" not in serializers.serialize("json", rows)


def test_a_poll_runs_only_when_due_and_unclaimed(ui, east):
    ui.requests.clear()
    polls.poll(east.pk)
    now = timezone.now()
    Connection.objects.update(next_poll_at=now, lease="1" * 32, lease_expires=now + timedelta(minutes=5))
    polls.poll(east.pk)
    assert ui.requests == []
    assert polls.due(now + timedelta(minutes=6)).count() == 1


def test_a_cluster_that_nobody_polls_goes_stale_until_the_next_poll(east):
    def cause_after(seconds):
        polls.watch(timezone.now() + timedelta(seconds=seconds))
        return Cluster.objects.get().stale_cause

    with time_machine.travel(timezone.now(), tick=False):
        poll(east)
        assert (cause_after(39), cause_after(41)) == ("", NOT_POLLED)
        poll(east)
        assert cause_after(0) == ""


def test_a_cluster_that_the_plug_in_reports_is_not_polled(ui, east):
    with writing(east, trigger=None):
        Cluster.objects.update(mode=Mode.SHADOW)
    ui.requests.clear()
    poll(east)
    assert ui.requests == []


def test_a_poll_of_the_old_address_is_discarded(ui, east, monkeypatch):
    ui.play("raised")
    translate = polls.to_snapshot

    def edited_meanwhile(*arguments):
        configure(cluster=east, interval=20, actor="test")
        return translate(*arguments)

    monkeypatch.setattr(polls, "to_snapshot", edited_meanwhile)
    poll(east)
    assert states(east)["billing"] == "pending"
    assert polls.due(timezone.now()).exists()


def test_mappings_give_racks_and_tenants_and_outlive_a_poll(ui, east):
    tenants = [("click?", "web"), ("c*", "never"), ("nothing", "never")]
    set_mappings(cluster=east, racks=[("127.0.1.1", "r1"), ("*", "r2")], tenants=tenants, actor="test")
    edit(cluster=east, changes=[SetGuarantee("web", cpu=190)], actor="test")
    ui.play("raised")
    poll(east)
    snapshot = read_snapshot(east)
    assert {s.host: s.rack for s in snapshot.supervisors} == {"127.0.1.1": "r1", "127.0.1.2": "r2"}
    assert east.tenants.get(name="web").cpu_utilization == 0.5
    assert [rule.matches for rule in read_mappings(cluster=east)["tenants"]] == [1, 0, 0]
    assert mapped_tenants(cluster=east) == {"web", "never"}
    [[step]] = steps_in_storm(cluster=east, proposals=[[SetGuarantee("web", cpu=1)]])
    assert "changes nothing in Storm" in step.text
    assert missing_inputs(cluster=east)[0].startswith("Tenants:")
    audited = AuditEntry.objects.get(action="set_mappings", target="tenants")
    assert "click?" in json.dumps(audited.after)


def test_missing_inputs_are_named_until_they_are_given(east):
    missing = missing_inputs(cluster=east)
    assert [sentence.split()[0] for sentence in missing] == ["Racks:", "Storm's", "Streams", "Which"]
    assert missing[2].endswith("(billing)")
    set_mappings(cluster=east, racks=[("*", "r1")], actor="test")
    assert missing_inputs(cluster=east) == missing[1:]


def observe_samples(ui, source):
    def sample(name):
        return json.loads(shared(f"storm/data/ui/{source}-{name}.json").read_text())

    ui.replies = {
        f"{kind}/summary": sample(f"{kind}-summary") for kind in ("nimbus", "supervisor", "topology")
    }
    [row] = ui.replies["topology/summary"]["topologies"]
    ui.replies[f"topology/{row['id']}"] = sample("topology")
    return observe(ui)


def test_a_ui_that_lists_no_workers_is_not_taken_for_the_truth(ui):
    east = observe_samples(ui, "recorded-1.x")
    assert east.stale_cause.startswith("Storm runs my_topology, but its UI lists no workers")
    assert missing_inputs(cluster=east)[-1].startswith("Workers: Storm has assigned some")


def test_a_topology_with_some_workers_is_not_called_unstarted(ui):
    east = observe_samples(ui, "docs")
    run_round(east.pk)
    topology = with_storm_report(lists.topologies(east), cluster=east).get()
    assert (east.stale_cause, topology.worker_count) == ("", 1)
    assert topology.reason.startswith("Storm has not placed all of it")


def test_an_owner_whose_name_is_a_number_is_no_mapped_tenant(ui):
    ui.row("clicks")["owner"] = "123"
    east = observe(ui)
    set_mappings(cluster=east, tenants=[("billing", "123")], actor="test")
    assert mapped_tenants(cluster=east) == set()


def test_a_pool_that_breaks_the_owners_route_leaves_the_rest_current(ui, east, signed_in):
    guarantees = east.source_guarantees
    ui.play("raised")
    ui.replies["owner-resources"] = storm_error("Internal error processing getOwnerResourceSummaries")
    poll(east)
    assert (east.stale_cause, states(east)["billing"]) == ("", "running")
    assert east.source_guarantees == guarantees
    page = signed_in("viewer").get("/clusters/east/tenants/").text
    assert "answered 500 for owner-resources" in page
    assert "a pool that lacks cpu or memory" in page
    ui.play("raised")
    poll(east)
    assert unread_notice(cluster=east) is None
    assert east.source_guarantees != guarantees
