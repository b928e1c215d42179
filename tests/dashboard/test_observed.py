import pytest

from apps.clusters.models import Cluster
from apps.scheduling.services.rounds import run_round
from apps.storm.models import Connection
from apps.storm.observe.mappings import set_mappings
from tests.support.pages import url
from tests.support.storm_ui import LOGIN_PAGE, FakeUi, observe, poll, storm_error

pytestmark = pytest.mark.django_db
SECRETS = {"username": "storm-reader", "password": "hunter2", "header_name": "X-Key", "header_value": "t0ken"}
CONNECT = "/connect-storm/"


@pytest.fixture
def ui():
    with FakeUi() as server:
        yield server


@pytest.fixture
def east(ui):
    cluster = observe(ui, **SECRETS)
    run_round(cluster.pk)
    return cluster


def test_the_form_adds_an_observed_cluster(signed_in, ui):
    reply = signed_in().post(
        CONNECT, {"name": "east", "ui_url": ui.url, "interval": 5, **SECRETS}, follow=True
    )
    assert "Not seen yet" in reply.text
    connection = Connection.objects.get()
    assert (connection.cluster.mode, connection.interval, connection.password) == ("observed", 5, "hunter2")


def test_a_refused_form_shows_the_cause_and_no_secret(signed_in):
    typed = {"name": "east", "ui_url": "ftp://ops:inline-pass@127.0.0.1", "interval": 5, **SECRETS}
    page = signed_in().post(CONNECT, typed).text
    assert "http or https address" in page
    assert 'value="ftp://127.0.0.1"' in page
    assert not [secret for secret in ("inline-pass", "hunter2", "t0ken") if secret in page]
    assert not Cluster.objects.exists()


def test_an_empty_field_keeps_a_credential_until_it_is_removed(signed_in, ui, east):
    admin, form = signed_in(), {"ui_url": ui.url, "interval": 30}
    admin.post(url("storm-ui"), form | {"password": "hunter3"})
    kept = Connection.objects.get()
    assert (kept.interval, kept.username, kept.password, kept.header_value) == (
        30,
        "storm-reader",
        "hunter3",
        "t0ken",
    )
    admin.post(url("storm-ui"), form | {"forget": "on"})
    assert not any(Connection.objects.values_list(*SECRETS).get())


def test_every_page_opens_and_shows_no_credential(signed_in, ui, east):
    admin = signed_in()
    pages = [url(name) for name in ("overview", "tenants", "queues", "settings", "storm-ui", "mappings")]
    pages += [url("tenant", "ana"), *(url("topology", ui.row(name)["id"]) for name in ("ad hoc", "billing"))]
    for page in pages:
        reply = admin.get(page)
        assert reply.status_code == 200, page
        assert not [secret for secret in (*SECRETS.values(), "planted-secret") if secret in reply.text], page


def test_a_topology_that_cannot_be_read_is_named_in_a_banner(signed_in, ui, east):
    ui.row("clicks")["status"] = "INACTIVE"
    ui.replies[ui.route("clicks")] = storm_error("<b>NullPointerException")
    poll(east)
    page = signed_in("viewer").get(url("tenants")).text
    assert f"{ui.row('clicks')['id']} cannot be read." in page
    assert "&lt;b&gt;NullPointerException" in page


def test_storms_words_stand_beside_our_advice(signed_in, ui, east):
    ui.replies["owner-resources"]["owners"][1] |= {"cpuGuarantee": 200.0, "memoryGuarantee": 4096.0}
    ui.row("billing")["schedulerInfo"] = "<b>No room</b>"
    poll(east)
    viewer, billing = signed_in("viewer"), url("topology", ui.row("billing")["id"])
    assert "Planning the latest figures" in viewer.get(billing).text
    run_round(east.pk)
    page = viewer.get(billing).text
    for words in ("&lt;b&gt;No room", "Start it, in", "storm kill billing", "Streams between components"):
        assert words in page
    assert "Storm says:</strong> &lt;b&gt;No room" in viewer.get(url("queues")).text
    assert "Evict it, to make room for billing." in viewer.get(url("overview")).text


def test_storms_status_and_scheduler_go_by_their_own_names(signed_in, ui, east):
    ui.row("clicks")["status"] = "INACTIVE"
    ui.replies["cluster/configuration"]["storm.scheduler"] = "org.apache.storm.scheduler.EvenScheduler"
    poll(east)
    viewer = signed_in("viewer")
    assert ">Inactive<" in viewer.get(url("queues")).text
    assert "s EvenScheduler; our advice" in viewer.get(url("overview")).text


def test_stale_figures_stay_with_their_cause(signed_in, ui, east):
    ui.instead = LOGIN_PAGE
    poll(east)
    page = signed_in("viewer").get(url("queues")).text
    assert "web page in place of JSON" in page
    assert "clicks" in page


def test_mappings_are_typed_or_pasted(signed_in, east):
    admin = signed_in()
    admin.post(url("mappings"), {"racks": "\r\n127.0.1.1\tr1\r\n  *=r 2  \r\n", "tenants": "ad * = lab"})
    assert dict(east.supervisors.values_list("host", "rack")) == {"127.0.1.1": "r1", "127.0.1.2": "r 2"}
    assert "127.0.1.1 = r1\n* = r 2" in admin.get(url("mappings")).text
    refused = admin.post(url("mappings"), {"racks": "a = b\nno separator", "tenants": ""}).text
    assert "Line 2" in refused
    assert east.topologies.get(name="ad hoc").owner == "lab"


def test_only_a_mapped_tenant_is_said_to_be_for_reports(signed_in, east):
    set_mappings(cluster=east, tenants=[("ad *", "lab"), ("billing", "ana")], actor="test")
    viewer = signed_in("viewer")
    assert "For reports only" in viewer.get(url("tenant", "lab")).text
    assert "For reports only" not in viewer.get(url("tenant", "ana")).text


def test_a_sandbox_has_neither_page(signed_in, cluster):
    assert [signed_in().get(url(page)).status_code for page in ("storm-ui", "mappings")] == [404, 404]


@pytest.mark.parametrize(
    ("role", "statuses"),
    [
        ("viewer", [200, 200, 403, 403, 403, 403]),
        ("operator", [200, 200, 302, 403, 403, 403]),
        ("admin", [200, 200, 302, 302, 302, 200]),
    ],
)
def test_roles(signed_in, ui, east, role, statuses):
    client = signed_in(role)
    replies = [
        client.get(url("storm-ui")),
        client.get(url("mappings")),
        client.post(url("poll-now")),
        client.post(url("storm-ui"), {"ui_url": ui.url, "interval": 5}),
        client.post(url("mappings")),
        client.get(CONNECT),
    ]
    assert [reply.status_code for reply in replies] == statuses
