"""Traffic and busy time from the UI's component pages."""

import numpy as np
import pytest
import time_machine
from django.utils import timezone

from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.facts import mark_stale
from apps.measurements.selectors.usage import read_usage
from apps.storm.observe import sweeps
from scheduler_site.celery import app
from tests.support.measurements import sample, store
from tests.support.storm_ui import LOGIN_PAGE, observe, poll, storm_error

pytestmark = pytest.mark.django_db


def executor(port, executed, capacity, uptime=3600):
    return {
        "host": "127.0.1.1",
        "port": port,
        "uptimeSeconds": uptime,
        "executed": executed,
        "capacity": capacity,
    }


def page(*executors):
    total = sum(row["executed"] for row in executors)
    streams = [("read", "default", total // 2), ("read", "late", total // 2), ("__system", "__tick", 0)]
    inputs = [{"component": source, "stream": name, "executed": count} for source, name, count in streams]
    return {"tasks": 6, "executorStats": executors, "inputStats": inputs}


STEADY = page(executor(6700, 6000, "0.200"), executor(6700, 6000, "0.400"), executor(6701, 12000, "0.900"))


@pytest.fixture
def clock():
    with time_machine.travel(timezone.now(), tick=False) as traveller:
        yield traveller


@pytest.fixture
def east(ui, clock):
    ui.replies[f"{ui.route('clicks')}/component/count"] = STEADY
    return observe(ui)


def swept(ui):
    """The components whose pages one tick asks for."""
    ui.requests.clear()
    sweeps.sweep_due()
    return [route.rpartition("/component/")[2] for route in ui.requests]


def usage(cluster):
    return read_usage(cluster, next(t for t in read_snapshot(cluster).topologies if t.name == "clicks"))


def widen(ui, cluster, bolts):
    """Gives clicks more bolts, each as `count` is."""
    row, route = ui.row("clicks"), ui.route("clicks")
    count = next(bolt for bolt in ui.page("clicks")["bolts"] if bolt["boltId"] == "count")
    for name in (f"bolt {number}" for number in range(bolts)):
        ui.page("clicks")["bolts"].append(count | {"boltId": name})
        ui.graph("clicks")[name] = ui.graph("clicks")["count"]
        ui.replies[f"{route}/component/{name}"] = STEADY
    row["executorsTotal"] += 3 * bolts
    poll(cluster)


def test_it_gives_traffic_and_busy_time_and_leaves_cpu_and_memory_unknown(ui, east):
    before = (east.revision, east.state_id)
    assert sorted(swept(ui)) == ["count", "sum"]

    found = usage(east)
    count = found.components["count"]
    assert found.traffic["read", "count"][-1] == pytest.approx(40, rel=0.01)
    assert (count.busy[-1], count.busy_peak[-1], count.tasks) == pytest.approx((0.5, 0.9, 6), rel=0.01)
    assert np.isnan([found.cpu, found.heap, count.cpu]).all()
    east.refresh_from_db()
    assert (east.revision, east.state_id) == before


def test_a_young_workers_counts_cover_only_its_uptime_in_any_locale(ui, east):
    young = [executor(port, 1000, "0,250", uptime=100) for port in (6700, 6700, 6701)]
    ui.replies[f"{ui.route('clicks')}/component/count"] = page(*young)
    swept(ui)
    found = usage(east)
    assert found.traffic["read", "count"][-1] == pytest.approx(30, rel=0.01)
    assert found.components["count"].busy[-1] == pytest.approx(0.25, rel=0.01)


def test_it_keeps_to_its_budget_and_reads_a_wide_topology_over_several_turns(ui, east, clock):
    widen(ui, east, 30)
    clock.shift(600)  # a topology that has only just started is asked again sooner
    minutes = []
    for _ in range(5):
        minutes.append([])
        for _ in range(12):
            minutes[-1] += swept(ui)
            clock.shift(5)

    assert [len(pages) for pages in minutes] == [20, 12, 0, 0, 0]
    assert len(usage(east).traffic) == 31
    clock.shift(100)
    assert swept(ui)


@pytest.mark.parametrize(
    "reply",
    [storm_error("gone"), {}, page(executor(6700, 0, "0.000", uptime=0)), page(executor(9, 5, "0.100"))],
)
def test_a_page_with_nothing_usable_stores_nothing_and_stops_no_other(ui, east, reply):
    ui.replies[f"{ui.route('clicks')}/component/count"] = reply
    assert sorted(swept(ui)) == ["count", "sum"]
    assert usage(east) is None


def test_a_capacity_that_is_no_number_is_unknown(ui, east):
    ui.replies[f"{ui.route('clicks')}/component/count"] = page(executor(6701, 600, "NaN"))
    swept(ui)
    assert np.isnan(usage(east).components["count"].busy).all()


def test_a_failing_ui_is_left_alone_and_the_cluster_is_not_marked_stale(ui, east, clock):
    ui.instead = LOGIN_PAGE
    assert len(swept(ui)) == 1
    east.refresh_from_db()
    assert not east.stale_cause

    ui.instead = None
    clock.shift(290)
    assert swept(ui) == []
    clock.shift(10)
    assert len(swept(ui)) == 2


def test_the_ordinary_poll_runs_while_a_page_is_awaited(ui, east, monkeypatch):
    def poll_meanwhile(*arguments):
        poll(east)
        return []

    monkeypatch.setattr(sweeps, "read_bolt", poll_meanwhile)
    assert "topology/summary" in swept(ui)
    queues = [app.amqp.router.route({}, task)["queue"].name for task in ("storm.sweep", "storm.poll")]
    assert queues == ["analysis", "polls"]


def test_a_topology_with_a_reporter_is_not_read(ui, east):
    worker = east.workers.filter(topology__name="clicks").first()
    figures = {"count": {"cpu": 4, "busy": 0, "inputs": {}}}
    store(east, [sample(supervisor=worker.supervisor.key, port=worker.port, cpu=5, components=figures)])
    assert swept(ui) == ["sum"]


def test_a_topology_with_samples_of_cpu_alone_is_still_read_and_has_both(ui, east):
    workers = east.workers.filter(topology__name="clicks")
    store(east, [sample(supervisor=w.supervisor.key, port=w.port, cpu=5, count=4) for w in workers])
    assert sorted(swept(ui)) == ["count", "sum"]

    found = usage(east)
    figures = found.cpu[-1], found.traffic["read", "count"][-1], found.components["count"].busy[-1]
    assert figures == pytest.approx((5 * len(workers), 40, 0.5), rel=0.01)


def test_nothing_is_read_from_a_stale_cluster_or_with_no_budget(ui, east, settings):
    settings.COMPONENT_PAGES_PER_MINUTE = 0
    assert swept(ui) == []
    settings.COMPONENT_PAGES_PER_MINUTE = 20
    mark_stale(cluster=east, cause="Nimbus is down.")
    assert swept(ui) == []


def test_a_new_topology_is_soon_read_again_until_tuples_reach_every_bolt(ui, east, clock):
    route = f"{ui.route('clicks')}/component/count"
    ui.replies[route] = page(executor(6700, 0, "0.000", uptime=3))
    swept(ui)
    ui.replies[route] = STEADY
    clock.shift(30)
    assert "count" in swept(ui)
    clock.shift(30)
    assert "count" not in swept(ui)
