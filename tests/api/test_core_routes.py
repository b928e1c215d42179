import json
from base64 import b64encode
from urllib.parse import quote

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.clusters.models import AuditEntry
from apps.engine.validation import parse_snapshot
from apps.scheduling.services.rounds import run_round
from tests.support.builders import contended, document, node, snapshot, tenant, topology

C = "/api/v1/clusters/east/"
pytestmark = pytest.mark.usefixtures("cluster")


def ids(response):
    return [item.get("id") or item["name"] for item in response.json()["results"]]


def test_a_tenant_shows_its_guarantee_use_and_queues(api):
    ana, bo = api("viewer").get(C + "tenants/").json()["results"]
    assert (ana["guarantee"], ana["used"]) == ({"cpu": 600, "memory": 4096}, {"cpu": 800, "memory": 1024})
    assert (ana["utilization"]["memory"], ana["running"], ana["first_to_evict"]) == (0.25, 2, "second")
    assert (bo["utilization"]["average"], bo["pending"], bo["next_to_start"]) == (None, 1, "owed")


def test_next_to_start_passes_over_what_could_never_fit(api, cluster):
    api().post(C + "topologies/", topology("giant", "bo", cpu=500, priority=0))
    run_round(cluster.pk)
    assert api().get(C + "tenants/bo/").json()["next_to_start"] == "owed"


def test_use_without_a_guarantee_sorts_above_every_ratio(api, sandbox):
    tenants, topologies = [tenant("ana", 1, 1), tenant("cy", 1, 1)], [topology("a"), topology("b", "bo")]
    sandbox(snapshot(name="west", tenants=tenants, topologies=topologies))
    assert ids(api().get("/api/v1/clusters/west/tenants/?ordering=-utilization")) == ["bo", "ana", "cy"]


def test_raising_a_guarantee_starts_the_tenants_topology(api, cluster):
    response = api().put(C + "tenants/bo/guarantee/", {"cpu": "4 cores", "memory": "4 GiB"})
    assert (response.json()["cpu"], response.json()["memory"]) == (400, 4096)
    run_round(cluster.pk)
    [waiting] = api().get(C + "topologies/?state=pending").json()["results"]
    assert waiting["id"] == "second"
    assert waiting["reason"]
    assert api().get(C + "rounds/").json()["results"][0]["events"][0]["for"] == "owed"


def test_two_admins_cannot_overwrite_each_other(api):
    url = C + "tenants/ana/guarantee/"
    read = api().get(url)
    statuses = [
        api().put(url, read.json() | {"cpu": n}, headers={"If-Match": read["ETag"]}).status_code
        for n in (1, 2)
    ]
    assert (statuses, api().get(url).json()["cpu"]) == ([200, 412], 1)


@pytest.mark.parametrize(
    "name", ["a.b", "a b", "a/b", "..", "50%25", "x?y#z", "/", "é/guarantee", "a/remedies", "{0} {"]
)
def test_any_name_is_reached_at_its_url(api, name):
    client = api()
    made = client.post(C + "topologies/", topology(name, name)).json()
    assert client.get(made["url"]).json()["id"] == name
    [found] = client.get(C + "tenants/", {"name": name}).json()["results"]
    assert client.get(found["url"]).json()["name"] == name
    assert client.delete(client.post(C + "blacklist/", {"host": name}).json()["url"]).status_code == 204


def test_a_name_may_also_be_percent_encoded_plainly(api):
    api().post(C + "topologies/", topology("a/b c.d"))
    assert api().get(C + f"topologies/{quote('a/b c.d', safe='')}/").json()["id"] == "a/b c.d"


def test_a_cluster_is_made_exported_and_copied(api):
    assert api().post("/api/v1/clusters/", document(name="west")).json()["totals"]["capacity"]["cpu"] == 800
    assert api().post("/api/v1/clusters/", document(name="west")).status_code == 409
    copy = api().post(C + "copies/", {"name": "trial"}).json()
    assert parse_snapshot(api().get(copy["url"] + "snapshot/").content).workers == contended().workers


def test_a_supervisor_can_be_read_edited_and_put_back(api):
    read = api().get(C + "supervisors/n1/").json()
    assert (read["slots"]["used"], read["workers"][0]["topology"]) == (1, "first")
    assert api().put(read["url"], read | {"cpu": 800}).json()["cpu"] == 800
    assert api().put(C + "supervisors/n3/", node("n3")).status_code == 201


def test_whatever_a_topology_was_given_can_be_read(api):
    given = topology(
        "t", max_heap=900, favored_hosts=["n1.example"], one_component_per_worker=True, workers=3
    )
    del given["components"]
    made = api().post(C + "topologies/", given | {"components": [{"id": "s", "executors": 1}]})
    assert given.items() <= api().get(made["Location"]).json().items()


def test_absent_text_is_null(api):
    cluster, closed = api().get(C).json(), api().post(C + "drains/", {"host": "h", "reason": None}).json()
    assert (cluster["stale_cause"], cluster["fallback_cause"], closed["reason"]) == (None, None, None)


def test_a_missing_slash_is_added_without_turning_a_write_into_a_read(api):
    moved = api().post(C + "drains?a=1", {"host": "h"})
    assert (moved.status_code, moved["Location"]) == (308, C + "drains/?a=1")


@pytest.mark.parametrize(("word", "count"), [("0", 3), ("FALSE", 3), ("1", 0), ("yes", 0), ("true", 0)])
def test_a_flag_filters_however_it_is_spelt(api, word, count):
    assert api().get(C + "topologies/", {"best_effort": word}).json()["count"] == count


def test_lists_are_filtered_ordered_and_paged(api):
    first = api().get(C + "topologies/?owner=ana&ordering=-id&page_size=1")
    assert ids(first) + ids(api().get(first.json()["next"])) == ["second", "first"]


@pytest.mark.parametrize(
    ("method", "route", "body", "field"),
    [
        ("post", "/api/v1/clusters/", document(name="w", nodes=[node("a", cpu=-1)]), "supervisors[0].cpu"),
        ("post", C + "topologies/", topology("t", executors=0), "components[0].executors"),
        ("post", C + "topologies/", topology("first"), "id"),
        ("patch", C + "topologies/first/", {"priority": "high"}, "priority"),
        ("patch", C + "topologies/first/", {"id": "other"}, "id"),
        ("put", C + "tenants/ana/guarantee/", {"cpu": -1}, "cpu"),
        ("put", C + "tenants/ana/guarantee/", {"cpu": True}, "cpu"),
        ("put", C + "tenants/ana/guarantee/", {"memory": "lots"}, "memory"),
        ("put", C + "tenants/ana/guarantee/", {"cpus": 1}, "cpus"),
        ("put", C + "supervisors/n1/", node("n1", ports=[1, 1]), "ports[1]"),
        ("post", C + "blacklist/", {"host": "h", "expires": "2001-01-01T00:00:00Z"}, "expires"),
        ("post", C + "drains/", {}, "host"),
        ("post", C + "drains/", [], None),
        ("get", C + "topologies/?state=asleep", None, "state"),
        ("get", C + "topologies/?best_effort=maybe", None, "best_effort"),
        ("get", C + "topologies/?format=csv", None, "format"),
    ],
)
def test_bad_input_names_its_field_and_changes_nothing(api, method, route, body, field):
    client = api()
    audited = AuditEntry.objects.count()
    response = getattr(client, method)(route, body)
    assert (response.status_code, response.json()["code"], response.json()["field"]) == (
        400,
        "invalid",
        field,
    )
    assert AuditEntry.objects.count() == audited


@pytest.mark.parametrize(
    ("route", "body", "status"),
    [
        (C + "topologies/", b"{", 400),
        (C + "topologies/", b'{"id":' + b"[" * 100_000, 400),
        (C + "topologies/", b" " * 5_000_000, 413),
        ("/api/v1/clusters/", b" " * (2**26 + 1), 413),
        ("/api/v1/clusters/none/topologies/", b"{}", 404),
        ("/api/v1/nothing/", b"{}", 404),
        (C + "tenants/", b"{}", 405),
    ],
    ids=range(7),
)
def test_every_error_has_one_shape(api, route, body, status):
    response = api().post(route, body, content_type="application/json")
    assert (response.status_code, set(response.json())) == (status, {"code", "detail", "field"})


@pytest.mark.parametrize(
    "route", ["", "tenants/", "topologies/", "supervisors/", "blacklist/", "rounds/", "audit/"]
)
def test_query_counts_do_not_grow_with_the_cluster(api, sandbox, route):
    many = [topology(f"t{n}", f"owner{n}") for n in range(30)]
    sandbox(snapshot(name="west", nodes=25, topologies=many, blacklist=["a", "b"]))
    sandbox(contended(name="small", blacklist=["a"]))
    client, counts = api(), []
    for name in ("east", "small", "west"):
        with CaptureQueriesContext(connection) as queries:
            assert client.get(f"/api/v1/clusters/{name}/{route}").status_code == 200
        counts.append(len(queries))
    assert counts[1] == counts[2] <= 5


def test_a_caller_past_the_rate_limit_waits_and_others_do_not(api, settings):
    settings.API_REQUESTS_PER_MINUTE = 2
    eager = api()
    responses = [eager.get(C) for _ in range(3)]
    assert [response.status_code for response in responses] == [200, 200, 429]
    assert int(responses[2]["Retry-After"]) <= 60
    assert api().get(C).status_code == 200


@pytest.mark.parametrize("route", ["rounds/", "audit/"])
def test_a_log_is_read_from_either_end(api, cluster, route):
    api().put(C + "tenants/bo/guarantee/", {"cpu": 400, "memory": 4096})
    run_round(cluster.pk)
    newest, oldest = ids(api().get(C + route))
    first = api().get(C + route + "?ordering=id&page_size=1")
    assert ids(first) + ids(api().get(first.json()["next"])) == [oldest, newest]
    assert api().get(first.json()["results"][0]["url"]).json()["id"] == oldest
    assert api().get(C + route, {"cursor": b64encode(b"p=soon").decode()}).json()["field"] == "cursor"


def test_a_snapshot_is_posted_from_a_signed_in_browser(signed_in):
    client, secret = signed_in(), "a" * 32
    client.handler.enforce_csrf_checks = True
    client.cookies["csrftoken"] = secret
    body = json.dumps(document(name="west")) + " " * 5_000_000
    made = client.post("/api/v1/clusters/", body, "application/json", headers={"X-CSRFToken": secret})
    assert made.status_code == 201


def test_a_snapshot_must_be_json(api):
    assert api().post("/api/v1/clusters/", "a=1", content_type="text/plain").status_code == 415
    assert api().post("/api/v1/clusters/", "", content_type="application/json").status_code == 400


def test_a_tie_in_a_queue_breaks_as_the_scheduler_breaks_it(api, sandbox):
    if connection.vendor == "postgresql":  # as in a database made with a locale, where a comes before B
        connection.check_constraints()
        connection.cursor().execute('ALTER TABLE clusters_topology ALTER key TYPE text COLLATE "und-x-icu"')
    tied = [topology(name) for name in "aB"]
    sandbox(snapshot(name="west", topologies=tied, blacklist=["n1.example", "n2.example"]))
    assert ids(api().get("/api/v1/clusters/west/topologies/")) == ["B", "a"]
    assert api().get("/api/v1/clusters/west/tenants/ana/").json()["next_to_start"] == "B"
