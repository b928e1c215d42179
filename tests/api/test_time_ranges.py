"""`from`, `to` and `tz` mean the same on rounds, timelines and the audit, as routes and as pages."""

import re
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest

from apps.clusters.models import AuditEntry
from apps.engine.difference import Difference
from apps.scheduling.models import Event, Round
from apps.scheduling.selectors import history
from apps.scheduling.services.records import record_round
from tests.support.api import document
from tests.support.builders import snapshot
from tests.support.pages import url, words

C = "/api/v1/clusters/east/"
LOGS = pytest.mark.parametrize(
    ("route", "page"),
    [("rounds/", ["rounds"]), ("audit/", ["audit"]), ("topologies/gone/timeline/", ["topology", "gone"])],
)


def at(hour):
    return datetime(2020, 3, 1, tzinfo=UTC) + timedelta(hours=hour)


def happen(cluster, hours):
    """At each hour, a round evicts the topology `gone` and somebody submits another."""
    for hour in hours:
        record = Round.objects.create(cluster=cluster, at=at(hour), revision=1, trigger=f"#{hour}", seconds=1)
        Event.objects.create(round=record, kind="evicted", topology="gone", topology_name="gone", tenant="bo")
        AuditEntry.objects.create(cluster=cluster, at=at(hour), actor="cy", action="submit", target="other")


def clock_times(response):
    return re.findall(r"\d{4}-\d\d-\d\d (\d\d:\d\d):\d\d (\w+)", words(response))


@LOGS
@pytest.mark.parametrize(
    ("query", "hours"),
    [
        ("from=2020-03-01T03:00&to=2020-03-01T05:00", [4, 3]),
        ("from=2020-03-01 04:00&to=2020-03-01 05:00&tz=Europe/Berlin", [3]),
        ("from=2020-03-01T05:00+02:00&to=2020-03-01T04:00Z&tz=Asia/Tokyo", [3]),
        ("to=2020-03-01T03:00", [2]),
        ("from=2020-03-01&to=2020-03-02", [5, 4, 3, 2]),
        ("from=2019-01-01&to=2019-01-02", []),
    ],
)
def test_a_range_holds_its_start_and_not_its_end(cluster, api, signed_in, route, page, query, hours):
    happen(cluster, [2, 3, 4, 5])
    rows = api("viewer").get(f"{C}{route}?{query}").json()["results"]
    assert [datetime.fromisoformat(row["at"]) for row in rows] == [at(hour) for hour in hours]
    response = signed_in("viewer").get(f"{url(*page)}?{query}")
    assert response.status_code == 200
    shown = re.findall(r'<time class="nowrap" datetime="(.*?)"', response.text)
    assert shown == [at(hour).isoformat() for hour in hours]


@LOGS
@pytest.mark.parametrize(
    ("query", "field", "cause"),
    [
        ("from=03:00", "from", "is not a date or time"),
        ("to=2020-02-30", "to", "is not a date or time"),
        ("from=2020-03-02&to=2020-03-01", "to", "must not be before"),
        ("tz=Berlin", "tz", "is not a time zone"),
    ],
)
def test_a_bad_range_is_refused_and_lists_nothing(cluster, api, signed_in, route, page, query, field, cause):
    happen(cluster, [3])
    refusal = api("viewer").get(f"{C}{route}?{query}")
    assert (refusal.status_code, refusal.json()["field"]) == (400, field)
    assert cause in refusal.json()["detail"]
    response = signed_in("viewer").get(f"{url(*page)}?{query}")
    assert cause in words(response)
    assert at(3).isoformat() not in response.text


@LOGS
def test_later_pages_keep_the_range_and_the_zone(cluster, api, signed_in, route, page):
    happen(cluster, range(60))
    query = {"from": "2020-03-01T04:00", "to": "2020-03-03T09:00", "tz": "Europe/Berlin"}
    client = api("viewer")
    first = client.get(C + route, query | {"page_size": 50}).json()
    assert len(client.get(first["next"]).json()["results"]) == 3
    reader = signed_in("viewer")
    last = re.findall(r'href="(\?[^"]*page=\d+)"', reader.get(url(*page), query).text)[-1]
    assert clock_times(reader.get(url(*page) + unescape(last)))[-1] == ("04:00", "CET")


def test_a_timeline_reaches_past_its_depth(cluster, api, monkeypatch):
    monkeypatch.setattr(history, "TIMELINE_DEPTH", 2)
    happen(cluster, range(6))
    for hour in range(6):
        AuditEntry.objects.create(cluster=cluster, at=at(hour), actor="cy", action="kill", target="gone")
    rows = api().get(C + "topologies/gone/timeline/", {"to": "2020-03-01T01:00"}).json()["results"]
    assert sorted(row["kind"] for row in rows) == ["evicted", "killed"]


def test_a_run_of_empty_rounds_is_found_from_its_first_to_its_last(cluster, api):
    nothing = {"snapshot": snapshot(), "difference": Difference(), "plan": None, "trigger": "poll"}
    for hour in (2, 3, 4):
        record_round(cluster=cluster, now=at(hour), **nothing)

    def found(hour):
        rows = api().get(C + "rounds/", {"from": at(hour), "to": at(hour + 1)}).json()["results"]
        return [(datetime.fromisoformat(row["first_at"]), row["repeats"]) for row in rows]

    assert [found(hour) for hour in range(1, 6)] == [[], *[[(at(2), 3)]] * 3, []]


@pytest.mark.parametrize("route", ["rounds/", "audit/", "topologies/{topology}/timeline/"])
def test_the_schema_has_the_range(route):
    parameters = document()["paths"]["/api/v1/clusters/{cluster}/" + route]["get"]["parameters"]
    assert {"from", "to", "tz"} <= {parameter["name"] for parameter in parameters}
