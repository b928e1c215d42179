import re
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.clusters.services.edits import edit
from apps.clusters.services.facts import mark_stale
from apps.dashboard.attention import concerns
from apps.dashboard.charts.usage import tenants_chart
from apps.engine.changes import Kill
from apps.reports.services.alerts import watch
from apps.scheduling.services.ticks import tick
from tests.support.builders import node, snapshot, tenant, topology, worker
from tests.support.pages import url, words


def test_a_degraded_topology_comes_before_one_that_never_started(sandbox):
    cluster = sandbox(
        snapshot(
            nodes=1,
            settings={"hold": True},
            topologies=[topology("new", priority=0), topology("hurt", executors=8)],
            workers=[worker("hurt", "n1")],
        )
    )
    first, second = concerns(cluster)
    assert (first.label, second.label) == ("Degraded", "Pending")
    assert "is missing 4 of 8 executors" in first.headline


def test_an_unkept_and_an_oversold_guarantee_need_attention(sandbox):
    cluster = sandbox(
        snapshot(nodes=1, tenants=[tenant("ana", 800, 4096)], topologies=[topology("a"), topology("b")])
    )
    assert [concern.label for concern in concerns(cluster)] == ["Owed", "Pending", "Oversold"]


def test_all_is_not_well_while_a_host_is_drained_or_the_figures_are_stale(sandbox, signed_in):
    cluster, client = sandbox(snapshot(topologies=[topology("a")])), signed_in()
    tick(timezone.now())
    assert "All is well" in words(client.get(url("overview")))
    mark_stale(cluster=cluster, cause="Down")
    assert "All is well" not in words(client.get(url("overview")))
    drained = sandbox(snapshot(name="west", draining=["n1.example"]))
    assert [concern.label for concern in concerns(drained)] == ["Draining"]


def test_the_overview_shows_all_six_classes(cluster, signed_in):
    text = words(signed_in("viewer").get(url("overview")))
    assert "Guaranteed 6 1 Borrowed 2 0 Isolated 0 0 Revocable 0 0 Closed 0 0 Free 0 7 Capacity 8 8" in text


def test_a_tenants_page_names_the_next_to_start_and_the_first_to_go(cluster, signed_in):
    client = signed_in("viewer")
    assert "Next to start – First to be evicted second" in words(client.get(url("tenant", "ana")))
    assert "Next to start owed First to be evicted –" in words(client.get(url("tenant", "bo")))


def test_use_without_a_guarantee_is_borrowing_and_sorts_above_every_ratio(sandbox, signed_in):
    sandbox(
        snapshot(
            tenants=[tenant("ana", 1, 1), tenant("idle")], topologies=[topology("a"), topology("b", "bo")]
        )
    )
    text = words(signed_in().get(url("tenants"), {"sort": "-cpu_utilization"}))
    assert re.search(r"bo 0 4 4 borrowing 4 cores .* ana 0.01 4 4 40,000% .* idle 0 0 0 –", text)


def test_an_alert_links_to_its_subject_until_it_ends(cluster, signed_in, time_machine):
    link = f'href="{url("topology", "owed")}"'
    time_machine.move_to(timezone.now() + timedelta(hours=1))
    watch()
    assert link in signed_in().get(url("alerts")).text
    edit(cluster=cluster, changes=[Kill("owed")], actor="eve")
    watch()
    ended = signed_in().get(url("alerts"))
    assert "Ended Topology pending" in words(ended)
    assert link not in ended.text


def test_a_charts_table_has_the_figures_that_it_draws(cluster):
    chart = tenants_chart(cluster, "cpu")
    assert chart.rows == [("ana", [6, 2, 6]), ("bo", [0, 0, 0])]
    assert [trace["x"] for trace in chart.figure["data"]] == [[6, 0], [2, 0], [6, 0]]


def test_multitenant_pages_show_pools_node_limits_and_squeezed_topologies(sandbox, signed_in):
    sandbox(
        snapshot(
            scheduler="multitenant",
            nodes=[node("n1", ports=[1, 2, 3]), node("n2", ports=[1, 2, 3])],
            tenants=[tenant("ana", isolated_nodes=1)],
            topologies=[topology("own", workers=2), topology("tight", "bo", executors=5, workers=5)],
        )
    )
    client = signed_in("viewer")
    assert "Isolated 1 2 of 3 Default 1 3 of 3 Free 0 0 of 0" in words(client.get(url("overview")))
    assert "ana 1 of 1" in words(client.get(url("tenants")))
    assert "3 of 5 workers" in words(client.get(url("queues")))
    assert "Isolated: ana" in words(client.get(url("hosts"), {"pool": "isolated"}))


def test_one_supervisors_overload_is_shown_apart_from_the_room_on_another(sandbox, signed_in):
    sandbox(snapshot(scheduler="multitenant", topologies=[topology("a", executors=1, cpu=700, on_heap=512)]))
    assert "Free 4 7.5 Capacity 8 8 Overload 3 0" in words(signed_in().get(url("overview")))


@pytest.mark.parametrize("scheduler", ["resource-aware", "multitenant"])
def test_isolated_supervisors_are_explained_where_they_have_no_effect(sandbox, signed_in, scheduler):
    tenants, own = [tenant("ana", isolated_nodes=2), tenant("bo")], [topology("job", isolated_nodes=1)]
    sandbox(snapshot(scheduler=scheduler, tenants=tenants, topologies=own))
    client, unused = signed_in(), scheduler == "resource-aware"
    for page in (url("tenants"), url("tenant", "ana"), url("guarantees")):
        assert ("The isolated supervisors of ana have no effect" in words(client.get(page))) == unused
    assert ("It asks for 1, which has no effect" in words(client.get(url("topology", "job")))) == unused
    assert "no effect" not in words(client.get(url("tenant", "bo")))
