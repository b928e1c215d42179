import html
import json
import re
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.clusters.models import Mode
from apps.clusters.services.lifecycle import create_cluster
from apps.reports.services.alerts import watch
from tests.support.builders import contended, snapshot, tenant, topology
from tests.support.history import Story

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
    assert "Nothing in this range" in signed_in().get(url).text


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


def test_unknown_time_is_shaded_and_announced(db, signed_in):
    Story.observed(timezone.now() - timedelta(hours=2)).poll(contended()).wait(minutes=2).poll(contended())
    response = signed_in().get(R)
    assert "could not be seen" in response.text
    assert [shape["name"] for shape in figure(response, "history-cpu")["layout"]["shapes"]] == ["Unknown"]


def test_the_overview_shows_alerts(db, signed_in):
    since_yesterday(contended())
    watch()
    assert re.search(
        r"Pending for too long:\s*<a [^>]*>owed</a>", signed_in("viewer").get("/clusters/east/").text
    )


def test_only_an_admin_sets_and_withdraws_a_price(cluster, signed_in):
    form = {"currency": "chf", "core_hour": "0.5", "starts": "2999-01-01", "tz": "Europe/Zurich"}
    assert signed_in("operator").post(R + "prices/", form).status_code == 403
    assert signed_in().post(R + "prices/", form).status_code == 302
    price = cluster.prices.get()
    assert (price.currency, price.gib_hour, f"{price.effective_from:%F %H}") == ("CHF", 0, "2998-12-31 23")
    assert signed_in("operator").post(R + f"prices/{price.pk}/withdraw/").status_code == 403
    signed_in().post(R + f"prices/{price.pk}/withdraw/")
    assert not cluster.prices.exists()


def test_a_backdated_price_keeps_the_form(cluster, signed_in):
    page = (
        signed_in().post(R + "prices/", {"currency": "EUR", "core_hour": "0.77", "starts": "2020-01-01"}).text
    )
    assert "must not be in the past" in page
    assert 'value="0.77"' in page
