"""A kill, a rebalance and a lost host, as the UI, the plug-in and the released plug-in show them."""

import msgspec
import pytest

from apps.clusters.models import Mode
from apps.clusters.services.lifecycle import create_cluster
from apps.clusters.store.locking import locked
from apps.engine.validation import parse_snapshot
from apps.scheduling.models import Event
from apps.scheduling.selectors.history import timeline
from apps.storm.observe.recording import record_poll
from tests.support.builders import snapshot, topology, worker
from tests.support.nimbus import FakeNimbus

pytestmark = pytest.mark.django_db
START = snapshot(nodes=3, topologies=[topology("a")], workers=[worker("a", "n1")])
SOURCES = {
    "observed": (Mode.OBSERVED, True),
    "shadow": (Mode.SHADOW, True),
    "managed": (Mode.MANAGED, True),
    "shadow, released": (Mode.SHADOW, False),
    "managed, released": (Mode.MANAGED, False),
}


class Storm(FakeNimbus):
    def __init__(self, mode, sends_status):
        self.mode, self.sends_status = mode, sends_status
        if mode == Mode.OBSERVED:
            self.facts = msgspec.to_builtins(START)
            self.cluster = create_cluster(name=START.name, mode=mode, actor="test")
        else:
            super().__init__(START, mode)
        self.look()

    def set_status(self, key, status):
        if self.sends_status:
            self.topology(key)["status"] = status

    def look(self, *then_placed):
        """One poll or round, after which Storm places these workers, unless we schedule."""
        if self.mode == Mode.OBSERVED:
            with locked(self.cluster):
                record_poll(
                    cluster=self.cluster, facts=parse_snapshot(self.facts), resolution=10, messages={}
                )
        else:
            self.round()
        if self.mode != Mode.MANAGED:
            self.facts["workers"] += then_placed

    def remove(self, key):
        self.take_workers(key)
        self.facts["topologies"].remove(self.topology(key))


@pytest.fixture(params=SOURCES)
def storm(request):
    return Storm(*SOURCES[request.param])


def story(key="a"):
    events = Event.objects.filter(topology=key).exclude(kind="waiting")
    return list(events.values_list("kind", "code", "stopped_workers", "new_workers"))


@pytest.mark.parametrize("waits", [True, False])
def test_a_kill(storm, waits):
    if waits:
        storm.set_status("a", "killed")
        storm.look()
    storm.remove("a")
    storm.look()

    assert story() == [("killed", "", 1, 0)]


def test_the_kill_of_a_topology_that_never_ran(storm):
    storm.facts["topologies"].append(topology("huge", cpu=5000))
    storm.look()
    storm.remove("huge")
    storm.look()

    assert story("huge") == [("killed", "", 0, 0)]
    assert timeline(storm.cluster, "huge")[0].summary == "It was killed while it had no workers"


@pytest.mark.parametrize("source", ["observed", "shadow", "managed"])
def test_a_killed_topology_whose_room_is_taken_during_its_wait_is_not_evicted(source):
    storm = Storm(*SOURCES[source])
    storm.set_status("a", "killed")
    storm.facts["supervisors"] = storm.facts["supervisors"][:1]
    storm.facts["topologies"].append(topology("urgent", priority=0))
    storm.look()
    storm.facts["workers"] = [worker("urgent", "n1")]
    storm.look()
    storm.remove("a")
    storm.look()

    assert story() == [("killed", "", 1, 0)]


@pytest.mark.parametrize("resized", [True, False])
def test_a_rebalance_is_not_a_start(storm, resized):
    storm.set_status("a", "rebalancing")
    storm.look()
    storm.take_workers("a")
    storm.topology("a")["components"][0]["executors"] = count = 2 if resized else 4
    storm.look(worker("a", "n2", s=count))
    storm.set_status("a", None)
    storm.look()

    assert story() == [("stopped", "rebalanced", 1, 0), ("rebalanced", "rebalanced", 0, 1)]
    assert timeline(storm.cluster, "a")[0].summary == (
        "A rebalance took its workers. It runs again, with 1 worker started"
    )


@pytest.mark.parametrize(("supervisor", "count"), [("n2", 1), ("n1", 0)])
def test_a_rebalance_between_two_polls(supervisor, count):
    storm = Storm(*SOURCES["observed"])
    storm.set_status("a", "rebalancing")
    storm.look()
    storm.set_status("a", None)
    storm.facts["workers"] = [worker("a", supervisor)]
    storm.look()

    assert story() == [("rebalanced", "rebalanced", count, count)]


def test_in_shadow_a_rebalance_is_not_evicted_by_one_that_starts_meanwhile():
    storm = Storm(*SOURCES["shadow"])
    storm.facts["topologies"].append(topology("b"))
    storm.look(worker("b", "n2"))
    storm.set_status("a", "rebalancing")
    storm.take_workers("a")
    storm.look()

    assert story() == [("stopped", "rebalanced", 1, 0)]


@pytest.mark.parametrize("lost", ["host", "slot"])
def test_a_lost_host_is_not_an_eviction_though_another_topology_starts(storm, lost):
    storm.facts["topologies"].append(topology("b"))
    storm.look(worker("b", "n2"))
    storm.take_workers("a")
    if lost == "host":
        storm.facts["supervisors"].pop(0)
    else:
        storm.facts["supervisors"][0]["ports"] = [6701]
    storm.look(worker("a", "n3"))
    storm.look()

    assert story() == [("stopped", "supervisor_lost", 1, 0), ("repaired", "supervisor_lost", 0, 1)]
