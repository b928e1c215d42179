import logging

import pytest

from apps.clusters.models import Cluster, Mode
from apps.clusters.store.writing import writing
from apps.storm.observe import polls
from tests.support.storm_ui import FakeUi, observe

pytestmark = pytest.mark.django_db
EAST = "/api/v1/clusters/east/"
ADD = "/api/v1/observed-clusters/"


@pytest.fixture
def ui():
    with FakeUi() as server:
        yield server


def test_an_admin_adds_a_cluster_and_no_route_gives_its_credentials_back(api, ui, caplog):
    caplog.set_level(logging.DEBUG)
    admin = api()
    secrets = {
        "username": "storm-reader",
        "password": "hunter2",
        "header_name": "X-Key",
        "header_value": "t0ken",
    }
    added = admin.post(ADD, {"name": "east", "ui_url": ui.url, **secrets})
    assert (added.status_code, added.json()["seen_at"]) == (201, None)
    polls.poll(Cluster.objects.get().pk)
    assert ui.headers[0]["X-Key"] == "t0ken"

    shown = admin.get(added.json()["url"]).json()
    assert (shown["version"], shown["scheduler"]) == ("2.8.3", "ResourceAwareScheduler")
    assert (shown["has_basic_auth"], shown["has_header"], shown["has_ca_certificate"]) == (True, True, False)
    replies = [admin.get(EAST + route) for route in ("", "storm/", "snapshot/", "topologies/", "audit/")]
    assert {reply.status_code for reply in replies} == {200}
    everything = caplog.text + "".join(reply.content.decode() for reply in [added, *replies])
    assert not [secret for secret in [*secrets.values(), "planted-secret"] if secret in everything]


def test_topologies_have_storms_words_beside_our_advice(api, ui):
    observe(ui)
    [billing] = api("viewer").get(EAST + "topologies/?state=pending").json()["results"]
    assert billing["storm"]["status"] == "ACTIVE"
    assert billing["storm"]["message"].startswith("Not enough resources")


def test_a_sandbox_has_no_ui_and_takes_no_mappings(api, cluster, ui):
    admin = api()
    assert admin.get(EAST + "topologies/").json()["results"][0]["storm"] is None
    assert admin.get(EAST + "storm/").status_code == 404
    assert admin.put(EAST + "storm/", {"ui_url": ui.url}).status_code == 409
    assert admin.put(EAST + "mappings/", {"racks": []}).status_code == 409
    assert admin.post(ADD, {"name": "east", "ui_url": ui.url}).status_code == 409


def test_a_cluster_that_the_plug_in_reports_takes_no_poll(api, ui):
    with writing(observe(ui), trigger=None):
        Cluster.objects.update(mode=Mode.MANAGED)
    assert api().post(EAST + "storm/polls/").status_code == 409


def test_mappings_can_be_read_edited_and_sent_back(api, ui):
    observe(ui)
    admin = api()
    admin.put(EAST + "mappings/", {"racks": [{"pattern": "127.*", "rack": "r1"}]})
    shown = admin.get(EAST + "mappings/").json()
    shown["tenants"].append({"pattern": "ad *", "tenant": "lab"})
    saved = admin.put(EAST + "mappings/", shown).json()
    assert saved["racks"] == [{"pattern": "127.*", "rack": "r1", "matches": 2}]
    assert admin.get(EAST + "tenants/lab/").json()["used"]["cpu"] == 70


@pytest.mark.parametrize(
    ("route", "body", "field"),
    [
        ("storm/", {"ui_url": "ftp://127.0.0.1"}, "ui_url"),
        ("storm/", {"ui_url": "127.0.0.1", "interval": 0}, "interval"),
        ("storm/", {"ui_url": "127.0.0.1", "pasword": "x"}, "pasword"),
        ("mappings/", {"racks": [{"pattern": "a"}]}, "racks[0].rack"),
        ("mappings/", {"racks": [{"pattern": "a", "rack": "r\n1"}]}, "racks"),
        ("mappings/", {"tenants": [{"pattern": "a", "tenant": "x"}] * 2}, "tenants"),
        ("mappings/", {"tenants": [{"pattern": str(n), "tenant": "x"} for n in range(501)]}, "tenants"),
    ],
)
def test_bad_input_names_its_field(api, ui, route, body, field):
    observe(ui)
    refused = api().put(EAST + route, body)
    assert (refused.status_code, refused.json()["field"]) == (400, field)


@pytest.mark.parametrize(
    ("role", "statuses"),
    [
        ("viewer", [200, 200, 403, 403, 403, 403]),
        ("operator", [200, 200, 202, 403, 403, 403]),
        ("admin", [200, 200, 202, 200, 200, 201]),
        (None, [401] * 6),
    ],
)
def test_roles(api, client, ui, role, statuses):
    observe(ui)
    caller = api(role) if role else client
    replies = [
        caller.get(EAST + "storm/"),
        caller.get(EAST + "mappings/"),
        caller.post(EAST + "storm/polls/"),
        caller.put(EAST + "storm/", {"ui_url": ui.url}),
        caller.put(EAST + "mappings/", {"racks": []}),
        caller.post(ADD, {"name": "west", "ui_url": ui.url}),
    ]
    assert [reply.status_code for reply in replies] == statuses
