import json
import shlex

import numpy as np
import pytest

from apps.scheduling.services.rounds import run_round
from apps.scheduling.sizing.cpu import cpu_level
from benchmarks.sizing import judge
from tests.support import builders
from tests.support.histories import cpus, measure
from tests.support.measurements import roll_up, sample, store
from tests.support.needs import shared

EAST = "/api/v1/clusters/east/"


def pipeline(*, executors=1, cpu=100, on_heap=256, **fields):
    each = {"cpu": cpu, "on_heap": on_heap}
    components = [
        {"id": "read", "executors": 1} | each,
        {"id": "count", "executors": executors, "inputs": ["read"]} | each,
    ]
    return {"id": "clicks", "owner": "ana", "components": components} | fields


@pytest.fixture
def running(sandbox):
    def make(*topologies, nodes=1, **fields):
        return sandbox(builders.snapshot(nodes=nodes, topologies=list(topologies or [pipeline()]), **fields))

    return make


@pytest.fixture
def advice(api):
    client = api()

    def get(topology="clicks"):
        response = client.get(f"{EAST}topologies/{topology}/sizing/")
        assert response.status_code == 200
        return response.json()

    return get


@pytest.fixture
def follow(api, advice):
    """Applies the advice, and checks that no more follows from the same samples."""

    def apply(cluster):
        assert api().post(f"{EAST}changes/", {"changes": advice()["changes"]}).status_code == 200
        run_round(cluster.pk)
        assert cluster.topologies.get(key="clicks").state == "running"
        assert advice()["changes"] == []

    return apply


def figures(answer, field):
    (change,) = answer["changes"]
    defaults = {"cpu": 10, "on_heap": 128}
    return {c["id"]: c.get(field, defaults.get(field)) for c in change["components"]}


def test_it_lowers_what_is_idle_and_shares_out_the_rest_of_the_process(running, advice, follow):
    cluster = running()
    measure(cluster, "clicks", cpu=60, heap=100, components=cpus(read=10, count=40))
    answer = advice()
    assert figures(answer, "cpu") == {"read": 18, "count": 54}
    assert figures(answer, "on_heap") == {"read": 75, "count": 75}
    assert answer["saving"] == {"cpu": 128, "memory": 362}
    *words, requests = shlex.split(answer["command"])
    assert words == ["storm", "rebalance", "clicks", "-r"]
    assert json.loads(requests)["count"] == {"cpu.pcore.percent": 54, "onheap.memory.mb": 75}
    assert cluster.topologies.get().requested_cpu == 200
    follow(cluster)


def test_it_raises_requests_and_the_heap_limit_with_them(running, advice, follow):
    cluster = running(pipeline(cpu=10))
    measure(cluster, "clicks", cpu=90, heap=600, components=cpus(read=10, count=80))
    answer = advice()
    assert figures(answer, "cpu") == {"read": 12, "count": 96}
    assert figures(answer, "on_heap") == {"read": 450, "count": 450}
    assert answer["changes"][0]["max_heap"] == 900
    assert any("old garbage" in note for note in answer["notes"])
    assert "-t '{\"topology.worker.max.heap.size.mb\": 900}'" in answer["command"]
    follow(cluster)
    assert cluster.workers.count() == 1


def test_ackers_are_sized_through_the_topologys_settings(running, advice):
    topology = pipeline()
    topology["components"].append({"id": "__acker", "executors": 1, "kind": "system", "cpu": 50})
    measure(running(topology), "clicks", cpu=175, components=cpus(read=85, count=85, __acker=5))
    assert advice()["command"] == "storm rebalance clicks -t '{\"topology.acker.cpu.pcore.percent\": 6.0}'"


def test_with_too_little_data_it_says_what_it_waits_for(running, advice):
    cluster = running()
    assert "none yet" in advice()["waiting_for"][0]
    measure(cluster, "clicks", hours=5, cpu=5, heap=20, components=cpus(read=1, count=1))
    answer = advice()
    assert (answer["changes"], answer["command"]) == ([], None)
    assert "CPU of read, count, from the reporter: 5 of 24 hours so far." in answer["waiting_for"]
    measure(cluster, "clicks", ago=5, cpu=5, heap=20, components=cpus(read=1, count=1))
    assert advice()["changes"]


def test_a_component_that_was_not_measured_keeps_its_request(running, advice, follow):
    cluster = running()
    measure(cluster, "clicks", ago=24 * 20, cpu=62.5, components=cpus(count=40))
    answer = advice()
    assert figures(answer, "cpu") == {"read": 100, "count": 48}
    assert figures(answer, "on_heap") == {"read": 256, "count": 256}
    assert answer["evidence"]["components"][0]["cpu_used"] is None
    follow(cluster)


@pytest.mark.parametrize("rolled_up", [False, True])
def test_one_new_sample_neither_hides_nor_outweighs_old_history(running, advice, rolled_up):
    cluster = running()
    measure(cluster, "clicks", hours=24 * 7, ago=24 * 90, cpu=50, components=cpus(read=10, count=40))
    store(cluster, [sample(cpu=100, components=cpus(read=10, count=90))])
    if rolled_up:
        roll_up()
    assert figures(advice(), "cpu") == pytest.approx({"read": 12, "count": 48}, abs=1)


def test_history_past_the_last_14_measured_days_is_forgotten(running, advice):
    cluster = running()
    measure(cluster, "clicks", hours=24 * 3, ago=24 * 90, cpu=90, components=cpus(read=10, count=80))
    measure(cluster, "clicks", hours=24 * 15, cpu=50, components=cpus(read=10, count=40))
    assert figures(advice(), "cpu") == {"read": 12, "count": 48}


@pytest.mark.parametrize(
    ("used", "advised"), [(25, {"read": 7.5, "count": 23}), (250, {"read": 75, "count": 230})]
)
def test_whole_workers_cpu_is_split_as_executors_ask_for_it(running, advice, follow, used, advised):
    topology = pipeline(cpu=60)
    topology["components"][0]["cpu"] = 20
    cluster = running(topology)
    measure(cluster, "clicks", cpu=used)
    assert figures(advice(), "cpu") == advised
    follow(cluster)


def test_the_cpu_of_only_some_workers_lowers_nothing(running, advice):
    measure(running(pipeline(on_heap=512)), "clicks", cpu=5)
    answer = advice()
    assert answer["changes"] == []
    assert "CPU of all its workers, before any is lowered." in answer["waiting_for"]


def test_cpu_is_not_lowered_on_an_overloaded_host(running, advice):
    workers = [builders.worker("clicks", "n1", read=1, count=1), builders.worker("hog", "n1", 6701, s=1)]
    cluster = running(pipeline(cpu=50), builders.topology("hog", executors=1, cpu=10), workers=workers)
    store(cluster, [sample(topology="hog", port=6701, cpu=390)])
    measure(cluster, "clicks", cpu=85, components=cpus(read=5, count=80))
    answer = advice()
    assert figures(answer, "cpu") == {"read": 50, "count": 96}
    assert "read is not lowered" in answer["notes"][0]


def test_old_heap_is_not_laid_on_the_component_that_has_the_slot_now(running, advice):
    workers = [builders.worker("clicks", "n1", read=1), builders.worker("clicks", "n1", 6701, count=1)]
    cluster = running(pipeline(on_heap=700), workers=workers)
    measure(cluster, "clicks", ago=48, heap=460, components=cpus(count=10))
    measure(cluster, "clicks", ago=48, port=6701, heap=40, components=cpus(read=10))
    assert figures(advice(), "on_heap")["count"] >= 690


def test_a_silent_worker_is_not_taken_for_an_idle_one(running, advice, follow):
    workers = [
        builders.worker("clicks", "n1", read=1, count=1),
        builders.worker("clicks", "n1", 6701, count=2),
    ]
    cluster = running(pipeline(executors=3), workers=workers)
    measure(cluster, "clicks", port=6701, cpu=80, heap=120, components=cpus(count=80))
    assert figures(advice(), "cpu") == {"read": 100, "count": 48}
    assert figures(advice(), "on_heap") == {"read": 256, "count": 90}
    follow(cluster)


def test_an_executor_that_may_hold_its_workers_heap_could_still_hold_it_alone(running, advice, follow):
    workers = [
        builders.worker("clicks", "n1", read=1, count=1),
        builders.worker("clicks", "n1", 6701, count=1),
    ]
    cluster = running(pipeline(executors=2, on_heap=384), workers=workers)
    measure(cluster, "clicks", heap=200)
    measure(cluster, "clicks", port=6701, heap=20)
    assert figures(advice(), "on_heap")["read"] >= 200
    follow(cluster)


def test_history_from_another_cluster_raises_heap_once_and_lowers_none_of_a_part(running, advice, follow):
    cluster = running(pipeline(executors=3, on_heap=384))
    measure(cluster, "clicks", "elsewhere", heap=100)
    assert (cluster.workers.count(), advice()["changes"]) == (2, [])
    measure(cluster, "clicks", "elsewhere", ago=26, heap=1600)
    assert figures(advice(), "on_heap") == {"read": 600, "count": 600}
    follow(cluster)


def test_a_raise_that_would_evict_is_withheld_and_the_rest_is_given(running, advice):
    cluster = running(pipeline(cpu=50, priority=0), builders.topology("other", executors=3))
    measure(cluster, "clicks", cpu=180, heap=100, components=cpus(read=90, count=90))
    answer = advice()
    assert figures(answer, "cpu") == {"read": 50, "count": 50}
    assert figures(answer, "on_heap") == {"read": 75, "count": 75}
    assert "no room for other" in answer["notes"][0]
    assert "count 110% of a core" in answer["notes"][0]
    assert answer["effects"]["evicted"] == []


@pytest.mark.parametrize(("used", "starts"), [(40, True), (900, False)])
def test_a_waiting_topology_is_told_if_its_advice_would_not_start_it(running, advice, used, starts):
    cluster = running(builders.topology("other", executors=3, priority=0), pipeline())
    measure(cluster, "clicks", cpu=used, components=cpus(read=0, count=used))
    answer = advice()
    assert answer["effects"]["started"] == ["clicks"] * starts
    assert any("still not start" in note for note in answer["notes"]) != starts


@pytest.mark.parametrize(
    ("executors", "seen", "advised"),
    [
        (2, {"busy": 0.95, "tasks": 8}, 3),
        (4, {"busy": 1, "tasks": 5}, 5),
        (4, {"busy": 0.1}, 1),
    ],
)
def test_busy_time_alone_changes_only_parallelism(running, advice, follow, executors, seen, advised):
    cluster = running(pipeline(executors=executors, cpu=20, on_heap=100))
    measure(cluster, "clicks", components={"count": seen})
    answer = advice()
    assert figures(answer, "executors") == {"read": 1, "count": advised}
    assert answer["command"] == f"storm rebalance clicks -e count={advised}"
    follow(cluster)


@pytest.mark.parametrize(
    ("seen", "note"),
    [({"busy": 0.95}, "not known to have that many tasks"), ({"busy": 0.3, "busiest": 0.95}, "grouping")],
)
def test_parallelism_is_withheld_where_it_cannot_help(running, advice, seen, note):
    measure(running(pipeline(executors=4, cpu=20, on_heap=100)), "clicks", components={"count": seen})
    answer = advice()
    assert answer["changes"] == []
    assert note in answer["notes"][0]


def test_a_bolt_that_waits_for_a_slower_one_gets_no_more_executors(running, advice):
    topology = pipeline(cpu=20, on_heap=100)
    topology["components"].append({"id": "store", "executors": 1, "inputs": ["count"]})
    full = {"busy": 0.98, "tasks": 4}
    measure(running(topology), "clicks", components={"count": full, "store": full})
    assert figures(advice(), "executors") == {"read": 1, "count": 1, "store": 2}


def test_fewer_executors_keep_the_components_cpu_and_heap(running, advice, follow):
    cluster = running(pipeline(executors=4, cpu=12, on_heap=100))
    components = {"read": {"cpu": 10}, "count": {"cpu": 40, "busy": 0.1}}
    measure(cluster, "clicks", cpu=50, heap=330, components=components)
    answer = advice()
    assert [figures(answer, field)["count"] for field in ("executors", "cpu", "on_heap")] == [1, 48, 400]
    follow(cluster)


@pytest.mark.parametrize(
    ("is_high", "expected"),
    [
        (lambda step: step % 288 < 24, 100),  # two hours of each day
        (lambda step: step % 12 < 2, 100),  # ten minutes of each hour
        (lambda step: step < 288 * 2, 100),  # the first two days
        (lambda step: step > 288 * 7 - 36, 100),  # the last three hours
        (lambda step: step % 500 == 0, 10),  # a rare spike
    ],
)
def test_cpu_covers_what_recurs_or_is_new_but_not_a_spike(is_high, expected):
    steps = np.arange(288 * 7)
    used = np.where(is_high(steps), 100.0, 10.0)
    assert cpu_level(steps * 300, used, used) == pytest.approx(expected, rel=0.1)


def test_on_real_traces_it_is_short_less_often_than_vpa_for_at_most_twice_the_request(db):
    vpa, ours = judge(shared("traces"))["all"]
    assert ours.short < vpa.short
    assert ours.request <= 2 * vpa.request
