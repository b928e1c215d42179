import csv
import io
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.clusters.times import parse_moment, parse_zone
from apps.engine.validation import InputError
from apps.reports.spreadsheet import as_text
from tests.support.builders import contended, snapshot, topology
from tests.support.history import Story, guarantee, kill, submit

C = "/api/v1/clusters/east/"
REPORTS = ["utilization", "chargeback", "delivery"]
DAY = {"from": "2025-03-03", "to": "2025-03-04"}


@pytest.fixture
def story(db):
    return (
        Story.sandbox(contended())
        .wait(minutes=150)
        .do(guarantee("bo", 400, 4096))
        .wait(hours=3)
        .do(kill("first"))
    )


def table(response):
    return list(csv.DictReader(io.StringIO(b"".join(response.streaming_content).decode())))


def test_a_report_states_its_range_in_the_chosen_zone(story, api):
    body = api("viewer").get(C + "reports/utilization/", DAY | {"tz": "asia/tokyo", "tenant": "bo"}).json()
    assert (body["from"], body["tz"], body["resolution_seconds"]) == (
        "2025-03-03T00:00:00+09:00",
        "Asia/Tokyo",
        None,
    )
    (row,) = body["results"]
    assert (row["known_seconds"], row["unknown_seconds"], row["cpu_utilization"]) == (15 * 3600, 0, 1)


@pytest.mark.parametrize(
    ("report", "group_by"), [*((name, "tenant") for name in REPORTS), ("chargeback", "topology,class")]
)
@pytest.mark.parametrize("size", [1, 7])
def test_the_pages_together_are_the_csv(story, api, report, group_by, size):
    client, url = api("viewer"), C + f"reports/{report}/"
    asked = {"from": "2025-03-03", "to": "2025-03-03T08:00", "interval": "hour", "group_by": group_by}
    asked["guarantee_rows"] = "true"
    body = client.get(url, asked | {"page_size": size}).json()
    rows = body["results"]
    while body["next"]:
        body = client.get(body["next"]).json()
        rows += body["results"]
    lines = table(client.get(url, asked | {"format": "csv", "page_size": size}))
    assert len(lines) == len(rows) >= 16
    for line, row in zip(lines, rows, strict=True):
        assert list(line) == list(row)
        for name, value in row.items():
            assert (
                float(line[name]) == value if isinstance(value, int | float) else line[name] == (value or "")
            )


def test_a_range_that_ends_now_stays_put_between_pages(db, api):
    Story.sandbox(contended(), timezone.now() - timedelta(hours=1))
    first = api().get(C + "reports/chargeback/", {"page_size": 1}).json()
    second = api().get(first["next"]).json()
    assert (second["to"], second["results"][0]["tenant"], second["next"]) == (first["to"], "bo", None)


@pytest.mark.parametrize(
    "moment",
    [
        "2025-03-03T03:00:00+02:00",
        "2025-03-03T03:00:00 02:00",
        "2025-03-03t01:00z",
        " 2025-03-03 01:00 ",
        "2025-03-03T01:00:00.000000000Z",
        "2025-03-03 01:00:00 UTC",
        "2025-03-03 03:00:00.0 +0200",
        "2025-03-03 03:00:00  0200",
        "2025-03-03 03:00:00 02",
        "20250303T030000 0200",
        "2025-03-03-01:00",
    ],
)
def test_a_time_may_be_spelt_in_several_ways(story, api, moment):
    assert api().get(C + "reports/delivery/", {"from": moment}).json()["from"] == "2025-03-03T01:00:00Z"


@pytest.mark.parametrize(
    ("asked", "start"),
    [
        ({"from": "2025-03-03+02:00"}, "2025-03-02T22:00:00Z"),
        ({"from": "2025-03-03Z", "tz": "Asia/Tokyo"}, "2025-03-03T09:00:00+09:00"),
        ({"from": "2025-03-03", "tz": "Etc/GMT 5"}, "2025-03-03T00:00:00-05:00"),
        ({"from": "2025-03-03", "tz": "Z"}, "2025-03-03T00:00:00Z"),
        ({"from": "1970-01-01", "tz": "Europe/Berlin"}, "1970-01-01T01:00:00+01:00"),
        ({"from": "1970-01-01T00:00:00Z", "tz": "America/Chicago"}, "1969-12-31T18:00:00-06:00"),
    ],
)
def test_a_range_starts_where_it_was_meant_to_on_every_page(story, api, asked, start):
    first = api().get(C + "reports/chargeback/", asked | {"page_size": 1}).json()
    second = api().get(first["next"]).json()
    assert [(page["from"], page["results"][0]["tenant"]) for page in (first, second)] == [
        (start, "ana"),
        (start, "bo"),
    ]


def test_a_repeated_group_by_is_a_list_on_every_page(story, api):
    client, url = api(), C + "reports/chargeback/"
    first = client.get(url, DAY | {"group_by": ["topology", "class"], "page_size": 1}).json()
    rows = first["results"] + client.get(first["next"]).json()["results"]
    assert rows == client.get(url, DAY | {"group_by": "topology,class"}).json()["results"][:2]


def test_a_year_out_of_range_is_called_that():
    with pytest.raises(InputError, match="to: must be in the years 1970 to 8999"):
        parse_moment("9999-12-31", parse_zone("UTC"), "to")


def test_a_class_that_appears_between_pages_repeats_no_row(db, api):
    story = Story.sandbox(snapshot(topologies=[topology("job")]), timezone.now() - timedelta(hours=1))
    story.do(submit(topology("spare", executors=1, best_effort=True)))
    asked = {"from": "2025-01-01", "to": "2999-01-01", "group_by": "tenant,class", "page_size": 1}
    first = api().get(C + "reports/chargeback/", asked).json()
    story.wait(minutes=59).do(guarantee("ana", 100, 0))
    second = api().get(first["next"]).json()
    assert [page["results"][0]["class"] for page in (first, second)] == ["borrowed", "revocable"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("from", "03/04/2025"),
        ("from", "1740960000"),
        ("from", "2025-03-03 09 15"),
        ("tenant", ["ana", "bo"]),
        ("from", "0001-01-01"),
        ("to", "9999-12-31T23:59:59-12:00"),
        ("to", "2025-03-02"),
        ("tz", "Europe"),
        ("tz", "Mars/Olympus"),
        ("interval", "minute"),
        ("group_by", "topology"),
        ("tenant", "a\tb"),
        ("cursor", "x"),
        ("guarantee_rows", "perhaps"),
    ],
)
def test_a_bad_parameter_is_named_in_json_whatever_the_format(story, api, field, value):
    response = api().get(C + "reports/delivery/", DAY | {"format": "csv", field: value})
    assert (response.status_code, response.json()["field"]) == (400, field)


@pytest.mark.parametrize("cursor", ["", "0-0-0", "999999999999999-999999999999999999-9"])
def test_the_widest_range_costs_one_page(story, api, django_assert_max_num_queries, cursor):
    client = api()
    with django_assert_max_num_queries(14):
        asked = {"from": "1971-01-01", "to": "8999-01-01", "interval": "hour", "cursor": cursor}
        assert client.get(C + "reports/utilization/", asked).status_code == 200


def test_unpriced_time_is_the_last_column_and_guarantees_get_rows_only_if_asked(story, api):
    lines = table(api().get(C + "reports/chargeback/", DAY | {"format": "csv", "group_by": "class"}))
    assert list(lines[0].items())[-1] == ("unpriced_seconds", "86400")
    assert [line["class"] for line in lines] == ["guaranteed", "borrowed"]


def test_names_stay_text_in_a_csv(db, api):
    Story.sandbox(snapshot(topologies=[topology("a", '=SUM(1,"2")', name="@é,x")]))
    (line,) = table(api().get(C + "reports/chargeback/", DAY | {"format": "csv", "group_by": "topology"}))
    assert (line["tenant"], line["topology"]) == ('\'=SUM(1,"2")', "'@é,x")


@pytest.mark.parametrize(
    "name",
    ["=1", "+1", "-x", " @x", "007", "1e5", "1-2", "MARCH1", "2 dec", "2 June", "1 september", "True", "'a"],
)
def test_what_a_spreadsheet_would_convert_is_marked(name):
    assert as_text(name) == f"'{name}"


@pytest.mark.parametrize(
    "name", ["ads", "team-7", "3d-render", "marketing1", "may", "a=b", f"1{'june' * 63}x"]
)
def test_an_ordinary_name_is_left_alone(name):
    assert as_text(name) == name


def test_a_semicolon_cannot_start_a_formula():
    assert as_text("a;=1") == "a;'=1"


def test_an_admin_sets_and_withdraws_prices(cluster, api):
    admin, price = api(), {"currency": "eur", "core_hour": "0.031", "gib_hour": 0.004}
    assert api("operator").post(C + "prices/", price).status_code == 403
    current = admin.post(C + "prices/", price).json()
    assert (current["currency"], current["core_hour"], current["borrowed_core_hour"]) == (
        "EUR",
        "0.031000",
        None,
    )
    admin.post(C + "prices/", price | {"effective_from": "2999-01-01"})
    coming = admin.post(C + "prices/", price | {"effective_from": "2999-01-01", "core_hour": 1}).json()
    assert api("viewer").get(C + "prices/").json()["results"] == [current, coming]
    assert [admin.delete(one["url"]).status_code for one in (current, coming)] == [409, 204]
    assert cluster.audit.filter(action__endswith="_price").count() == 4


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("currency", "€"),
        ("currency", "EU\n"),
        ("core_hour", "-1"),
        ("core_hour", "0.0000001"),
        ("gib_hour", "NaN"),
        ("gib_hour", 1e10),
        ("effective_from", "soon"),
        ("cpu_hour", "1"),
    ],
)
def test_a_bad_price_is_refused_by_field(cluster, api, field, value):
    response = api().post(C + "prices/", {"currency": "EUR", field: value})
    assert (response.status_code, response.json()["field"], cluster.prices.count()) == (400, field, 0)
