"""The record equals what Nimbus did, whatever becomes of its calls."""

from contextlib import contextmanager, nullcontext

import pytest
from django.utils import timezone

from apps.clusters.history.levels import Levels
from apps.clusters.history.steps import live_tenants
from apps.clusters.models import Mode
from apps.engine.changes import SetGuarantee, SetSettings
from apps.reports.selectors.reports import CHARGEBACK
from apps.scheduling.models import Event
from apps.storm.managed import exchange, reports
from tests.storm.managed.test_exchange import change, events, placed, recorded
from tests.support.builders import contended, node, snapshot, topology, worker
from tests.support.history import Story
from tests.support.nimbus import FakeNimbus, database_away

pytestmark = pytest.mark.django_db
OWED = SetGuarantee("bo", cpu=400, memory=4096)
EVICTION = [("second", "owed", "set guarantee bo by ada")]
TIMED_OUT = {"fallback": "the server did not answer within 3000 ms", "fallback_rounds": 1}


@pytest.fixture
def nimbus(wait):
    nimbus = FakeNimbus(contended())
    nimbus.round()
    return nimbus


def evictions_billed(cluster, tenant="ana"):
    return Levels(*live_tenants(cluster)[tenant].totals).evictions


def test_an_eviction_is_counted_though_a_fallback_follows_it(nimbus):
    change(nimbus, OWED)
    nimbus.round()
    nimbus.facts["supervisors"].append(node("n3"))
    nimbus.facts["workers"].append(worker("second", "n3"))

    nimbus.round(**TIMED_OUT)

    assert events("evicted") == EVICTION
    assert events("started")[-1] == ("second", "", f"fallback: {TIMED_OUT['fallback']}")
    assert evictions_billed(nimbus.cluster) == 1


def test_an_eviction_is_counted_though_the_next_snapshot_is_refused(nimbus):
    change(nimbus, OWED)
    nimbus.round()
    assert nimbus.client.post(nimbus.url, {"format": 2}, format="json").status_code == 400
    nimbus.record()

    nimbus.round(fallback="the server answered 400", fallback_rounds=1)

    assert events("evicted") == EVICTION
    assert nimbus.cluster.exchanges.count() == 1


def test_a_plan_that_came_too_late_keeps_its_cause_for_the_next(nimbus):
    change(nimbus, OWED)
    nimbus.round(applies=False)
    nimbus.round(**TIMED_OUT)
    nimbus.round()

    assert events("evicted") == EVICTION


@pytest.mark.parametrize("gone", [False, True], ids=["killed", "removed"])
def test_an_eviction_is_counted_though_its_victim_is_killed_before_the_next_round(nimbus, gone):
    change(nimbus, OWED)
    nimbus.round()
    nimbus.topology("second")["status"] = "killed"
    if gone:
        nimbus.facts["topologies"].remove(nimbus.topology("second"))

    nimbus.round()

    assert events("evicted") == EVICTION
    assert sum(Event.objects.values_list("stopped_workers", flat=True)) == 1
    assert evictions_billed(nimbus.cluster) == 1


@pytest.mark.parametrize("gone", [False, True], ids=["killed", "removed"])
def test_a_start_is_counted_though_its_topology_is_killed_before_the_next_round(nimbus, gone):
    change(nimbus, OWED)
    nimbus.round()
    nimbus.topology("owed")["status"] = "killed"
    if gone:
        nimbus.facts["topologies"].remove(nimbus.topology("owed"))
        nimbus.take_workers("owed")
    nimbus.facts["topologies"].append(topology("huge", cpu=9999))

    nimbus.round()

    assert events("evicted") == EVICTION
    assert [name for name, *_ in events("started")] == ["owed"]
    assert "huge" in [name for name, *_ in events("waiting")]


@pytest.mark.parametrize("mode", [Mode.SHADOW, Mode.MANAGED])
def test_a_start_by_storm_is_counted_though_its_topology_is_first_seen_killed(wait, mode):
    nimbus = FakeNimbus(snapshot(nodes=[node("n1")]), mode)
    nimbus.round()
    nimbus.facts["topologies"] = [topology("brief", status="killed")]
    nimbus.facts["workers"] = [worker("brief", "n1")]
    nimbus.round(applies=False, **TIMED_OUT)
    nimbus.facts |= {"topologies": [], "workers": []}

    nimbus.round()

    counted = Event.objects.exclude(kind="waiting").order_by("id")
    assert list(counted.values_list("kind", "new_workers", "stopped_workers")) == [
        ("started", 1, 0),
        ("killed", 0, 1),
    ]


def test_an_eviction_is_counted_though_a_fallback_undoes_it(nimbus):
    change(nimbus, OWED)
    applied = nimbus.round()["digest"]
    nimbus.facts["topologies"].remove(nimbus.topology("owed"))
    nimbus.facts["workers"] = [worker("first", "n1"), worker("second", "n2")]

    nimbus.round(**TIMED_OUT, applied=applied)

    assert events("evicted") == EVICTION
    assert events("started")[-1] == ("second", "", f"fallback: {TIMED_OUT['fallback']}")


def test_no_eviction_is_counted_for_a_late_plan_though_a_fallback_ends_as_it_would_have(nimbus):
    applied = nimbus.round()["digest"]
    change(nimbus, OWED)
    late = nimbus.round(applies=False, applied=applied)
    nimbus.facts["topologies"].remove(nimbus.topology("second"))
    nimbus.facts["workers"] = late["plan"]["workers"]

    nimbus.round(**TIMED_OUT, applied=applied)

    assert events("evicted") == []
    assert [name for name, *_ in events("killed")] == ["second"]


def test_an_eviction_is_counted_though_no_task_runs_for_ten_minutes(nimbus, wait):
    change(nimbus, OWED)
    for number in range(60):
        wait(10, nimbus)
        nimbus.facts["suspect"] = [f"host-{min(number, 40)}"]
        nimbus.round(records=False)
    assert nimbus.cluster.exchanges.count() == 42
    rounds = sum(nimbus.cluster.rounds.values_list("repeats", flat=True))

    nimbus.record()

    assert events("evicted") == EVICTION
    assert sum(nimbus.cluster.rounds.values_list("repeats", flat=True)) == rounds + 60


@pytest.mark.parametrize("mode", [Mode.SHADOW, Mode.MANAGED])
@pytest.mark.parametrize("seconds", [0, 10], ids=["same uptimes", "older uptimes"])
def test_a_late_snapshot_does_not_count_an_eviction_twice(wait, mode, seconds):
    nimbus = FakeNimbus(contended(), mode)
    nimbus.round()
    late = nimbus.twin()
    evict_second(nimbus)
    wait(seconds, nimbus)
    nimbus.round()

    late.round()
    assert recorded(nimbus) == {"first", "owed"}
    nimbus.round()
    nimbus.round()

    assert [name for name, *_ in events("evicted")] == ["second"]
    assert Event.objects.exclude(kind="waiting").count() == 2


def evict_second(nimbus):
    if nimbus.cluster.traits.nimbus_applies:
        change(nimbus, OWED)
        nimbus.round()
    else:
        nimbus.facts["workers"] = [worker("first", "n1"), worker("owed", "n2")]


@pytest.mark.parametrize("mode", [Mode.SHADOW, Mode.MANAGED])
def test_two_nimbuses_with_different_layouts_count_it_once(wait, mode, signed_in):
    nimbus = FakeNimbus(contended(), mode)
    nimbus.round()
    rival = nimbus.twin()
    evict_second(nimbus)

    for caller in [nimbus, rival, nimbus, rival, rival, nimbus, nimbus, rival] * 4:
        wait(5, nimbus, rival)
        caller.round(applies=False)

    assert [name for name, *_ in events("evicted")] == ["second"]
    assert evictions_billed(nimbus.cluster) == 1
    assert "a second Nimbus" in signed_in().get("/clusters/east/settings/nimbus/").text

    for _ in range(4):
        wait(10, rival)
        rival.round(applies=False)
    assert recorded(nimbus) == {"first", "second"}


def test_a_layout_that_really_comes_back_is_recorded_a_round_later(wait):
    nimbus = FakeNimbus(contended(), Mode.SHADOW)
    nimbus.round()
    earlier = nimbus.facts["workers"]
    evict_second(nimbus)
    nimbus.round()

    nimbus.facts["workers"] = earlier
    nimbus.round()
    nimbus.round()

    assert [name for name, *_ in events("evicted")] == ["second", "owed"]


def bill_of_a_morning(name, wait, *, waiting):
    """By tenant and class: core-hours and unknown time. Calls are made inside `waiting()`."""
    nimbus, start = FakeNimbus(contended(name=name)), timezone.now()

    def run(rounds):
        for _ in range(rounds):
            wait(10, nimbus)
            with waiting(nimbus):
                nimbus.round(records=False)

    nimbus.round()
    run(6)
    nimbus.take_workers("second")
    nimbus.facts["topologies"].pop(1)
    run(6)
    wait(10, nimbus)
    change(nimbus, SetGuarantee("ana", cpu=100, memory=100))
    wait(-10, nimbus)
    run(6)
    for _ in range(2):
        wait(10, nimbus)
        nimbus.round()
    rows = Story(nimbus.cluster, timezone.now()).rows(CHARGEBACK, start, group_by="tenant,class")
    return {(row.tenant, row.class_): (row.core_hours, row.unknown_seconds) for row in rows}


@contextmanager
def recorded_at_once(nimbus):
    yield
    nimbus.record()


@pytest.mark.parametrize(
    "waiting", [nullcontext, lambda _: database_away(reads=True, stored=False)], ids=["no tasks", "no writes"]
)
def test_an_edit_while_calls_wait_leaves_the_bill_as_if_none_had_waited(wait, waiting):
    right = bill_of_a_morning("east", wait, waiting=recorded_at_once)
    assert right["ana", "guaranteed"][0] > right["ana", "borrowed"][0] > 0
    assert {unknown for _, unknown in right.values()} == {0}

    assert bill_of_a_morning("west", wait, waiting=waiting) == right


def test_an_idle_round_neither_parses_nor_plans_nor_unpacks(nimbus, wait, monkeypatch):
    first = nimbus.round()
    for module, name in [(exchange, "fit"), (exchange, "plan_with_brake"), (reports, "unpack")]:
        monkeypatch.setattr(module, name, lambda *_: pytest.fail("an idle round read the whole cluster"))

    wait(10, nimbus)

    assert nimbus.round() == first
    assert nimbus.cluster.seen_at == nimbus.cluster.advice.planned_at == timezone.now()


def test_a_new_order_of_age_is_not_idle(wait):
    nimbus = FakeNimbus(snapshot(nodes=1, topologies=[topology("a", uptime=9), topology("b", uptime=5)]))
    assert placed(nimbus.round(applies=False)).keys() == {"a"}

    nimbus.topology("b")["uptime"] = 20
    assert placed(nimbus.round()).keys() == {"b"}


def test_scores_that_are_uptimes_grow_in_idle_rounds(nimbus, wait):
    change(nimbus, SetSettings(priority_strategy="fifo"))
    scores = [
        wait(10, nimbus) or nimbus.round(applies=False)["plan"]["topologies"]["owed"]["score"] for _ in "12"
    ]

    assert scores == [20, 30]
