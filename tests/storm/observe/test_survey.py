import pytest

from apps.storm.observe import survey
from apps.storm.observe.client import StormUi, UiTimeout, UiUnavailable
from tests.support.storm_ui import Raw, storm_error

ALL = {"clicks", "ad hoc", "billing"}


@pytest.fixture
def known(ui, watcher):
    watcher.poll()
    assert ui.topologies_read() == ALL
    return watcher


def test_a_quiet_poll_reads_only_the_summaries(ui, known):
    ui.row("clicks")["uptimeSeconds"] += 10
    ui.row("billing")["schedulerInfo"] = "Not enough resources, in other words"
    known.poll(after=10)
    assert len(ui.requests) == 5
    assert known.topology("clicks").uptime == ui.row("clicks")["uptimeSeconds"]


def test_a_topology_is_read_again_when_its_summary_changes(ui, known):
    ui.row("clicks")["status"] = "INACTIVE"
    known.poll()
    assert ui.topologies_read() == {"clicks"}


def test_the_slow_timer_finds_what_no_summary_shows_a_few_at_a_time(ui, known, monkeypatch):
    monkeypatch.setattr(survey, "MAX_TIMED_REREADS", 2)
    ui.page("clicks")["configuration"]["topology.priority"] = 3
    known.poll(after=survey.REREAD_SECONDS - 1)
    assert ui.topologies_read() == set()
    known.poll()
    first = ui.topologies_read()
    known.poll()
    assert (len(first), ui.topologies_read()) == (2, ALL - first)
    assert known.topology("clicks").priority == 3


def test_a_worker_that_moved_is_found_by_its_supervisors_load(ui, known):
    [worker] = ui.page("ad hoc")["workers"]
    old, new = sorted(ui.supervisors, key=lambda row: row["id"] != worker["supervisorId"])
    old["usedCpu"] -= worker["assignedCpu"]
    new["usedCpu"] += worker["assignedCpu"]
    worker |= {"supervisorId": new["id"], "host": new["host"], "port": 6799}
    for node in ui.graph("ad hoc").values():
        node[":stats"][0] |= {":host": new["host"], ":port": 6799}
    known.poll()
    assert [(w.supervisor, w.port) for w in known.workers("ad hoc")] == [(new["id"], 6799)]
    ui.requests.clear()
    known.poll()
    assert ui.topologies_read() == set()


def test_of_two_topologies_that_claim_a_slot_one_has_it(ui, known):
    taken = ui.page("clicks")["workers"][0]
    ui.page("ad hoc")["workers"][0] |= {key: taken[key] for key in ("supervisorId", "host", "port")}
    ui.row("ad hoc")["status"] = "REBALANCING"
    slots = [(worker.supervisor, worker.port) for worker in known.poll().workers]
    assert ui.topologies_read() == {"ad hoc", "clicks"}
    assert slots.count((taken["supervisorId"], taken["port"])) == 1


def test_a_topology_killed_during_a_poll_is_dropped_alone(ui, watcher):
    row = ui.row("ad hoc")

    def kill():
        ui.replies["topology/summary"]["topologies"].remove(row)
        return storm_error(f"java.io.IOException: Unable to fetch topo conf for topo id {row['id']}\n\tat x")

    ui.replies[ui.route("ad hoc")] = kill
    assert {topology.name for topology in watcher.poll().topologies} == {"clicks", "billing"}
    assert watcher.survey.unread == {}


@pytest.mark.parametrize("reply", [storm_error("java.lang.NullPointerException"), Raw(403), {"spouts": 7}])
def test_a_live_topology_that_cannot_be_read_keeps_its_last_reading(ui, known, reply):
    before = known.workers("clicks")
    ui.row("clicks")["status"] = "INACTIVE"
    ui.replies[ui.route("clicks")] = reply
    known.poll()
    assert known.workers("clicks") == before
    assert list(known.survey.unread) == [ui.row("clicks")["id"]]


@pytest.fixture
def time_out(monkeypatch):
    """A test can add to the routes that time out, with no clock to be flaky."""
    routes, get = set(), StormUi.get

    def get_unless_slow(self, shape, *segments):
        if "/".join(segments) in routes:
            raise UiTimeout("late")
        return get(self, shape, *segments)

    monkeypatch.setattr(StormUi, "get", get_unless_slow)
    return routes


def test_a_topology_that_times_out_once_is_read_by_the_next_poll(ui, watcher, time_out):
    time_out.add(ui.route("clicks"))
    watcher.poll()
    time_out.clear()
    assert len(watcher.poll().topologies) == 3


def test_a_topology_that_times_out_twice_fails_alone_and_is_left_in_peace(ui, watcher, time_out):
    time_out.add(ui.route("clicks"))
    for _ in range(2):
        assert {topology.name for topology in watcher.poll().topologies} == ALL - {"clicks"}
    time_out.clear()
    assert len(watcher.poll(after=survey.REREAD_SECONDS - 1).topologies) == 2
    assert len(watcher.poll().topologies) == 3


def test_a_ui_that_stops_answering_in_mid_poll_fails_the_poll(ui, watcher, time_out):
    page = ui.page("clicks")
    ui.replies[ui.route("clicks")] = lambda: time_out.update(ui.replies) or page
    with pytest.raises(UiTimeout):
        watcher.poll()


def test_refused_topologies_are_retried_in_turn(ui, watcher, monkeypatch):
    monkeypatch.setattr(survey, "MAX_RETRIES", 1)
    ui.replies |= {ui.route(name): Raw(403) for name in ALL}
    watcher.poll()
    assert ui.topologies_read() == ALL
    ui.play("full")
    for left in (2, 1, 0):
        watcher.poll()
        assert (len(ui.topologies_read()), len(watcher.survey.unread)) == (1, left)


def test_a_nimbus_that_does_not_lead_yet_is_not_believed(ui, known):
    ui.play("no-leader")
    assert not any(row["workersTotal"] for row in ui.replies["topology/summary"]["topologies"])
    with pytest.raises(UiUnavailable, match="No Nimbus is the leader"):
        known.poll()
