"""Alerts of the brake, of evictions, of hosts and of workers: each starts once, and says what is true."""

from datetime import timedelta

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.clusters.models import Mode
from apps.clusters.services.edits import edit
from apps.clusters.services.facts import mark_stale
from apps.engine.changes import CloseHost, SetGuarantee, SetSettings, parse_changes
from apps.reports.models import Alert
from apps.reports.services.alerts import watch
from apps.scheduling.maintenance import progress
from apps.scheduling.services.brake import set_share
from apps.scheduling.services.rounds import run_round
from apps.scheduling.services.ticks import tick
from tests.support import measurements
from tests.support.builders import contended, node, snapshot, topology, worker
from tests.support.history import guarantee, kill
from tests.support.maintenance import Job
from tests.support.nimbus import FakeNimbus
from tests.support.storm_ui import FakeUi, Raw, observe, poll
from tests.support.webhook import Webhook

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def after():
    """`after(seconds, report)` checks the alerts every 10 s for that long, each time after `report`."""
    with time_machine.travel(timezone.now(), tick=False) as clock:

        def wait(seconds, report=lambda: None):
            for _ in range(seconds // 10):
                clock.shift(timedelta(seconds=10))
                report()
                tick(timezone.now())
                watch()

        wait.skip = lambda **span: clock.shift(timedelta(**span))
        yield wait


@pytest.fixture
def ui():
    with FakeUi() as server:
        yield server


def started(kind):
    return list(Alert.objects.filter(kind=kind).exclude(started_at=None).order_by("pk"))


def active(kind):
    return sorted(alert.subject for alert in started(kind) if not alert.ended_at)


def do(cluster, *changes):
    edit(cluster=cluster, changes=parse_changes(list(changes)), actor="test")
    run_round(cluster.pk)


def lose(nimbus, *keys):
    nimbus.facts["supervisors"] = [s for s in nimbus.facts["supervisors"] if s["id"] not in keys]
    nimbus.facts["workers"] = [w for w in nimbus.facts["workers"] if w["supervisor"] not in keys]


def test_a_tripped_brake_alerts_until_it_is_lifted_and_an_operators_hold_does_not(nimbus, after):
    set_share(cluster=nimbus.cluster, share=0.1, actor="test")
    edit(cluster=nimbus.cluster, changes=[SetGuarantee("bo", 400, 4096)], actor="test")
    after(30, nimbus.round)
    (alert,) = started("brake_tripped")
    assert alert.summary.endswith("The plan would restart 1 of 2 workers. The brake, at 10%, allows 0.")
    for hold in (False, True):
        edit(cluster=nimbus.cluster, changes=[SetSettings(hold=hold)], actor="test")
        after(30, nimbus.round)
        assert active("brake_tripped") == []


def test_an_eviction_names_no_other_tenant_and_lasts_while_the_topology_waits(nimbus, after):
    edit(cluster=nimbus.cluster, changes=[SetGuarantee("bo", 400, 4096)], actor="test")
    after(30, nimbus.round)
    after.skip(minutes=20)
    after(10, nimbus.round)
    (alert,) = started("eviction")
    assert (alert.subject, alert.tenant, alert.ended_at) == ("second", "ana", None)
    assert alert.summary == (
        "second of ana was evicted for work with a better claim to its room, and lost 1 worker."
    )
    told = " ".join(Alert.objects.filter(tenant="ana").values_list("summary", flat=True))
    assert "still pending" in told
    assert "owed" not in told
    nimbus.facts["supervisors"].append(node("n3"))
    after(30, nimbus.round)
    assert active("eviction") == []


def test_evictions_that_are_over_between_checks_reach_the_webhook_as_one_alert(cluster, after, settings):
    with Webhook() as hook:
        settings.ALERT_WEBHOOK = hook.url
        for _ in range(3):
            after(10)
            do(cluster, guarantee("bo", 400, 4096))
            do(cluster, guarantee("bo", 0, 0), guarantee("ana", 800, 8192))
            assert cluster.topologies.get(key="second").state == "running"
            do(cluster, guarantee("ana", 600, 4096))
        do(cluster, kill("owed"))
        after(10)
        after.skip(minutes=5)
        after(20)
    assert [event for event, *about in hook.events if about == ["eviction", "second"]] == ["started", "ended"]


def test_the_first_check_takes_old_evictions_for_history(cluster, after):
    do(cluster, guarantee("bo", 400, 4096))
    after.skip(minutes=2)
    after(20)
    assert started("eviction") == []


def test_storms_own_eviction_is_not_given_a_reason_of_ours(ui, after):
    east = observe(ui)
    ui.play("raised")
    after(10, lambda: poll(east))
    (alert,) = started("eviction")
    assert alert.summary.startswith("ad hoc of ana lost 1 worker in Storm")


@pytest.mark.parametrize("mode", [Mode.SHADOW, Mode.MANAGED])
def test_a_lost_rack_alerts_for_each_host_at_once_until_it_is_back(after, mode):
    nodes = [node("n1"), node("n2", rack="r2"), node("n3", rack="r2")]
    nimbus = FakeNimbus(contended(nodes=nodes), mode)
    after(10, nimbus.round)
    lose(nimbus, "n3")
    nimbus.facts["blacklist"] = ["n2.example"]  # its worker runs on
    after(70, nimbus.round)
    assert started("host_lost") == []
    after(10, nimbus.round)
    lost = started("host_lost")
    assert {(a.host, a.rack, a.started_at) for a in lost} == {
        (host, "r2", timezone.now()) for host in ("n2.example", "n3.example")
    }
    nimbus.facts["blacklist"] = []
    after(10, nimbus.round)
    assert active("host_lost") == ["n3.example"]
    after.skip(days=1)
    after(10, nimbus.round)
    assert (active("host_lost"), len(started("host_lost"))) == ([], 2)


def test_a_polled_host_is_lost_though_its_workers_run_on(ui, after):
    east = observe(ui)
    after(10)
    busy = east.supervisors.filter(used_slots__gt=0).first()
    ui.supervisors[:] = [row for row in ui.supervisors if row["host"] != busy.host]
    after(80, lambda: poll(east))
    assert east.supervisors.filter(host=busy.host, used_slots__gt=0).exists()
    assert active("host_lost") == [busy.host]


def test_a_restart_of_nimbus_loses_no_host(nimbus, after):
    after(10, nimbus.round)
    whole = nimbus.twin()
    lose(nimbus, "n1", "n2")
    after(10, nimbus.round)
    after(120)
    after(10, nimbus.round)
    after(120, whole.round)
    assert started("host_lost") == []


def test_stale_data_does_not_bring_a_lost_host_back(nimbus, after):
    after(10, nimbus.round)
    lose(nimbus, "n2")
    after(80, nimbus.round)
    mark_stale(cluster=nimbus.cluster, cause="No answer.")
    after(20)
    assert active("host_lost") == ["n2.example"]


def test_a_host_that_was_taken_out_or_renamed_is_not_lost(api, after):
    nimbus = FakeNimbus(snapshot(nodes=6, topologies=[topology("t")], workers=[worker("t", "n5")]))
    closures = {"n1": "drain", "n2": "blacklist", "n5": "blacklist"}
    changes = [CloseHost(f"{key}.example", kind) for key, kind in closures.items()]
    edit(cluster=nimbus.cluster, changes=changes, actor="test")
    Job(api(), hosts=["n3.example"])
    progress.advance(nimbus.cluster.pk)
    after(20, nimbus.round)
    nimbus.facts["supervisors"][3]["host"] = "renamed.example"
    lose(nimbus, "n1", "n2", "n3", "n5", "n6")
    after(80, nimbus.round)
    assert active("host_lost") == ["n5.example", "n6.example"]  # n5 still had a worker
    edit(cluster=nimbus.cluster, changes=[CloseHost("n6.example", "blacklist")], actor="test")
    after(10, nimbus.round)
    assert active("host_lost") == ["n5.example"]


def test_a_sandbox_loses_no_host(cluster, after):
    after(10)
    do(cluster, {"op": "remove_supervisor", "id": "n2"})
    after(80)
    assert not Alert.objects.filter(kind="host_lost").exists()
    assert [alert.summary for alert in started("eviction")] == [
        "second of ana lost 1 worker to a change, and found no other room."
    ]


def test_a_drain_without_room_alerts_after_five_minutes(cluster, after):
    edit(cluster=cluster, changes=[CloseHost("n2.example", "drain")], actor="test")
    do(cluster, kill("owed"))
    after(10)
    after.skip(seconds=280)
    after(10)
    assert started("drain_stuck") == []
    after(10)
    (alert,) = started("drain_stuck")
    assert (alert.host, alert.rack, alert.tenant) == ("n2.example", "r1", "")
    assert alert.summary.startswith("1 worker cannot leave n2.example. This worker of second needs 4 cores")
    do(cluster, kill("first"))
    after(10)
    assert active("drain_stuck") == []


def start_worker(cluster, after, times):
    for _ in range(times):
        after(10)
        sample = measurements.sample(ready=False, started_at=timezone.now().isoformat())
        measurements.store(cluster, [sample])
    after(10)


def test_a_worker_that_keeps_restarting_alerts_until_it_has_been_calm(sandbox, after):
    cluster = sandbox(measurements.clicks())
    start_worker(cluster, after, 3)
    assert started("worker_restarting") == []
    start_worker(cluster, after, 2)
    (alert,) = started("worker_restarting")
    assert (alert.subject, alert.tenant, alert.host) == ("clicks-1", "ana", "n1.example")
    assert alert.summary.endswith("a worker started 5 times on n1.example, port 6700.")
    after.skip(hours=1)
    after(10)
    assert active("worker_restarting") == []


def test_a_topology_that_is_submitted_again_and_again_is_not_restarting(sandbox, after):
    cluster = sandbox(measurements.clicks())
    for n in range(1, 6):
        start_worker(cluster, after, 1)
        again = topology(f"clicks-{n + 1}", name="clicks")
        do(cluster, kill(f"clicks-{n}"), {"op": "submit", "topology": again})
    assert started("worker_restarting") == []


def test_a_topology_that_polls_cannot_read_alerts_after_a_minute(ui, after):
    east = observe(ui)
    ui.play("raised")
    ui.replies[ui.route("ad hoc")] = Raw(403)
    after(60, lambda: poll(east))
    assert started("topology_unreadable") == []
    after(10, lambda: poll(east))
    (alert,) = started("topology_unreadable")
    assert (alert.subject, alert.tenant) == (ui.row("ad hoc")["id"], "ana")
    assert alert.summary.startswith("ad hoc of ana cannot be read, so it keeps its last figures. Storm's UI")
    ui.play("raised")
    after(10, lambda: poll(east))
    assert active("topology_unreadable") == []


def test_when_most_cannot_be_read_stale_data_is_the_one_alert(ui, after):
    ui.replies |= {ui.route(name): Raw(403) for name in ("ad hoc", "clicks")}
    east = observe(ui)
    after(80, lambda: poll(east))
    assert (active("stale_data"), started("topology_unreadable")) == ([""], [])


@pytest.mark.parametrize(("mode", "stops"), [(Mode.MANAGED, True), (Mode.SHADOW, False)])
def test_a_topology_that_the_plugin_cannot_read_alerts(after, mode, stops):
    nimbus = FakeNimbus(contended(), mode)
    nimbus.topology("first")["unschedulable"] = "The plug-in cannot read it"
    after(10, nimbus.round)
    (alert,) = started("topology_unreadable")
    assert alert.summary.endswith("The plug-in cannot read it.")
    assert (alert.tenant, "gets no new worker" in alert.summary) == ("ana", stops)


def test_a_check_makes_as_many_queries_in_a_large_cluster_as_in_a_small(after):
    counts = []
    for size in (4, 60):
        topologies = [topology(f"t{n}", f"u{n}") for n in range(size)]
        nimbus = FakeNimbus(snapshot(nodes=size, topologies=topologies))
        after(20, nimbus.round)
        lose(nimbus, *(f"n{n + 1}" for n in range(size // 2)))
        after(80, nimbus.round)
        assert len(active("host_lost")) == size // 2
        with CaptureQueriesContext(connection) as queries:
            watch()
        counts.append(len(queries))
        nimbus.cluster.delete()
    assert counts[0] == counts[1]


def test_the_overview_counts_alerts_of_a_kind(nimbus, after, signed_in):
    after(10, nimbus.round)
    lose(nimbus, "n1", "n2")
    after(80, nimbus.round)
    page = signed_in().get("/clusters/east/").content.decode()
    assert "Storm has lost n1.example in rack r1" in page
    assert "1 more like this" in page
