import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from apps.clusters.models import Cluster
from apps.clusters.services.edits import edit
from apps.engine.changes import Change
from apps.engine.validation import decode
from apps.measurements.models import Arrival, Day, RollUp, SlotReport, WorkerStart
from apps.measurements.rollup import spans
from apps.measurements.rollup.tables import Layout
from apps.measurements.selectors.usage import traffic_rates, usage_version
from apps.measurements.services import rolling_up, storing
from apps.measurements.services.storing import Source
from tests.support.measurements import DAY, HOUR, MINUTE, clicks, midnight, roll_up, sample, store, usage

URL = "/api/v1/clusters/east/measurements/"


@pytest.fixture
def cluster(sandbox):
    return sandbox(clicks())


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-3)


def minutes(count, supervisor="n1", start=None, **fields):
    return [sample((start or midnight()) + (n + 1) * MINUTE, supervisor, **fields) for n in range(count)]


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(1, 9))))
def test_spans_are_sets_of_seconds(added):
    edges, seconds = [], set()
    for start, length in added:
        wanted = set(range(start, start + length))
        new = [second for span in spans.add(edges, start, start + length) for second in range(*span)]
        assert new == sorted(wanted - seconds)
        seconds |= wanted
    assert edges == sorted(set(edges))
    assert spans.seconds_by_step(edges).sum() == len(seconds)


@given(st.integers(0, 2000), st.integers(1, 2000))
def test_a_span_adds_to_each_step_the_seconds_that_it_has_there(start, length):
    layout = Layout(("sum",), ("peak",))
    table = layout.empty()
    layout.add(table, [(*run, 2, 7) for run in spans.runs(start, start + length)])
    seconds = spans.seconds_by_step([start, start + length])
    close(table, [2 * seconds, 7 * (seconds > 0)])


def test_a_batch_may_not_name_components_without_end(api, cluster):
    samples = [sample(components={f"{n} {c}": {} for c in range(700)}) for n in range(3)]
    reply = api().post(URL, {"samples": samples}).json()
    assert reply["detail"] == "samples[2].components: past the limit of 2,000 components in one topology"


def test_the_least_body_is_read_at_once_and_the_same_after_roll_up(api, cluster):
    body = [
        sample(midnight() + 5 * MINUTE, n, cpu, cpu=62.5, heap=300) for n, cpu in (("n1", 10), ("n2", 30))
    ]
    assert api().post(URL, {"samples": body}).json() == {"accepted": 2, "ignored": 0}
    for _ in range(2):
        found = usage(cluster)
        assert list(found.at) == [midnight().timestamp()]
        close([found.cpu, found.heap, found.heap_peak, found.covered], [[125], [600], [300], [60]])
        close([found.components["count"].cpu, found.components["count"].cpu_peak], [[40], [40]])
        assert [(heap.peak, heap.executors) for heap in found.heaps][1] == (300, {"count": 3})
        roll_up()
    assert not Arrival.objects.exists()


def test_a_component_is_scaled_when_only_some_of_its_workers_report(cluster):
    store(cluster, minutes(5, "n2", components={"count": {"cpu": 30}}))
    count = usage(cluster).components["count"]
    close([count.cpu, count.reported], [[40], [0.75]])


def test_slots_that_are_not_assigned_are_taken_to_hold_the_whole_component(cluster):
    for supervisor in ("n1", "elsewhere"):
        store(cluster, minutes(5, supervisor, port=1, components={"count": {"cpu": 30}}))
    count = usage(cluster).components["count"]
    close([count.cpu, count.cpu_peak], [[60], [60]])


def test_a_burst_survives_roll_up_but_a_warm_up_is_not_one(cluster):
    loads = [100, 1, 1, 1, 1, 1, 1, 21, 1, 1]
    started = midnight().isoformat()
    store(
        cluster,
        [sample(midnight() + (n + 1) * MINUTE, "n1", c, started_at=started) for n, c in enumerate(loads)],
    )
    roll_up()
    found = usage(cluster)
    close(found.components["count"].cpu, [83.2, 20])
    close(found.components["count"].cpu_peak, [83.2, 84])
    close(found.warming, [0.4, 0])


def test_order_batches_repeats_and_roll_ups_change_nothing(cluster):
    rng = random.Random(1)
    loads = [rng.uniform(1, 90) for _ in range(60)]
    start = midnight() - 32 * MINUTE  # so that a sample spans two days
    samples = [sample(start + (n + 1.5) * MINUTE, cpu=cpu) for n, cpu in enumerate(loads)]
    for _ in range(12):
        store(cluster, rng.choices(samples, k=10))
        if rng.random() < 0.5:
            roll_up()
    store(cluster, samples)
    for _ in range(2):
        found = usage(cluster)
        close([found.covered.sum(), (found.cpu * found.covered).sum()], [3600, 60 * sum(loads)])
        close(found.workers, 1)
        roll_up()


def test_missing_figures_and_times_are_unknown(cluster):
    store(cluster, [sample(midnight() + 5 * MINUTE, cpu=0), sample(midnight() + 15 * MINUTE, heap=9)])
    found = usage(cluster)
    close([found.cpu, found.heap], [[0, np.nan, np.nan], [np.nan, np.nan, 9]])


def test_a_poll_gives_traffic_and_busy_time_and_hides_no_report(cluster):
    figures = {"count": {"executors": 3, "busy": 0.5, "busiest": 0.8, "tasks": 8, "inputs": {"read": 300}}}
    at = timezone.now()
    store(cluster, [sample(at, "n2", components=figures)], source=Source.POLL)
    found = usage(cluster)
    count = found.components["count"]
    close([count.busy[0], count.busy_peak[0], count.busy_executors[0], count.tasks], [0.5, 0.8, 2, 8])
    assert np.isnan([found.cpu, count.cpu, count.cpu_peak]).all()
    assert traffic_rates(cluster, ["clicks"]) == {"clicks": {("read", "count"): 400}}
    store(cluster, [sample(at, "n2", cpu=7)], source=Source.RELAY)
    close(usage(cluster).cpu, 7)


def test_samples_follow_a_name_across_a_resubmission(cluster):
    store(cluster, minutes(5, cpu=5))
    again = {"id": "clicks-2", "name": "clicks", "owner": "ana", "components": [{"id": "a", "executors": 1}]}
    changes = [{"op": "kill", "id": "clicks-1"}, {"op": "submit", "topology": again}]
    edit(cluster=cluster, changes=decode(changes, list[Change]), actor="test")
    close(usage(cluster).cpu, [5])


@pytest.mark.parametrize("port", [6700, 6703], ids=["its slot", "a slot that it has left"])
@pytest.mark.parametrize("named", [{"topology": "clicks-1"}, {"topology": "x", "topology_id": "clicks-1"}])
def test_an_id_stands_for_its_name_in_any_slot(api, cluster, named, port):
    reply = api().post(URL, {"samples": minutes(5, port=port, cpu=5, **named)})
    assert reply.json() == {"accepted": 5, "ignored": 0}
    close(usage(cluster).cpu, [5])


def test_names_that_the_cluster_lacks_are_kept_and_named_in_the_answer(api, cluster):
    samples = [sample(topology=name, cpu=1) for name in ("later", "clicks", "clikcs", "later")]
    reply = api().post(URL, {"samples": samples})
    assert reply.json() == {"accepted": 4, "ignored": 0, "unknown_topologies": ["clikcs", "later"]}
    assert set(Arrival.objects.values_list("topology", flat=True)) == {"later", "clicks", "clikcs"}


def test_storing_and_rolling_up_leave_the_cluster_alone(api, cluster):
    client, before = api(), Cluster.objects.values().get()
    versions = [usage_version(cluster, "clicks")]
    with CaptureQueriesContext(connection) as queries:
        client.post(URL, {"samples": [sample(cpu=1, ready=True)]})
        versions.append(usage_version(cluster, "clicks"))
        roll_up()
    assert Cluster.objects.values().get() == before
    assert not [query for query in queries if query["sql"].startswith('UPDATE "clusters_')]
    assert len({*versions, usage_version(cluster, "clicks")}) == 3


@pytest.mark.parametrize(
    ("fault", "field", "words"),
    [
        ({"cpu": -1}, "cpu", ">= 0"),
        ({"seconds": 0}, "seconds", "> 0"),
        ({"at": "2026-03-01T09:00:00"}, "at", "timezone"),
        ({"at": "9999-12-31T23:59:59-23:00"}, "at", "in the future"),
        ({"started_at": "0001-01-01T00:00:00+23:00"}, "started_at", "before the year"),
        ({"topology": "a\0"}, "topology", "printable"),
        ({"components": {"a\0": {}}}, "components", "printable"),
        ({"hepa": 1}, "hepa", "unknown field"),
    ],
)
def test_a_bad_batch_stores_nothing(api, cluster, fault, field, words):
    reply = api().post(URL, {"samples": [sample(cpu=1), sample() | fault]})
    assert (reply.status_code, reply.json()["field"]) == (400, f"samples[1].{field}")
    assert words in reply.json()["detail"]
    assert not Arrival.objects.exists()


def test_a_batch_above_4_mb_stores_nothing(api, cluster):
    body = json.dumps({"samples": [sample(cpu=1)]}) + " " * 4 * 1024 * 1024
    reply = api().post(URL, body, content_type="application/json")
    assert (reply.status_code, reply.json()["detail"]) == (413, "The body is larger than the limit of 4 MB.")
    assert not Arrival.objects.exists()


def test_a_relay_adds_nothing_that_the_cluster_does_not_have(api, cluster):
    invented = {"count": {"cpu": 1, "inputs": {"read": 5, "fake": 5}}, "fake": {"cpu": 1}}
    samples = [
        sample(components=invented),
        sample(topology="other", cpu=1),
        sample(topology_id="clicks-0", cpu=1),
        sample(port=6701, cpu=1),
        sample(timezone.now() - DAY, cpu=1),
    ]
    reply = api("viewer", cluster=cluster, reports_only=True).post(URL, {"samples": samples})
    assert reply.json() == {"accepted": 1, "ignored": 4}
    found = usage(cluster)
    assert (list(found.components), list(found.traffic)) == (["count"], [("read", "count")])


def test_a_relayed_request_makes_three_reads_and_two_writes_however_many_workers(api, cluster):
    relay = api("viewer", cluster=cluster, reports_only=True)
    body = {"samples": [sample(supervisor=name, count=1, ready=True) for name in ("n1", "n2")]}
    relay.post(URL, body)  # the first notes the token's use, and reads the topology
    with CaptureQueriesContext(connection) as queries:
        assert relay.post(URL, body).json() == {"accepted": 2, "ignored": 0}
    verbs = [query["sql"].split()[0] for query in queries if "SAVEPOINT" not in query["sql"]]
    assert verbs == ["SELECT"] * 3 + ["INSERT"] * 2


def test_live_reports_wait_for_their_step_and_history_does_not(cluster, monkeypatch):
    monkeypatch.setattr(storing, "FEW_WORKERS", 1)
    store(cluster, minutes(1, cpu=1))
    now, before = timezone.now(), usage_version(cluster)
    store(cluster, [sample(cpu=1)], now=now)
    assert usage_version(cluster) == before
    rolling_up.roll_up_due(now)
    assert Arrival.objects.count() == 1
    rolling_up.roll_up_due(now + 5 * MINUTE)
    assert not Arrival.objects.exists()


def test_a_roll_up_that_lost_its_lease_writes_nothing(cluster, monkeypatch):
    store(cluster, minutes(1, cpu=1))
    summed = rolling_up.summed_days
    monkeypatch.setattr(
        rolling_up, "summed_days", lambda *given: RollUp.objects.update(lease=None) and summed(*given)
    )
    roll_up()
    assert (Arrival.objects.count(), Day.objects.count()) == (1, 0)


def test_a_day_is_kept_for_30_days_from_when_it_was_written(cluster):
    now = timezone.now()
    store(cluster, minutes(5, start=midnight(300), cpu=1))
    store(cluster, [sample(port=1, topology="b", ready=True, started_at=now.isoformat())])
    roll_up()
    rolling_up.expire(now + HOUR)
    close(usage(cluster).cpu, [1])
    assert (SlotReport.objects.count(), WorkerStart.objects.count()) == (1, 1)
    rolling_up.expire(now + 31 * DAY)
    assert not any(model.objects.exists() for model in (Day, SlotReport, WorkerStart))


def test_requests_and_roll_ups_at_once_count_each_sample_once(transactional_db, cluster):
    samples = [each for n in ("n1", "n2") for each in minutes(20, n, cpu=10, ready=True)]

    def post(seed):
        try:
            shuffled = random.Random(seed).sample(samples, len(samples))
            for start in range(0, len(samples), 8):
                store(cluster, shuffled[start : start + 8])
                roll_up()
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(post, range(4)))
    roll_up()
    close(usage(cluster).cpu, [20] * 4)
    assert set(SlotReport.objects.values_list("load_at", "ready_at")) == {(midnight() + 20 * MINUTE,) * 2}
