"""The pages and API routes that manage routes."""

import pytest
from cryptography.fernet import Fernet
from django.db import connection

from apps.accounts.models import Account
from apps.clusters.models import AuditEntry
from apps.paging.models import Route
from tests.support.builders import contended
from tests.support.pages import fields, url, words
from tests.support.paging import SLACK

ROUTES = "/api/v1/alert-routes/"


def test_a_route_is_made_tested_edited_and_deleted_and_its_address_is_never_told(pager, api, slack, log):
    client = api()
    made = client.post(ROUTES, {"name": "ops", "address": SLACK, "cluster": "east"}).json()
    assert (made["service"], made["cluster"], made["kinds"], made["sandboxes"]) == (
        "Slack",
        "east",
        [],
        False,
    )
    assert client.post(made["url"] + "test/").json() == {"ok": True, "failure": None}
    slack.reply = 403, b"invalid_token"
    assert "invalid_token" in client.post(made["url"] + "test/").json()["failure"]
    edited = client.patch(made["url"], {"kinds": ["eviction"], "cluster": None}).json()
    assert (edited["kinds"], edited["cluster"], edited["failing"]) == (["eviction"], None, True)
    assert Route.objects.get().address == SLACK
    listed = client.get(ROUTES).json()
    assert client.delete(made["url"]).status_code == 204
    audit = list(AuditEntry.objects.filter(target="ops").order_by("pk").values())
    assert [entry["action"].split("_")[0] for entry in audit] == ["save", "test", "test", "save", "delete"]
    assert "secret" not in f"{listed} {audit} {log.getvalue()}".lower()


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"name": "taken"}, "name"),
        ({"address": "syslog://"}, "address"),
        ({"cluster": "west"}, "cluster"),
        ({"cluster": "play"}, "sandboxes"),
        ({"tenant": "ana", "kinds": ["host_lost"]}, "tenant"),
    ],
)
def test_a_route_that_could_not_work_is_refused(pager, api, sandbox, body, field):
    sandbox(contended(name="play"))
    pager.route(SLACK, "taken")
    refusal = api().post(ROUTES, {"name": "ops", "address": SLACK} | body)
    assert (refusal.status_code, refusal.json()["field"], Route.objects.count()) == (400, field, 1)


def test_the_address_is_encrypted_when_a_key_is_set(pager, settings):
    settings.CREDENTIAL_KEYS = [Fernet.generate_key().decode()]
    pager.route(SLACK)
    with connection.cursor() as cursor:
        cursor.execute("SELECT address FROM paging_route")
        assert "SECRET" not in cursor.fetchone()[0]
    assert Route.objects.get().address == SLACK


def test_the_pages_show_the_last_failure_and_never_the_address(pager, signed_in, slack):
    admin = signed_in()
    refused = admin.post("/alert-routes/new/", {"address": SLACK})
    admin.post("/alert-routes/new/", {"name": "ops", "address": SLACK, "eviction": "on"})
    address = f"/alert-routes/{Route.objects.get(kinds=['eviction']).pk}/"
    slack.reply = 410, b"channel_is_archived"
    admin.post(address + "test/")
    pages = [admin.get(one) for one in ("/alert-routes/", "/alert-routes/", address, "/audit/")]
    assert "channel_is_archived" in words(pages[1])
    assert not any(b"SECRET" in page.content for page in [refused, *pages])
    for name in ("overview", "alerts"):
        assert "The route ops is failing" in words(signed_in("viewer").get(url(name)))
    slack.reply = 200, b"ok"
    assert "Slack took the test message" in words(admin.post(address + "test/", follow=True))
    assert "is failing" not in words(admin.get(url("overview")))
    assert "No routes yet" in words(admin.post(address + "delete/", follow=True))


def test_an_old_form_does_not_undo_anothers_edit(pager, signed_in, api):
    admin, route = signed_in(), pager.route(SLACK)
    shown = fields(admin.get(f"/alert-routes/{route.pk}/"))
    form = {name: value for name, value in shown.items() if value}
    form |= {name: "" for name in shown if name.startswith("initial-") and name not in form}
    api().patch(f"{ROUTES}{route.pk}/", {"kinds": ["eviction"]})
    assert "“Eviction” is now on" in words(admin.post(f"/alert-routes/{route.pk}/", form | {"name": "new"}))
    assert Route.objects.values_list("name", "kinds").get() == ("ops", ["eviction"])


@pytest.mark.parametrize("role", ["viewer", "operator", "admin"])
def test_only_an_admin_of_every_cluster_manages_routes(pager, signed_in, role):
    client, pk = signed_in(role), pager.route(SLACK).pk
    Account.objects.filter(role="admin").update(limited=True)
    for path in ("", "new/", f"{pk}/", f"{pk}/test/", f"{pk}/delete/"):
        assert client.post(f"/alert-routes/{path}").status_code == 403
