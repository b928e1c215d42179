import re
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.clusters.services.loans import set_loans
from apps.dashboard.charts import hostmap
from tests.support.builders import node, snapshot, topology, worker
from tests.support.pages import settle, url, words

CLOSE = {"kind": "blacklist", "reason": "Bad disk"}


@pytest.fixture
def racks(sandbox):
    return sandbox(snapshot(nodes=[node("n1"), node("n2"), node("n3", rack="r2"), node("n4", rack="r2")]))


def closed(cluster):
    return sorted(cluster.closed_hosts.values_list("host", flat=True))


@pytest.mark.parametrize(
    "typed",
    ["n1.example\r\nn2.example", "n1.example, N2.Example;", "\n n2.example\tn1.example n1.example\n\n"],
)
def test_hosts_may_be_pasted_in_any_usual_way(racks, signed_in, typed):
    signed_in("operator").post(url("closed-hosts"), CLOSE | {"hosts": typed})
    assert closed(racks) == ["n1.example", "n2.example"]


def test_an_entry_has_a_reason_an_author_and_an_expiry(racks, signed_in):
    page = signed_in("operator").post(url("closed-hosts"), CLOSE | {"rack": "r2", "hours": 8}, follow=True)
    assert closed(racks) == ["n3.example", "n4.example"]
    assert "Bad disk By operator" in words(page)
    assert timedelta(hours=7) < racks.closed_hosts.first().expires - timezone.now() <= timedelta(hours=8)


def test_turning_a_blacklist_entry_into_a_drain_keeps_its_expiry(racks, signed_in):
    client, address = signed_in("operator"), url("host", "n1.example")
    client.post(address, CLOSE | {"hours": 8})
    expires = racks.closed_hosts.get().expires
    client.post(
        address, CLOSE | {"kind": "drain", "hours": client.get(address).context["form"]["hours"].value()}
    )
    assert racks.closed_hosts.get(kind="drain").expires == expires


def test_a_misspelt_host_closes_nothing_unless_it_is_meant(racks, signed_in):
    client, form = signed_in("operator"), CLOSE | {"hosts": "n1.example n9.example"}
    assert "Not in the cluster: n9.example." in words(client.post(url("closed-hosts"), form))
    assert closed(racks) == []
    client.post(url("closed-hosts"), form | {"absent": "on"})
    assert "not in the cluster now" in words(client.get(url("host", "n9.example")))


def test_hosts_open_one_at_a_time_or_a_list_at_once(racks, signed_in):
    client = signed_in("operator")
    client.post(url("closed-hosts"), CLOSE | {"rack": "r1"})
    client.post(url("closed-hosts"), CLOSE | {"rack": "r2", "kind": "drain"})
    client.post(url("open-hosts"), {"host": "n1.example"})
    client.post(url("open-hosts"), {"all": "drain"})
    assert closed(racks) == ["n2.example"]
    assert signed_in("viewer").post(url("open-hosts"), {"host": "n2.example"}).status_code == 403


def test_a_drain_shows_its_progress_and_what_cannot_move(sandbox, signed_in):
    cluster = sandbox(
        snapshot(
            nodes=[node("n1"), node("n2", cpu=100)],
            topologies=[topology("small", executors=1), topology("large", executors=1, cpu=300)],
            workers=[worker("small", "n1", s=1), worker("large", "n1", 6701, s=1)],
        )
    )
    client = signed_in("operator")
    client.post(url("host", "n1.example"), {"kind": "drain", "reason": "Kernel"})
    settle(cluster)
    for address in (url("closed-hosts"), url("host", "n1.example")):
        text = words(client.get(address))
        assert "1 of 2 workers left" in text
        assert "Cannot move large on n1.example, port 6701" in text


def test_freeing_a_slot_stops_that_worker_alone(cluster, signed_in):
    signed_in("operator").post(url("free-slot"), {"supervisor": "n2", "port": 6700})
    assert [w.topology.key for w in cluster.workers.all()] == ["first"]


def test_added_supervisors_never_replace_one_that_exists(racks, signed_in):
    form = {"stem": "x", "count": 2, "rack": "r3", "cpu": "8 cores", "memory": "16 GiB", "slots": 3}
    for _ in range(2):
        signed_in("operator").post(url("add-supervisors"), form)
    added = racks.supervisors.filter(rack="r3", cpu=800, memory=16384, total_slots=3)
    assert sorted(s.key for s in added) == ["x-1", "x-2", "x-3", "x-4"]


def test_the_map_has_a_cell_for_each_host_coloured_by_the_chosen_load(sandbox):
    nodes = [node("n1"), node("n1b", host="n1.example"), node("n2")]
    cluster = sandbox(
        snapshot(
            nodes=nodes, topologies=[topology("a")], workers=[worker("a", "n1")], blacklist=["n2.example"]
        )
    )
    [by_cpu] = hostmap.host_map(cluster, cluster.supervisors.all(), "cpu").tiles
    [by_memory] = hostmap.host_map(cluster, cluster.supervisors.all(), "memory").tiles
    assert by_cpu.cells.count("<a ") == 2
    assert 'class="load-2"' in by_cpu.cells
    assert 'class="load-1"' in by_memory.cells
    assert 'class="load-0 shut"' in by_cpu.cells


def map_cells(client, **query):
    """The classes of each host's cell."""
    cells = re.findall(r'class="(load-[^"]+)" title="([^.]+)', client.get(url("hosts"), query).text)
    return {host: classes for classes, host in cells}


def test_the_map_follows_each_edit(sandbox, signed_in):
    cluster = sandbox(snapshot(topologies=[topology("a")], workers=[worker("a", "n1")]))
    client = signed_in()
    assert map_cells(client) == {"n1": "load-5", "n2": "load-0"}
    assert map_cells(client, by="memory") == {"n1": "load-1", "n2": "load-0"}
    set_loans(cluster=cluster, loans={"n1.example": (400, 0)})
    assert map_cells(client) == {"n1": "load-2", "n2": "load-0"}
    client.post(url("host", "n1.example"), CLOSE | {"kind": "drain"})
    assert map_cells(client) == {"n1": "load-2 shut", "n2": "load-0"}
    settle(cluster)
    assert map_cells(client) == {"n1": "load-0 shut", "n2": "load-5"}


def test_the_map_has_the_hosts_that_the_filters_leave(sandbox, signed_in):
    nodes = [node("n1"), node("n2"), node("n3", rack="r2"), node("n4", rack=" r2 ")]
    sandbox(snapshot(nodes=nodes, blacklist=["n2.example"]))
    client = signed_in()
    for query, hosts in [
        ({}, {"n1", "n2", "n3", "n4"}),
        ({"rack": "r2"}, {"n3"}),
        ({"rack": " r2 "}, {"n4"}),
        ({"rack": "r1", "status": "open"}, {"n1"}),
        ({"search": "N2"}, {"n2"}),
        ({"search": "none"}, set()),
    ]:
        assert map_cells(client, **query).keys() == hosts, query


def test_the_map_of_a_very_large_cluster_has_a_cell_for_each_rack(racks, monkeypatch):
    monkeypatch.setattr(hostmap, "MOST_CELLS", 3)
    [tile] = hostmap.host_map(racks, racks.supervisors.all(), "").tiles
    assert tile.cells.count('href="?rack=') == 2
