from datetime import timedelta
from decimal import Decimal

import pytest

from apps.clusters.models import Series, Step
from apps.clusters.services.facts import mark_stale
from apps.clusters.services.lifecycle import delete_cluster
from apps.reports.selectors.reports import CHARGEBACK, DELIVERY, UTILIZATION
from apps.reports.selectors.timeline import Timeline
from apps.reports.services.prices import set_price
from apps.reports.services.upkeep import tidy_history
from tests.support.builders import contended, snapshot, tenant, topology
from tests.support.history import START, Story, guarantee, kill, submit

pytestmark = pytest.mark.django_db


def polled(story, minutes):
    for _ in range(minutes):
        story.wait(minutes=1).poll(contended())
    return story


def test_time_from_the_last_good_poll_to_the_next_is_unknown():
    story = polled(Story.observed().poll(contended()), 3).wait(minutes=1)
    mark_stale(cluster=story.cluster, cause="No answer")
    polled(story, 4)
    row = story.row(UTILIZATION, START, tenant="ana")
    assert (row.known_seconds, row.unknown_seconds, row.used_cpu) == (360, 120, 800)


def test_time_while_this_server_was_down_is_unknown_and_never_zero():
    story = polled(Story.observed().poll(contended()), 2).wait(hours=3)
    while_down = story.rows(CHARGEBACK, interval="hour", tenant="ana")
    assert [(row.core_hours, row.unknown_seconds) for row in while_down] == [
        (0.266667, 3480),
        (None, 3600),
        (None, 3600),
        (None, 120),
    ]
    assert story.poll(contended()).rows(CHARGEBACK, interval="hour", tenant="ana") == while_down


def test_time_before_the_first_poll_is_unknown_but_a_sandbox_did_not_exist():
    observed = Story.observed().wait(minutes=10).poll(contended()).wait(minutes=1)
    assert observed.row(DELIVERY, START, tenant="ana").unknown_seconds == 600
    sandbox = Story.sandbox(contended(name="west"), START + timedelta(minutes=10)).wait(minutes=1)
    assert sandbox.row(DELIVERY, START, tenant="ana").unknown_seconds == 0


def test_an_unchanged_poll_adds_no_step():
    story = Story.observed().poll(contended())
    steps = Step.objects.count()
    polled(story, 3)
    assert Step.objects.count() == steps


def test_an_edit_adds_steps_only_for_what_it_changed():
    tenants = [tenant(f"t{n}", 400, 4096) for n in range(30)]
    running = [topology(f"job{n}", f"t{n}") for n in range(30)]
    story = Story.sandbox(snapshot(nodes=30, tenants=tenants, topologies=running)).wait(minutes=1)
    steps = Step.objects.count()
    story.do(kill("job7"))
    assert Step.objects.count() == steps + 3  # the topology, its tenant and the cluster


def test_the_clusters_capacity_and_queues_are_recorded():
    story = Story.sandbox(contended()).wait(hours=1).do({"op": "remove_supervisor", "id": "n2"}).wait(hours=1)
    row = story.row(UTILIZATION, group_by="cluster")
    assert (row.tenant, row.capacity_cpu, row.running, row.pending) == (None, 600, 1.5, 1.5)


def test_a_clock_that_steps_back_loses_nothing():
    story = Story.sandbox(snapshot()).wait(hours=1).do(submit(topology("a")))
    story.wait(minutes=-5).do(submit(topology("b"))).wait(minutes=65)
    assert story.row(CHARGEBACK).core_hours == 8


def busy_hour():
    story = Story.sandbox(snapshot(topologies=[topology("job")]))
    for minute in range(1, 60, 3):
        story.wait(minutes=3).edit(guarantee("ana", 7 * minute, 0))
        if minute == 19:
            rates = {"borrowed_core_hour": Decimal("0.7")}
            set_price(cluster=story.cluster, currency="EUR", rates=rates, actor="t", now=story.now)
    return story


def test_rolling_up_drops_steps_and_changes_no_total():
    story = busy_hour().wait(days=40)
    before = story.rows(CHARGEBACK, interval="day", tz="Asia/Kathmandu", group_by="topology,class")
    steps = Step.objects.count()
    tidy_history(story.now)
    assert story.rows(CHARGEBACK, interval="day", tz="Asia/Kathmandu", group_by="topology,class") == before
    assert Step.objects.count() < steps / 3


def test_a_cut_inside_a_rolled_up_quarter_moves_to_its_start():
    story = busy_hour().wait(days=40)
    quarter, cut = START + timedelta(minutes=30), START + timedelta(minutes=38)
    halves = story.row(CHARGEBACK, end=quarter), story.row(CHARGEBACK, quarter)
    tidy_history(story.now)
    assert (story.row(CHARGEBACK, end=cut), story.row(CHARGEBACK, cut)) == halves


def test_a_cut_in_the_first_quarter_moves_no_further_back_than_the_history():
    story = Story.observed(START + timedelta(minutes=5)).poll(contended()).wait(days=40)
    tidy_history(story.now)
    asked = {"from": "2025-03-03T00:05", "to": "2025-03-03T00:10"}
    whole = Timeline(story.cluster, story.now).whole(CHARGEBACK.query(asked, story.now))
    assert whole.start == whole.end == START + timedelta(minutes=5)


def test_pruning_keeps_what_is_left_exact_and_calls_the_rest_unknown(settings):
    settings.HISTORY_DAYS = 10
    story = busy_hour().do(submit(topology("brief", "bo"))).wait(hours=1).do(kill("brief")).wait(days=12)
    horizon = START + timedelta(days=2)
    kept = story.rows(CHARGEBACK, horizon, interval="day")
    tidy_history(story.now)
    assert story.rows(CHARGEBACK, interval="day") == kept
    assert story.row(CHARGEBACK, START).unknown_seconds == 2 * 86400
    assert Step.objects.count() == Series.objects.count() == 4


def test_deleting_a_cluster_deletes_its_history():
    delete_cluster(cluster=Story.sandbox(contended()).cluster, actor="t")
    assert not Step.objects.exists()
