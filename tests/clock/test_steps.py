"""The wall clock steps, while time itself goes on at its own pace."""

import random
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from apps.clusters import clock, leases
from apps.clusters.models import Cluster
from apps.clusters.services.edits import edit
from apps.engine.changes import CloseHost, SetGuarantee, SetSettings
from apps.engine.validation import parse_snapshot
from apps.reports.models import Alert
from apps.reports.selectors.metrics import metrics_text
from apps.reports.selectors.reports import CHARGEBACK, DELIVERY, UTILIZATION
from apps.reports.services import alerts
from apps.reports.services.prices import set_price
from apps.scheduling import cache
from apps.scheduling.selectors.health import why_rounds_stopped
from apps.scheduling.services.rounds import run_round
from apps.scheduling.services.ticks import tick
from apps.storm import tasks
from apps.storm.managed.restarts.watching import check_all
from apps.storm.observe import polls
from scheduler_site.beat import Scheduler
from scheduler_site.celery import app
from tests.support.builders import contended, node
from tests.support.history import Story, guarantee
from tests.support.maintenance import three_hosts
from tests.support.nimbus import FakeNimbus, database_away
from tests.support.storm_ui import FakeUi, observe

pytestmark = pytest.mark.django_db

HOUR = 3600
either_way = pytest.mark.parametrize("step", [-HOUR, HOUR])


class Time:
    def __init__(self, wall):
        self.wall, self.steady = wall, 0

    def step(self, seconds):
        self.wall.shift(timedelta(seconds=seconds))

    def passes(self, seconds):
        self.step(seconds)
        self.steady += seconds

    def run(self, seconds, work=lambda: None):
        """As a server does, in the worst order: it looks for faults before it does the work."""
        for _ in range(seconds // 10):
            alerts.watch()
            tasks.watch()
            tick(timezone.now())
            work()
            self.passes(10)


@pytest.fixture(autouse=True)
def time(db, monkeypatch, _travel_takes_time):
    with time_machine.travel(timezone.now(), tick=False) as wall:
        time = Time(wall)
        monkeypatch.setattr(clock, "steady", lambda: time.steady)
        monkeypatch.setattr(clock, "steps", clock.Steps())
        tick(timezone.now())
        yield time


def started():
    return list(Alert.objects.exclude(started_at=None).values_list("kind", flat=True))


def test_steps_are_left_out_of_the_time_that_has_passed(time):
    began, minute = timezone.now(), timedelta(minutes=1)
    for step in (HOUR, 50, -50, -HOUR):
        time.passes(15)
        time.step(step)
        assert clock.elapsed(began, timezone.now()).total_seconds() == time.steady
    assert clock.ago(minute, timezone.now()) == began


def test_a_moment_from_before_a_step_back_is_not_aged_by_the_next_step_forward(time):
    began = timezone.now()
    for step in (-2 * HOUR, 5 * HOUR):
        time.step(step)
        assert clock.elapsed(began, timezone.now()) == timedelta(0)
    time.passes(15)
    assert clock.elapsed(began, timezone.now()) == timedelta(seconds=15)


def test_a_dead_workers_lease_keeps_its_length_when_the_clock_goes_back(cluster, time):
    edit(cluster=cluster, changes=[SetGuarantee("bo", 400, 4096)], actor="test")
    leases.claim(Cluster.objects.all(), timedelta(seconds=15), timezone.now())
    time.step(-HOUR)
    tick(timezone.now())
    assert not run_round(cluster.pk)
    time.passes(15)
    assert run_round(cluster.pk)


@either_way
def test_health_follows_the_ticks_and_not_the_clock(time, step):
    time.step(step)
    assert why_rounds_stopped(timezone.now()) is None
    tick(timezone.now())
    time.passes(61)
    assert why_rounds_stopped(timezone.now())


@either_way
def test_polls_go_on_and_a_poller_that_stops_is_still_noticed(time, step):
    with FakeUi() as ui:
        east = observe(ui)
        time.run(10)
        time.step(step)
        time.run(20, lambda: polls.poll(east.pk))
        east.refresh_from_db()
        assert timezone.now() - east.seen_at == timedelta(seconds=10)
        ui.requests.clear()
        time.passes(300)
        polls.poll(east.pk)
        assert "clicks" in ui.topologies_read()
    assert "stale_data" not in started()
    time.run(60)
    assert "stale_data" in started()


@either_way
def test_nimbus_is_not_called_silent_until_it_is(nimbus, time, step):
    time.run(20, nimbus.round)
    time.step(step)
    time.run(30)
    assert started() == []
    time.run(60)
    assert sorted(started()) == ["fallback", "stale_data"]


def test_the_record_follows_a_nimbus_whose_clock_went_back_with_ours(nimbus, time):
    time.run(20, nimbus.round)
    time.step(-HOUR)
    for topology in nimbus.facts["topologies"]:
        topology["uptime"] = 0
    nimbus.facts["supervisors"].append(node("n3"))
    time.run(10, nimbus.round)
    assert nimbus.cluster.supervisors.count() == 3


@either_way
def test_a_policy_ages_by_the_time_that_has_passed(nimbus, time, step):
    nimbus.round()
    time.step(step)
    time.passes(10)
    with database_away():
        assert nimbus.round(records=False)["policy_age"] == 10


def test_a_wait_alerts_after_fifteen_real_minutes_and_once(cluster, time):
    time.run(10)
    time.step(HOUR)
    time.passes(860)
    tick(timezone.now())
    time.run(20)
    assert started() == []
    time.run(30)
    time.step(-2 * HOUR)
    time.run(20)
    assert list(Alert.objects.values_list("kind", "ended_at")) == [("topology_pending", None)]


@pytest.mark.parametrize("step", [-HOUR, 70, HOUR])
@pytest.mark.parametrize("comes_up", [True, False])
def test_a_moved_worker_keeps_its_time_to_come_up(api, time, step, comes_up):
    nimbus = FakeNimbus(parse_snapshot(three_hosts()))
    changes = [SetSettings(max_restarting=0.1, restart_timeout=60), CloseHost("n1.example", "drain")]
    edit(cluster=nimbus.cluster, changes=changes, actor="test")

    def work():
        nimbus.round()
        check_all()

    time.run(20, work)
    restart = nimbus.cluster.restarts.get()
    time.step(step)
    time.run(20, work)
    assert started() == []
    if comes_up:
        sample = {"topology": "clicks", "supervisor": restart.supervisor, "port": restart.port, "seconds": 1}
        sample |= {"at": timezone.now(), "ready": True, "started_at": timezone.now() - timedelta(seconds=25)}
        api().post("/api/v1/clusters/east/measurements/", {"samples": [sample]})
    time.run(60, work)
    assert started() == ([] if comes_up else ["worker_overdue"])


@pytest.mark.parametrize("polled", [True, False])
def test_no_use_charge_or_age_is_negative(polled):
    story = Story.observed().poll(contended()) if polled else Story.sandbox(contended())
    set_price(cluster=story.cluster, currency="EUR", rates={"core_hour": 1}, actor="test", now=story.now)
    chance = random.Random(1)
    for n in range(8):
        story.wait(seconds=chance.choice([50, 50, 50, 2 * HOUR, -HOUR]))
        if polled:
            story.poll(contended(**{"workers": []} if n % 2 else {}))
        else:
            story.do(guarantee("bo", n % 2 * 400, 4096))
        reports = (UTILIZATION, DELIVERY, CHARGEBACK)
        rows = [row for report in reports for row in story.rows(report, interval="hour")]
        assert "=-" not in repr(rows)
        assert "('-" not in repr(rows)
        assert b"} -" not in metrics_text(story.now - timedelta(hours=1))
    assert rows


def test_beat_goes_on_after_the_clock_has_gone_back(time, monkeypatch):
    beat, sent = Scheduler(app), []
    monkeypatch.setattr(Scheduler, "apply_entry", lambda _, entry, producer: sent.append(entry.task))
    beat.tick()
    time.step(-HOUR)
    for _ in range(3):
        while not beat.tick():
            pass
        time.passes(1)
    assert sent.count("scheduling.tick") == 2


def test_requests_from_before_the_clock_went_back_do_not_use_up_the_limit(api, time, settings):
    settings.API_REQUESTS_PER_MINUTE, client = 2, api()

    def statuses():
        return [client.get("/api/v1/clusters/").status_code for _ in range(3)]

    assert statuses() == [200, 200, 429]
    time.step(-HOUR)
    assert statuses() == [200, 200, 429]


def test_work_that_is_done_once_in_a_while_does_not_wait_for_the_clock(time):
    assert [cache.is_first("key", 10) for _ in range(2)] == [True, False]
    time.step(-HOUR)
    assert [cache.is_first("key", 10) for _ in range(2)] == [True, False]
