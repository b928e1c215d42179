"""What must hold on every page of a cluster."""

import html
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.clusters.models import Mode
from apps.clusters.services.edits import edit
from apps.clusters.services.facts import mark_stale, replace_facts
from apps.clusters.services.lifecycle import create_cluster
from apps.engine.changes import CloseHost
from tests.support.builders import contended, node, snapshot, tenant, topology
from tests.support.pages import settle, url, words

LISTS = (
    "overview",
    "tenants",
    "reservations",
    "requests",
    "queues",
    "hosts",
    "closed-hosts",
    "maintenances",
    "fragmentation",
    "rounds",
    "audit",
    "settings",
)


def pages(tenant, topology, host, cluster="east"):
    named = {"tenant": tenant, "topology": topology, "host": host}
    return [url(page, cluster=cluster) for page in LISTS] + [
        url(page, name, cluster=cluster) for page, name in named.items()
    ]


def test_an_empty_cluster_says_what_to_do_next(sandbox, signed_in):
    sandbox(snapshot(nodes=0))
    client = signed_in()
    texts = {page: words(client.get(url(page))) for page in LISTS}
    assert "Add some, then submit a topology" in texts["overview"]
    assert "A tenant appears when" in texts["tenants"]


@pytest.mark.parametrize("name", ["a/b c.d", "..", "<img src=x>&\"'", "50%?#x", "x/edit", "é 日本"])
def test_any_name_stays_text_and_every_link_to_it_works(sandbox, signed_in, name):
    cluster = sandbox(snapshot(nodes=[node(name, host=name, rack=name)], topologies=[topology(name, name)]))
    edit(cluster=cluster, changes=[CloseHost(name, "drain", name)], actor=name, note=name)
    settle(cluster)
    client, links = signed_in(), set()
    for address in pages(name, name, name):
        page = client.get(address)
        assert "<img src=x" not in page.content.decode(), address
        links.update(
            re.findall(r'href="(/clusters/east/(?:tenants|topologies|hosts)/[^"]+)"', page.content.decode())
        )
    assert len(links) >= 3
    for link in links:
        assert name in words(client.get(html.unescape(link))), link


def test_query_counts_do_not_grow_with_the_cluster(sandbox, signed_in):
    def counts(name, size):
        owners = [f"t{n}" for n in range(size)]
        cluster = sandbox(
            snapshot(
                name=name,
                nodes=[node(f"n{n}", rack=f"r{n % 7}") for n in range(size)],
                tenants=[tenant(owner, 400, 4096) for owner in owners],
                topologies=[topology(f"{owner}-{n}", owner) for owner in owners for n in range(2)],
            )
        )
        edit(
            cluster=cluster,
            changes=[CloseHost(f"n{n}.example", "drain") for n in range(size // 2)],
            actor="x",
        )
        settle(cluster)
        for address in pages("t0", "t0-0", "n0.example", name):
            with CaptureQueriesContext(connection) as queries:
                assert client.get(address).status_code == 200
            yield len(queries)

    client = signed_in()
    assert list(counts("small", 4)) == list(counts("large", 60))


@pytest.mark.parametrize("value", ["nonsense", "-1", "9" * 30, "\x00", "-", "a,b"])
def test_a_mangled_address_is_never_a_server_error(cluster, signed_in, value):
    fields = (
        "page sort running-sort running-page pending-page workers-sort status kind rack by cpu owner actor"
    )
    client = signed_in()
    for address in pages("ana", "first", "n1.example"):
        assert client.get(address, dict.fromkeys(fields.split(), value)).status_code in (200, 400), address


def test_a_refresh_costs_no_view_until_something_changes(
    cluster, signed_in, time_machine, django_assert_max_num_queries
):
    time_machine.move_to(cluster.changed_at, tick=False)
    client = signed_in()
    headers = {"X-Stamp": re.search(r'data-stamp="(.+?)"', client.get(url("hosts")).content.decode())[1]}
    with django_assert_max_num_queries(3):
        assert client.get(url("hosts"), headers=headers).status_code == 204
    edit(cluster=cluster, changes=[CloseHost("n1.example", "blacklist")], actor="x")
    assert client.get(url("hosts"), headers=headers).status_code == 200


@pytest.mark.parametrize("mode", [Mode.OBSERVED, Mode.SHADOW, Mode.MANAGED])
def test_a_real_cluster_shows_its_mode_and_staleness_and_offers_only_what_it_can_take(db, signed_in, mode):
    cluster = create_cluster(name="east", mode=mode, actor="test")
    replace_facts(cluster=cluster, facts=contended())
    mark_stale(cluster=cluster, cause="The UI is down.")
    client = signed_in()
    texts = {address: words(client.get(address)) for address in pages("ana", "first", "n1.example")}
    for text in texts.values():
        assert mode.label in text
        assert "The UI is down." in text
        assert "Submit a topology" not in text
    for action in ("Free slot", "Close host"):
        assert (action in texts[url("host", "n1.example")]) == (mode == Mode.MANAGED)
    assert "make this change in Storm" in words(client.post(url("kill", "first"), follow=True))
    assert cluster.topologies.count() == 3
