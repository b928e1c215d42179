from datetime import timedelta

import pytest
from django.utils import timezone
from msgspec import convert

from apps.clusters.modes import Mode
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.edits import edit
from apps.clusters.services.wakeups import request_round
from apps.engine.changes import Submit
from apps.engine.snapshot import Topology
from apps.scheduling.services.rounds import run_round
from apps.scheduling.services.traffic import refresh_due
from tests.support import builders
from tests.support.histories import measure
from tests.support.measurements import roll_up
from tests.support.nimbus import FakeNimbus, database_away
from tests.support.storm_ui import FakeUi, observe, poll

# A worker holds two of its three executors.
CHAIN = {
    "id": "clicks-2",
    "name": "clicks",
    "owner": "ana",
    "max_heap": 256,
    "components": [
        {"id": "a", "executors": 1},
        {"id": "b", "executors": 1, "inputs": ["a"]},
        {"id": "c", "executors": 1, "inputs": ["b"]},
    ],
}
SKEWS = pytest.mark.parametrize(
    ("first", "second", "expected"), [(900, 1, ["ab", "c"]), (1, 900, ["a", "bc"])]
)


def traffic(cluster, first, second, ago=0):
    components = {"b": {"inputs": {"a": first}}, "c": {"inputs": {"b": second}}}
    measure(cluster, "clicks", hours=2, ago=ago, components=components)
    roll_up()


def groups(snapshot):
    return sorted("".join(sorted(worker.executors)) for worker in snapshot.workers)


@SKEWS
def test_a_submission_is_placed_by_the_traffic_of_its_name(sandbox, first, second, expected):
    cluster = sandbox(builders.snapshot())
    traffic(cluster, first, second)
    edit(cluster=cluster, changes=[Submit(convert(CHAIN, Topology))], actor="test")
    run_round(cluster.pk)
    snapshot = read_snapshot(cluster)
    assert groups(snapshot) == expected
    assert snapshot.topologies[0].traffic == {"a": {"b": first}, "b": {"c": second}}


def test_weights_change_hourly_and_start_no_round(sandbox):
    cluster, now = sandbox(builders.snapshot(topologies=[CHAIN])), timezone.now()
    before, revision = read_snapshot(cluster), cluster.revision
    traffic(cluster, 912, 1, ago=48)
    refresh_due(now)
    traffic(cluster, 1, 912)
    refresh_due(now + timedelta(minutes=59))
    assert read_snapshot(cluster).topologies[0].traffic["a"] == {"b": 910}
    refresh_due(now + timedelta(minutes=60))
    after = read_snapshot(cluster)
    assert after.topologies[0].traffic["a"] == {"b": 1}
    assert (after.workers, cluster.revision) == (before.workers, revision)


@SKEWS
def test_the_exchange_has_a_returning_topologys_weights_without_the_database(db, first, second, expected):
    nimbus = FakeNimbus(builders.snapshot())
    nimbus.round()
    traffic(nimbus.cluster, first, second)
    refresh_due(timezone.now())
    nimbus.round()
    nimbus.facts["topologies"] = [CHAIN]
    with database_away():
        nimbus.round(records=False)
    assert groups(builders.snapshot(**nimbus.facts)) == expected


@pytest.mark.parametrize("mode", [Mode.SHADOW, Mode.MANAGED])
def test_a_submission_to_nimbus_refreshes_its_weights(db, mode):
    nimbus = FakeNimbus(builders.snapshot(), mode)
    nimbus.round()
    traffic(nimbus.cluster, 5, 7)
    nimbus.facts["topologies"] = [CHAIN]
    nimbus.round()
    assert read_snapshot(nimbus.cluster).topologies[0].traffic == {"a": {"b": 5}, "b": {"c": 7}}


def test_an_observed_topology_gets_weights_when_first_seen_and_then_hourly(db):
    def weights_after(rate, ago):
        measure(cluster, "clicks", hours=2, ago=ago, components={"count": {"inputs": {"read": rate}}})
        roll_up()
        poll(cluster)
        request_round(cluster=cluster, trigger="test")
        assert run_round(cluster.pk)
        return next(t.traffic for t in read_snapshot(cluster).topologies if t.name == "clicks")

    with FakeUi() as ui:
        cluster = observe(ui)
        assert weights_after(5, ago=48) == {"read": {"count": 5}}
        assert weights_after(90, ago=24) == {"read": {"count": 5}}
        refresh_due(timezone.now() + timedelta(hours=1))
        assert weights_after(700, ago=0) == {"read": {"count": 90}}
