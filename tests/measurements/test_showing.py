import html
import json
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.lifecycle import delete_cluster
from apps.dashboard.charts.graph import MOST_COMPONENTS, graph_drawing
from apps.dashboard.demo import load as demo
from apps.dashboard.demo.cluster import demo_snapshot
from apps.measurements.models import Day
from apps.measurements.selectors import workers
from apps.measurements.selectors.graphs import read_graph
from apps.measurements.selectors.usage import read_usages
from tests.support import builders
from tests.support.measurements import DAY, MINUTE, clicks, midnight, roll_up, sample, store
from tests.support.pages import url, words

C = "/api/v1/clusters/east/"
COUNT = {"count": {"cpu": 20, "busy": 0.9, "inputs": {"read": 250}}, "read": {"cpu": 5}}
PAGES = [
    ("load",),
    *((page, "ana") for page in ("tenant", "tenant-load")),
    *((page, "clicks-1") for page in ("topology", "topology-load")),
    *((page, "n1.example") for page in ("host", "host-load")),
]


@pytest.fixture
def cluster(sandbox):
    return sandbox(clicks(tenants=[builders.tenant("web", 100), builders.tenant("ana", parent="web")]))


@pytest.fixture
def half(cluster):
    """One of the two workers reports."""
    store(cluster, [sample(cpu=30, heap=100, components=COUNT)])
    roll_up()
    return cluster


def gauges(client):
    families = text_string_to_metric_families(client.get("/metrics").content.decode())
    return {
        (
            each.name.removeprefix("fairweather_"),
            *(v for k, v in sorted(each.labels.items()) if k != "cluster"),
        ): each.value
        for family in families
        for each in family.samples
    }


def chain(*busy, **inputs):
    """A topology of a spout and bolts b0, b1 and so on, and a sample in which they are this busy."""
    names = ["s", *(f"b{n}" for n in range(len(busy)))]
    components = [
        {"id": name, "executors": 1, "cpu": 1, "on_heap": 1, "inputs": inputs.get(name, names[n - 1 : n])}
        for n, name in enumerate(names)
    ]
    figures = {name: {"busy": share} for name, share in zip(names[1:], busy, strict=True)}
    return builders.snapshot(topologies=[builders.topology("clicks", components=components)]), figures


def test_nothing_measured_is_unknown_everywhere(api, signed_in, cluster):
    reply = api().get(C + "measurements/").json()
    assert (reply["now"]["cpu"], reply["now"]["requested_cpu"], reply["history"]["at"]) == (None, 250, [])
    assert api().get(C + "topologies/clicks-1/graph/").json()["bottleneck"] is None
    assert not [key for key in gauges(api()) if "measured" in key[0]]
    for page in PAGES:
        assert "is unknown" in words(signed_in().get(url(*page))), page


@pytest.mark.parametrize("query", ["", "tenant=ana", "tenant=web", "topology=clicks-1", "host=n1.example"])
def test_measured_stands_beside_the_request_of_the_same_workers(api, half, query):
    reply = api("viewer").get(f"{C}measurements/?{query}").json()
    now, past = reply["now"], reply["history"]["figures"]
    assert (now["cpu"], now["heap"], now["rss"], now["reporting_requested_cpu"]) == (30, 100, None, 100)
    assert (now["reporting"], now["workers"]) == (1, 1 if "host" in query else 2)
    assert [past[name][-1] for name in ("cpu", "requested_cpu", "workers", "rss")] == [30, 100, 1, None]


def test_lists_pages_and_metrics_agree(api, signed_in, half):
    hosts = api().get(C + "measurements/hosts/?ordering=-cpu").json()["results"]
    assert [(host["name"], host["cpu"]) for host in hosts] == [("n1.example", 30), ("n2.example", None)]
    for page in PAGES:
        said = words(signed_in().get(url(*page)))
        assert "CPU measured 0.3 cores 1 requested" in said, page
        assert ("1 of 2 the figures leave out the rest" in said) == ("host" not in page[0])
    assert "scaled from 25% of its executors" in words(signed_in().get(url("topology-load", "clicks-1")))
    found = gauges(api())
    assert ("host_measured_cpu_cores", "n2.example") not in found
    assert (
        found.items()
        >= {
            ("cluster_measured_workers_ratio",): 0.5,
            ("tenant_measured_cpu_cores", "ana"): 0.3,
            ("subtree_measured_cpu_cores", "1", "web"): 0.3,
            ("topology_measured_requested_cpu_cores", "clicks"): 1,
            ("host_measured_heap_bytes", "n1.example"): 100 * 2**20,
            ("component_measured_cpu_cores", "count", "clicks"): 0.8,
            ("component_bottleneck", "count", "clicks"): 1,
            ("stream_tuples_per_second", "read", "count", "clicks"): 1000,
        }.items()
    )


def test_history_has_gaps_and_no_request_that_was_not_seen(api, signed_in, cluster):
    start = midnight(40)
    store(cluster, [sample(start + n * MINUTE, count=n, cpu=n) for n in (5, 15)])
    roll_up()
    past = api().get(C + "measurements/").json()["history"]["figures"]
    assert (past["cpu"], past["requested_cpu"]) == ([5, None, 15], [None] * 3)
    later = {"from": (start + 10 * MINUTE).isoformat(), "to": (start + DAY).isoformat(), "component": "count"}
    assert api().get(C + "topologies/clicks-1/component-history/", later).json()["figures"]["cpu"] == [60]
    assert api().get(C + "measurements/", later).json()["history"]["figures"]["cpu"] == [15]
    said = words(signed_in().get(url("topology-load", "clicks-1")))
    assert "Requested today" in said
    assert "These are the last figures" in said
    assert not [key for key in gauges(api()) if key[0].startswith("component")]


@pytest.mark.parametrize(
    ("query", "status"),
    [
        ("tenant=nobody", 404),
        ("host=nowhere", 404),
        ("tenant=ana&host=n1.example", 400),
        ("from=1999-01-01", 400),
    ],
)
def test_a_bad_question_is_refused(api, half, query, status):
    assert api().get(f"{C}measurements/?{query}").status_code == status


def test_trouble_is_on_the_overview_the_page_and_the_api(api, signed_in, cluster):
    starts = [(timezone.now() - n * MINUTE).isoformat() for n in range(4)]
    store(cluster, [sample(cpu=390, started_at=at) for at in starts])
    assert "1 host overloaded" in (said := words(signed_in().get(url("overview"))))
    assert "1 worker restarting" in said
    assert "n1.example uses 3.9 of its 4 cores, with 1 requested" in words(signed_in().get(url("load")))
    assert "4 starts" not in words(signed_in().get(url("host-load", "n2.example")))
    assert api().get(C + "overloaded-hosts/").json()["results"][0]["measured"] == 390
    assert api().get(C + "restarting-workers/").json()["results"][0]["starts"] == 4
    assert gauges(api())["host_overloaded", "n1.example", "cpu"] == 1


@pytest.mark.parametrize(
    ("busy", "bottleneck", "saturated"),
    [((0.2, 0.5, 0.1), "b1", False), ((1, 0.9, 0.1), "b1", True), ((0, 0, 0), None, False)],
)
def test_the_bottleneck_is_the_last_of_a_saturated_run(sandbox, busy, bottleneck, saturated):
    snapshot, figures = chain(*busy)
    store(cluster := sandbox(snapshot), [sample(components=figures)])
    graph = read_graph(cluster, snapshot.topologies[0])
    assert (graph.bottleneck, graph.saturated) == (bottleneck, saturated)


def test_a_large_graph_with_loops_is_drawn_with_its_bottleneck(sandbox):
    snapshot, figures = chain(*[0.1] * 99, 0.5, b0=["s", "b0", "b2"], b3=["s", "b2"])
    store(cluster := sandbox(snapshot), [sample(components=figures)])
    drawing = graph_drawing(read_graph(cluster, snapshot.topologies[0]))
    layout = drawing.chart.figure["layout"]
    assert len({(box["x0"], box["y0"]) for box in layout["shapes"]}) == MOST_COMPONENTS
    assert [note["hovertext"] for note in layout["annotations"] if "Bottleneck" in note["text"]] == ["b99"]


def test_a_components_name_stays_text(signed_in, sandbox):
    components = [{"id": "<b>x</b>", "executors": 1}, {"id": "y", "executors": 1, "inputs": ["<b>x</b>"]}]
    cluster = sandbox(builders.snapshot(topologies=[builders.topology("clicks", components=components)]))
    store(cluster, [sample(components={"<b>x</b>": {"cpu": 1}})])
    page = signed_in().get(url("topology-load", "clicks")).content.decode()
    figure = json.loads(html.unescape(re.search(r'id="graph-figure"[^>]* data-figure="([^"]*)"', page)[1]))
    assert "<b>x</b>" not in page + json.dumps(figure)


def test_deleting_a_cluster_does_not_read_its_days(half):
    with CaptureQueriesContext(connection) as queries:
        delete_cluster(cluster=half, actor="test")
    assert not Day.objects.exists()
    assert not [query for query in queries if '"measurements_day"."details"' in query["sql"]]


def test_the_demo_has_a_believable_week(sandbox):
    cluster, now = sandbox(demo_snapshot()), timezone.now()
    demo.add_measured_week(cluster, now)
    demo.report(cluster)
    snapshot = read_snapshot(cluster)
    usages = dict(read_usages(cluster, snapshot.topologies))
    assert usages.keys() == {worker.topology for worker in snapshot.workers}
    assert all(usage.covered.sum() >= 7 * 86_400 for usage in usages.values())
    loads = workers.worker_loads(cluster)
    assert 0.1 < sum(load.cpu for load in loads) / sum(load.requested_cpu for load in loads) < 0.6
    assert len(workers.restarting_workers(cluster)) == len(workers.overloaded_hosts(cluster)) == 1
