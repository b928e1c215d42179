import csv
import html
import json
import re
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.clusters.models import Mode
from apps.clusters.services.lifecycle import create_cluster
from apps.reports.services.alerts import watch
from apps.reports.services.prices import set_price
from tests.support.builders import contended, snapshot, tenant, topology
from tests.support.history import START, Story
from tests.support.pages import words

R = "/clusters/east/reports/"
REPORTS = [R, R + "chargeback/", R + "delivery/"]
PAGES = [*REPORTS, R + "prices/", R + "alerts/"]


def since_yesterday(snapshot):
    return Story.sandbox(snapshot, timezone.now() - timedelta(days=1))


def figure(response, id):
    return json.loads(
        html.unescape(re.search(f'id="{id}" class="chart" data-figure="(.*?)"', response.text)[1])
    )


@pytest.mark.parametrize("url", PAGES)
def test_every_role_may_read_and_a_stranger_may_not(db, client, signed_in, url):
    since_yesterday(contended())
    assert client.get(url).status_code == 302
    for role in ("viewer", "operator", "admin"):
        assert signed_in(role).get(url, {"tenant": "ana"} if role == "admin" else {}).status_code == 200


@pytest.mark.parametrize("url", REPORTS)
def test_a_cluster_that_was_never_seen_says_so(db, signed_in, url):
    create_cluster(name="east", mode=Mode.OBSERVED, actor="t")
    assert "The history begins when the cluster is first seen" in signed_in().get(url).text


@pytest.mark.parametrize("url", REPORTS)
def test_a_bad_filter_is_shown_beside_its_field(cluster, signed_in, url):
    assert "Is not a time zone" in signed_in().get(url, {"tz": "Moon"}).text


@pytest.mark.parametrize("url", [*REPORTS, "/clusters/east/"])
def test_a_name_stays_text(db, signed_in, url):
    name = "<b>x</b>"
    since_yesterday(
        snapshot(
            tenants=[tenant(name, 100, 100)], topologies=[topology(name, name), topology("<b>", cpu=999)]
        )
    )
    watch()
    page = signed_in().get(url).text
    assert "<b>" not in page
    assert "<b>" not in html.unescape("".join(re.findall('data-figure="(.*?)"', page)))


@pytest.mark.parametrize("url", REPORTS)
def test_queries_do_not_grow_with_the_tenants(db, signed_in, url):
    client, counts = signed_in(), []
    for name, size in (("east", 10), ("west", 40)):
        since_yesterday(
            snapshot(
                name=name,
                nodes=size,
                tenants=[tenant(f"t{n}", 1, 1) for n in range(size)],
                topologies=[topology(f"j{n}", f"t{n}") for n in range(size)],
            )
        )
        with CaptureQueriesContext(connection) as queries:
            client.get(url.replace("east", name))
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_tenants_page_charts_its_use_against_its_guarantee(db, signed_in):
    since_yesterday(contended())
    lines = {
        t["name"]: set(t["y"])
        for t in figure(signed_in().get("/clusters/east/tenants/ana/"), "history-cpu")["data"]
    }
    assert lines == {"Guaranteed": {6}, "Borrowed": {2}, "Guarantee": {6}, "Requested": {8}}


def test_only_a_tenant_with_a_guarantee_is_said_to_have_had_it(db, signed_in):
    since_yesterday(snapshot(tenants=[tenant("ana", 100, 1024)], topologies=[topology("t", owner="cy")]))
    client = signed_in()
    assert "Its guarantee was delivered 100%" in words(client.get("/clusters/east/tenants/ana/"))
    assert "It had no guarantee, and had" in words(client.get("/clusters/east/tenants/cy/"))


def test_unknown_time_is_shaded_and_announced(db, signed_in):
    Story.observed(timezone.now() - timedelta(hours=2)).poll(contended()).wait(minutes=2).poll(contended())
    response = signed_in().get(R)
    assert "could not be seen" in response.text
    assert "The history begins on" in response.text
    assert [shape["name"] for shape in figure(response, "history-cpu")["layout"]["shapes"]] == ["Unknown"]


def test_the_overview_shows_alerts(db, signed_in):
    since_yesterday(contended())
    watch()
    assert re.search(
        r"Pending for too long:\s*<a [^>]*>owed</a>", signed_in("viewer").get("/clusters/east/").text
    )


def link(response, name):
    return html.unescape(re.search(f'href="([^"]*)">{name}</a>', response.text)[1])


def downloaded(client, page):
    content = b"".join(client.get(link(page, "Download CSV")).streaming_content)
    return list(csv.DictReader(content.decode().splitlines()))


@pytest.mark.parametrize("to", ["", "2999-01-01"])
def test_a_download_ends_where_its_page_does(db, signed_in, time_machine, to):
    time_machine.move_to(START + timedelta(hours=2), tick=False)
    Story.sandbox(snapshot(topologies=[topology("job")]))
    client = signed_in()
    page = client.get(R + "chargeback/", {"from": "2025-03-01", "to": to})
    time_machine.shift(timedelta(hours=1))
    assert [(row["end"], row["core_hours"]) for row in downloaded(client, page)] == [
        ("2025-03-03T02:00:00Z", "8")
    ]


@pytest.mark.parametrize("group_by", ["topology", "class"])
def test_the_page_and_its_download_have_a_line_for_the_guarantee(db, signed_in, time_machine, group_by):
    time_machine.move_to(START + timedelta(hours=10), tick=False)
    story = Story.sandbox(snapshot(tenants=[tenant("ana", 400, 4096)], topologies=[topology("job")]))
    rates = {"core_hour": Decimal(1), "guarantee_core_hour": Decimal("0.1")}
    set_price(cluster=story.cluster, currency="EUR", rates=rates, actor="t", now=START)
    client = signed_in()
    page = client.get(R + "chargeback/", {"group_by": group_by})
    assert "44.00 EUR" in words(page)
    assert "Holding a guarantee 0 0 40 40 4.00 4.00 EUR" in words(page)
    assert sorted(Decimal(row["cost"]) for row in downloaded(client, page)) == [4, 40]


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("7 days", "?from=2025-03-06"),
        ("90 days", "?from=2024-12-13"),
        ("Last week", "?from=2025-03-03&to=2025-03-10"),
    ],
)
def test_a_named_range_spans_the_dates_that_it_says(db, signed_in, time_machine, name, address):
    time_machine.move_to(START + timedelta(days=9, hours=12), tick=False)  # a Wednesday
    Story.sandbox(contended())
    assert link(signed_in().get(R), name) == address


def test_the_overviews_last_7_days_are_seven_dates(db, signed_in, time_machine):
    time_machine.move_to(START + timedelta(days=9, hours=12), tick=False)
    Story.sandbox(contended())
    page = signed_in().get("/clusters/east/")
    assert figure(page, "history-cpu")["data"][0]["x"][0].startswith("2025-03-06")
    assert link(page, "Chargeback") == R + "chargeback/?from=2025-03-06"


def test_a_range_with_no_rows_says_when_the_history_begins(db, signed_in):
    Story.sandbox(contended())
    page = signed_in().get(R, {"from": "2024-01-01", "to": "2024-02-01", "tz": "Asia/Tokyo"})
    assert "The history begins on 2025-03-03 09:00 Asia/Tokyo," in words(page)
