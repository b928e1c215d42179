"""A role that is limited to some clusters. `test_limited_routes` walks the routes."""

import json
import re

import pytest
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command
from django.test import Client

from apps.accounts.models import Account, Token
from apps.accounts.permissions import edit_as
from apps.accounts.services import save_account
from apps.accounts.tokens import authenticate_token
from apps.clusters.models import AuditEntry, Cluster
from apps.clusters.services.lifecycle import delete_cluster
from apps.engine.changes import Kill, SetGuarantee
from apps.mesos.config import Config
from apps.mesos.selectors import source
from apps.mesos.services.configuring import configure
from apps.storm.observe.connections import connect
from apps.storm.observe.credential_files import FILES
from apps.storm.observe.kerberos import Identity
from tests.support.builders import contended, document, tenant
from tests.support.forms import form_with
from tests.support.pages import url, words

EAST = "/api/v1/clusters/east/"
POOLS = "resource.aware.scheduler.user.pools:\n  ana:\n    cpu: 100\n    memory: 1024\n"


@pytest.fixture
def west(sandbox, cluster):
    return sandbox(contended(name="west"))


def limited_account(*clusters, role="admin", **grant):
    account = Account(username="cy", role=role, limited=True, **grant)
    return save_account(account=account, actor="test", clusters=clusters)


def client_of(account):
    client = Client()
    client.force_login(account, "django.contrib.auth.backends.ModelBackend")
    return client


def names(client):
    return [one["name"] for one in client.get("/api/v1/clusters/").json()["results"]]


def upload(client, name, text, **fields):
    body = {"files": [SimpleUploadedFile(name, text.encode())], **fields}
    return client.post("/api/v1/imports/", body, format="multipart")


def test_lists_and_metrics_hold_its_clusters_alone(cluster, west, api):
    limited, whole = api("viewer", limited_to=[cluster]), api("viewer")
    assert (names(limited), names(whole)) == (["east"], ["east", "west"])
    own, every = ({*re.findall(r"(?m)^fair\S+", one.get("/metrics").text)} for one in (limited, whole))
    assert own == {series for series in every if 'cluster="west"' not in series} < every
    assert "fairweather_rounds_running" in own
    assert client_of(limited_account(west)).get("/").url == url("overview", cluster="west")


def test_the_limit_raises_no_role(cluster, api):
    assert api("viewer", limited_to=[cluster]).patch(EAST + "settings/", {"hold": True}).status_code == 403
    assert api("operator", limited_to=[cluster]).patch(EAST + "settings/", {"hold": True}).status_code == 200


@pytest.mark.parametrize(
    ("grant", "change"),
    [
        ({"role": "admin"}, Kill("first")),
        ({"role": "viewer", "tenant": "ana"}, Kill("first")),
        ({"role": "viewer", "manages": "org"}, SetGuarantee("ana", cpu=700)),
    ],
)
def test_edit_as_holds_a_role_a_tenant_and_a_manager_to_their_clusters(sandbox, grant, change):
    tree = [tenant("org", 800, 8192), tenant("ana", 600, 4096, parent="org")]
    east, west = (sandbox(contended(name=name, tenants=tree)) for name in ("east", "west"))
    account = limited_account(east, **grant)
    assert edit_as(account, cluster=east, changes=[change])
    with pytest.raises(PermissionDenied, match="limited"):
        edit_as(account, cluster=west, changes=[change])


def test_losing_its_last_cluster_leaves_it_none_even_if_the_name_returns(cluster, west, sandbox, api):
    account, token = client_of(limited_account(cluster)), api(limited_to=[cluster])
    delete_cluster(cluster=cluster, actor="test")
    sandbox(contended())
    assert names(account) == names(token) == []
    assert token.get(EAST).status_code == account.get(url("overview")).status_code == 404
    assert "You have no clusters" in words(account.get("/", follow=True))


def test_an_open_page_stops_refreshing_once_its_cluster_is_taken_away(cluster, west):
    account = limited_account(cluster)
    client = client_of(account)
    stamp = re.search(r'data-stamp="(.+?)"', client.get(url("hosts")).text)[1]
    save_account(account=account, actor="test", clusters=[west])
    assert client.get(url("hosts"), headers={"X-Stamp": stamp}).status_code == 404


def test_a_limited_admin_makes_no_cluster_and_is_offered_nothing_site_wide(cluster, west, api):
    token = api(limited_to=[cluster])
    for name in ("new", "west"):
        assert token.post("/api/v1/clusters/", document(name=name)).status_code == 403
        assert token.post(EAST + "copies/", {"name": name}).status_code == 403
    assert Cluster.objects.count() == 2
    client = client_of(limited_account(cluster))
    pages = client.get(url("settings")).text + client.get("/clusters/").text
    assert url("delete-cluster") in pages
    for address in ("/accounts/", "/tokens/", "/import/", "/connect-storm/", url("copy-cluster")):
        assert f'href="{address}"' not in pages


@pytest.mark.parametrize("dry_run", [True, False])
def test_an_import_reaches_only_its_own_clusters(cluster, west, api, dry_run):
    token = api(limited_to=[cluster])
    refusals = [
        upload(token, "user-resource-pools.yaml", POOLS, cluster=n, dry_run=dry_run) for n in ("west", "new")
    ]
    refusals += [
        upload(token, "a.json", json.dumps(document(name=n)), dry_run=dry_run) for n in ("west", "new")
    ]
    assert {(one.status_code, one.content) for one in refusals} == {(404, refusals[0].content)}
    assert upload(token, "user-resource-pools.yaml", POOLS, dry_run=dry_run).json()["cluster"] == "east"
    assert Cluster.objects.count() == 2


def test_a_limited_admin_cannot_point_its_cluster_at_another_storm_or_mesos(db, api):
    ui, master = "http://127.0.0.1:1/east", "http://127.0.0.1:2"
    east = connect(name="east", ui_url=ui, actor="test")
    configure(cluster=east, config=Config(master=master, allowed_networks=("127.0.0.1/32",)), actor="test")
    token, page = api(limited_to=[east]), client_of(limited_account(east))
    mesos, refusal = {"allowed_networks": ["127.0.0.1/32"]}, "new address needs an admin of all clusters"
    for route, body in (
        ("storm/", {"ui_url": "http://127.0.0.1:1/west"}),
        ("mesos/", mesos | {"master": "http://127.0.0.1:3"}),
        ("mesos/", mesos | {"agents": ["http://127.0.0.1:3"]}),
    ):
        assert refusal in token.put(EAST + route, body).json()["detail"]
    for name, field in (("storm-ui", "ui_url"), ("revocable-setup", "master")):
        form = form_with(page.get(url(name)), field)
        assert refusal in words(page.post(url(name), form | {field: "http://127.0.0.1:3"}))
    assert token.put(EAST + "storm/", {"ui_url": ui, "interval": 77}).json()["interval"] == 77
    assert token.put(EAST + "mesos/", mesos | {"master": master, "interval": 77}).status_code == 200
    assert source(cluster=east).config.master == master


def test_a_limited_admin_names_no_new_file_or_principal(db, api, monkeypatch):
    monkeypatch.setattr(Identity, "check", lambda identity: None)  # needs the optional extra
    stored = {"ui_url": "http://127.0.0.1:1", "kerberos_keytab": "/east.keytab", "kerberos_principal": "east"}
    east = connect(name="east", actor="test", **stored)
    token = api(limited_to=[east])
    for change in [{name: "/west"} for name in (*FILES, "kerberos_principal")] + [{"kerberos_principal": ""}]:
        refusal = token.put(EAST + "storm/", stored | change).json()
        assert "needs an admin of all clusters" in refusal["detail"], change
    assert token.put(EAST + "storm/", stored | {"interval": 77}).json()["has_kerberos"]
    assert api().put(EAST + "storm/", stored | {"kerberos_keytab": "/west"}).status_code == 200


def test_the_account_form_limits_a_role_and_lifts_the_limit(cluster, west, signed_in):
    admin = signed_in()
    new = {"username": "cy", "role": "admin", "is_active": "on", "new_password": "plum-orchard-lantern"}
    assert "or untick these" in words(
        admin.post("/accounts/new/", new | {"limited": False, "limited_to": "east"})
    )
    admin.post("/accounts/new/", new | {"limited": True, "limited_to": ["east", "west"]})
    assert "cy Admin east, west" in words(admin.get("/accounts/"))
    address = f"/accounts/{Account.objects.get(username='cy').pk}/"
    admin.post(address, {"role": "operator", "is_active": "on"})  # a script that knows nothing of limits
    assert "cy Operator east, west" in words(admin.get("/accounts/"))
    admin.post(address, {"role": "operator", "is_active": "on", "limited": True})
    assert "cy Operator None" in words(admin.get("/accounts/"))
    admin.post(address, {"role": "operator", "is_active": "on", "limited": False})
    assert "cy Operator All" in words(admin.get("/accounts/"))
    audit = words(admin.get("/audit/"))
    assert "clusters removed east, west" in audit
    assert "limited to some clusters yes → no" in audit


@pytest.mark.parametrize("drawn_with", [[], ["east"]])
def test_an_old_account_form_does_not_undo_a_change_of_clusters(cluster, west, signed_in, drawn_with):
    admin, account = signed_in(), limited_account(*Cluster.objects.filter(name__in=drawn_with))
    address = f"/accounts/{account.pk}/"
    old = form_with(admin.get(address), "limited")
    save_account(account=account, actor="test", clusters=[west])
    refused = admin.post(address, old | {"tenant": "ana"})
    assert "“Clusters” is now west" in words(refused)
    assert admin.post(address, form_with(refused, "limited")).status_code == 302
    account.refresh_from_db()
    assert (account.tenant, list(account.clusters())) == ("ana", [west])


def test_the_last_admin_of_all_clusters_cannot_be_limited(cluster):
    limited_account(cluster)
    call_command("account", "ana", "--role", "admin")
    with pytest.raises(CommandError, match="only admin of all clusters"):
        call_command("account", "ana", "--cluster", "east")


def test_the_token_form_limits_a_token(cluster, west, signed_in):
    admin, new = signed_in(), {"name": "bills", "role": "viewer", "limited": True}
    assert "Choose at least one" in words(admin.post("/tokens/", new))
    assert "no role to limit" in words(
        admin.post("/tokens/", new | {"limited_to": "west", "cluster": "east"})
    )
    assert "bills Viewer on west" in words(admin.post("/tokens/", new | {"limited_to": "west"}))
    assert list(Token.objects.get().clusters()) == [west]
    assert AuditEntry.objects.first().after["clusters"] == ["west"]


def test_the_account_command_keeps_replaces_and_lifts_a_limit(cluster, west, capsys):
    for flags in (["--cluster", "east", "--cluster", "west"], [], ["--cluster", "west"], ["--all-clusters"]):
        call_command("account", "cy", *flags)
    told = [line.partition("viewer cy")[2] for line in capsys.readouterr().err.splitlines()]
    assert told == [", limited to east, west.", ", limited to east, west.", ", limited to west.", "."]


def test_the_token_command_limits_a_token_and_refuses_what_makes_no_sense(cluster, west, capsys):
    for command in ("token", "account"):
        with pytest.raises(CommandError, match="No cluster is named 'north'"):
            call_command(command, "cy", "--cluster", "east", "--cluster", "north")
    with pytest.raises(CommandError, match="no role to limit"):
        call_command("token", "cy", "--cluster", "east", "--reports-for", "east")
    assert Token.objects.count() == Account.objects.count() == 0
    call_command("token", "cy", "--cluster", "west")
    assert list(authenticate_token(capsys.readouterr().out.strip()).clusters()) == [west]
