"""In a managed cluster, a moved worker counts as restarting until it is seen to work."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from apps.clusters.models import Mode
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.edits import edit
from apps.engine.changes import CloseHost, OpenHost, SetSettings
from apps.engine.validation import parse_snapshot
from apps.reports.selectors.conditions import conditions
from apps.scheduling.maintenance import progress
from apps.scheduling.models import Event
from apps.storm.managed import exchange, policy_cache
from apps.storm.managed.restarts.watching import check_all
from apps.storm.managed.switching import switch_mode
from apps.storm.models import Connection
from tests.support.maintenance import Job, three_hosts
from tests.support.nimbus import FakeNimbus, database_away
from tests.support.storm_ui import FakeUi

C = "/api/v1/clusters/east/"


class Storm:
    """Nimbus, the clock, and the workers' reports."""

    def __init__(self, clock, client):
        self.clock, self.client = clock, client
        self.nimbus = FakeNimbus(parse_snapshot(three_hosts()))
        self.cluster = self.nimbus.cluster
        self.rounds()

    def rounds(self, count=1, **options):
        """Returns the workers that they moved."""
        moved = []
        for _ in range(count):
            self.clock.shift(timedelta(seconds=10))
            before = self.nimbus.facts["workers"]
            self.reply = self.nimbus.round(**options)
            moved += [worker for worker in self.nimbus.facts["workers"] if worker not in before]
            check_all()
            progress.advance(self.cluster.pk)
        return moved

    def drain(self, **settings):
        changes = [SetSettings(**{"max_restarting": 0.1} | settings), CloseHost("n1.example", "drain")]
        edit(cluster=self.cluster, changes=changes, actor="ana")

    def report(self, worker, *, ready=True, age=0):
        self.clock.shift(timedelta(seconds=2))
        now = timezone.now()
        sample = {"topology": "clicks", "supervisor": worker["supervisor"], "port": worker["port"]}
        sample |= {"at": now, "seconds": 1, "ready": ready, "started_at": now - timedelta(seconds=age + 1)}
        assert self.client.post(C + "measurements/", {"samples": [sample]}).json()["accepted"] == 1
        check_all()
        progress.advance(self.cluster.pk)

    def empty_a_host(self, job):
        for _ in range(20):
            for worker in self.rounds():
                self.rounds()
                self.report(worker)
            if job["ready"]:
                return job["ready"]
        pytest.fail("No host became ready")

    def alerts(self):
        return {c.kind: c.summary for c in conditions(timezone.now()) if c.cluster_name}


@pytest.fixture
def storm(api):
    with time_machine.travel(timezone.now(), tick=False) as clock:
        yield Storm(clock, api())


def test_the_next_worker_waits_for_a_ready_report_from_the_new_process(storm):
    storm.drain()
    [first] = storm.rounds(3)
    marked = [(w.supervisor, w.port) for w in read_snapshot(storm.cluster).workers if w.restarting]
    assert marked == [(first["supervisor"], first["port"])]

    storm.report(first, age=3600)
    assert storm.rounds(2) == []
    storm.report(first, ready=False)
    assert storm.rounds(2) == []
    assert "loop" in storm.client.get(C + "restarts/").json()["results"][0]["sign"]
    storm.report(first)
    assert len(storm.rounds(2)) == 1


def test_a_process_that_never_saw_the_move_holds_the_next_back_without_the_record(storm):
    storm.drain()
    assert len(storm.rounds(records=False)) == 1
    for _ in range(2):
        exchange._memories.clear()
        policy_cache._cache.clear()
        assert storm.rounds(records=False) == []
    with database_away():
        assert storm.nimbus.post().json()["plan"]["workers"] == storm.nimbus.facts["workers"]


def test_nothing_moves_while_the_record_is_far_behind(storm):
    storm.rounds(7, records=False)
    storm.drain()
    assert storm.rounds(records=False) == []
    storm.nimbus.record()
    assert len(storm.rounds()) == 1


def test_without_the_limit_a_drain_moves_all_at_once_and_marks_none(storm):
    storm.drain(max_restarting=None, restart_timeout=20)
    assert len(storm.rounds()) == 2
    storm.rounds()
    assert not any(worker.restarting for worker in read_snapshot(storm.cluster).workers)
    storm.rounds(3)
    assert (storm.alerts(), storm.cluster.restarts.count()) == ({}, 0)


def test_without_reports_counts_must_rise_between_two_heartbeats_of_the_new_process(storm):
    storm.drain()
    [first] = storm.rounds(2)
    beat = {"host": f"{first['supervisor']}.example", "port": first["port"]}
    with FakeUi() as ui:
        Connection.objects.create(cluster=storm.cluster, ui_url=ui.url)
        ui.replies = {"topology/clicks/component/s": {"componentType": "bolt", "executorStats": [beat]}}
        for uptime, executed in [(900, 20), (960, 40), (0, 0), (15, 0), (15, 0)]:
            beat |= {"uptimeSeconds": uptime, "executed": executed}
            assert storm.rounds() == []
        beat |= {"uptimeSeconds": 45, "executed": 20}
        assert len(storm.rounds(2)) == 1


def test_an_overdue_worker_pauses_a_plain_drain_until_it_is_counted_as_working(storm):
    storm.drain(restart_timeout=30)
    [first] = storm.rounds(6)
    assert (
        f"clicks on {first['supervisor']}.example, port {first['port']}" in storm.alerts()["worker_overdue"]
    )
    edit(cluster=storm.cluster, changes=[SetSettings(max_restarting=0.9)], actor="ana")
    assert storm.rounds(2) == []

    assert storm.client.post(C + "restarts/working/", {}).status_code == 204
    assert (storm.alerts(), len(storm.rounds())) == ({}, 1)


def test_a_worker_that_nimbus_gives_up_on_gets_no_more_time_in_its_next_slot(storm):
    storm.drain(restart_timeout=60)
    [first] = storm.rounds(4)
    storm.nimbus.facts["workers"].remove(first)
    assert len(storm.rounds(4)) == 1
    assert "worker_overdue" in storm.alerts()


def test_a_worker_that_keeps_failing_elsewhere_does_not_hold_a_maintenance_up_for_ever(storm):
    changes = [SetSettings(restart_timeout=50), CloseHost("n1.example", "blacklist")]
    edit(cluster=storm.cluster, changes=changes, actor="ana")
    facts = storm.nimbus.facts
    [failing] = [w for w in facts["workers"] if (w["supervisor"], w["port"]) == ("n3", 6701)]
    job = None
    for _ in range(4):
        facts["workers"].remove(failing)
        [failing] = storm.rounds()
        job = job or Job(storm.client, hosts=["n1.example"])
        if storm.rounds(3):
            break
        assert storm.cluster.restarts.count() <= 1
    storm.rounds()
    assert job["hosts"][0]["workers"] == 1


def test_an_outage_of_the_server_is_not_held_against_a_worker(storm):
    storm.drain(restart_timeout=60)
    storm.rounds(2)
    storm.clock.shift(timedelta(minutes=10))
    assert storm.rounds(2) == []
    assert "worker_overdue" not in storm.alerts()


def test_a_host_is_ready_only_once_its_last_worker_works_and_while_nimbus_follows_us(storm):
    job = Job(storm.client)
    [first] = storm.rounds(3)
    assert storm.reply["policy"]["closed_hosts"] == ["n1.example"]
    storm.report(first)
    [second] = storm.rounds(3)
    assert (job["hosts"][0]["workers"], job["ready"]) == (0, [])
    storm.report(second)
    assert job["ready"] == ["n1.example"]

    storm.rounds(fallback="a time-out", fallback_rounds=1)
    assert (job["ready"], "a time-out" in job["cause"]) == ([], True)
    storm.rounds()
    assert job["ready"] == ["n1.example"]


def test_a_patched_host_that_storm_suspects_is_released_and_takes_the_next_workers(storm):
    job, facts = Job(storm.client), storm.nimbus.facts
    assert storm.empty_a_host(job) == ["n1.example"]
    rebooting = facts["supervisors"].pop(0)
    storm.rounds()
    job.post("finished", hosts=["n1.example"])
    assert storm.rounds(2) == []

    facts["supervisors"].append(rebooting)
    facts["suspect"] = ["n1.example"]
    [moved] = storm.rounds(2)
    assert (moved["supervisor"], storm.reply["plan"]["released"]) == ("n1", ["n1.example"])
    storm.rounds()
    events = Event.objects.filter(kind="moved")
    assert [f"maintenance {job['id']}" in event.cause for event in events] == [True] * 3


def test_an_overdue_worker_pauses_the_job_until_an_operator_resumes_it(storm):
    edit(cluster=storm.cluster, changes=[SetSettings(restart_timeout=30)], actor="ana")
    job = Job(storm.client)
    [first] = storm.rounds(7)
    assert (job["state"], job["restarting"][0]["overdue"]) == ("paused", True)
    assert f"clicks on {first['supervisor']}.example" in job["cause"]

    job.post("resume")
    assert (storm.rounds(2), job["state"]) == ([], "running")
    storm.rounds(2)
    storm.report(first)
    assert (storm.rounds(2), set(storm.alerts())) == ([], {"maintenance_stopped"})
    job.post("resume")
    assert storm.empty_a_host(job) == ["n1.example"]


def test_workers_that_a_lost_supervisor_left_running_keep_its_host_from_being_ready(storm):
    job, facts = Job(storm.client, hosts=["n1.example"]), storm.nimbus.facts
    facts["supervisors"][0]["host"], facts["blacklist"] = "n1", ["n1"]
    storm.rounds(4)
    assert (job["ready"], job["hosts"][0]["workers"]) == ([], 2)


def test_a_lost_supervisor_that_was_named_by_its_id_is_back_under_its_hosts_name(storm):
    facts = storm.nimbus.facts
    lost = facts["supervisors"][0]
    lost["host"], facts["blacklist"] = "n1", ["n1"]
    storm.rounds()
    job = Job(storm.client, hosts=["n1"])
    assert storm.empty_a_host(job) == ["n1"]
    assert job.post("finished", hosts=["n1"])["state"] == "running"

    lost["host"], facts["blacklist"] = "n1.example", []
    storm.rounds()
    assert job["state"] == "done"


def test_handing_back_cancels_it(storm):
    job = Job(storm.client)
    storm.rounds(3)
    switch_mode(cluster=storm.cluster, mode=Mode.SHADOW, actor="ana")
    assert (job["state"], storm.cluster.restarts.count()) == ("cancelled", 0)


def add_an_empty_host(storm):
    facts = storm.nimbus.facts
    facts["supervisors"].append(facts["supervisors"][0] | {"id": "n4", "host": "n4.example"})
    storm.rounds()


def close_an_empty_host(storm):
    add_an_empty_host(storm)
    job = Job(storm.client, hosts=["n4.example"])
    progress.advance(storm.cluster.pk)
    assert job.hosts("draining") == ["n4.example"]
    return job


def test_a_host_is_not_ready_until_nimbus_has_had_a_reply_that_closes_it(storm):
    job = close_an_empty_host(storm)

    storm.rounds()  # this reply may be lost, and Nimbus's fallback would then use the host
    assert (storm.reply["policy"]["closed_hosts"], job["ready"]) == (["n4.example"], [])
    storm.rounds()
    assert job["ready"] == ["n4.example"]


def test_a_host_is_not_ready_after_a_plan_from_a_policy_that_has_it_open(storm, monkeypatch):
    earlier = policy_cache.last_policy("east")
    job = close_an_empty_host(storm)
    storm.rounds(2)

    with monkeypatch.context() as patch, database_away():
        patch.setattr(policy_cache, "_cache", {"east": earlier})  # another process, and the released plug-in
        assert storm.nimbus.round(records=False)["policy"]["closed_hosts"] == []
    storm.clock.shift(timedelta(seconds=6))
    storm.nimbus.record()

    assert job["ready"] == []
    storm.rounds(2)
    assert job["ready"] == ["n4.example"]


def test_a_drained_host_is_safe_to_take_out_only_while_nimbus_keeps_it_empty(storm, signed_in):
    def said():
        entry = storm.client.get(C + "drains/n4.example/").json()
        pages = [viewer.get(f"/clusters/east/{page}/").text for page in ("blacklist", "hosts/n4.example")]
        return {entry["kept_empty"], *("Empty: safe to take out" in page for page in pages)}

    viewer = signed_in()
    add_an_empty_host(storm)
    edit(cluster=storm.cluster, changes=[CloseHost("n4.example", "drain")], actor="ana")
    storm.rounds()
    assert said() == {False}
    storm.rounds()
    assert said() == {True}
    storm.rounds(fallback="a time-out", fallback_rounds=1)
    assert said() == {False}
    storm.rounds()
    assert said() == {True}
    again = [OpenHost("n4.example"), CloseHost("n4.example", "drain")]  # this makes no new revision
    edit(cluster=storm.cluster, changes=again, actor="ana")
    assert said() == {True}
    switch_mode(cluster=storm.cluster, mode=Mode.SHADOW, actor="ana")
    assert said() == {False}
    storm.rounds(2)
    switch_mode(cluster=storm.cluster, mode=Mode.MANAGED, actor="ana")
    storm.rounds()
    assert said() == {False}
    storm.rounds()
    assert said() == {True}
