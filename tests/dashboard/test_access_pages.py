import re

from django.test import Client

from apps.accounts.models import Account, Token
from apps.clusters.models import AuditEntry, Cluster
from apps.engine.accounting import account
from apps.engine.validation import parse_snapshot
from tests.support.pages import post_and_confirm, url, words

PASSWORD = "plum-orchard-lantern"
NEW = {"username": "cy", "role": "viewer", "tenant": "ana", "is_active": "on", "new_password": PASSWORD}


def test_an_admin_makes_an_account_that_signs_in_changes_its_password_and_signs_out(cluster, signed_in):
    signed_in().post("/accounts/new/", NEW)
    cy = Client()
    assert cy.post("/sign-in/", {"username": "cy", "password": "wrong"}).status_code == 200
    page = cy.post("/sign-in/", {"username": "cy", "password": PASSWORD}, follow=True)
    assert page.redirect_chain[-1][0] == url("overview")
    cy.post(
        "/password/",
        {"old_password": PASSWORD, "new_password1": "a-second-one", "new_password2": "a-second-one"},
    )
    assert Account.objects.get(username="cy").check_password("a-second-one")
    assert cy.get(url("overview")).status_code == 200
    cy.post("/sign-out/")
    assert cy.get(url("overview")).status_code == 302
    assert PASSWORD not in str(list(AuditEntry.objects.values()))


def test_a_weak_password_and_the_loss_of_the_last_admin_are_refused(signed_in):
    admin = signed_in()
    assert "too short" in words(admin.post("/accounts/new/", NEW | {"new_password": "abc"}))
    page = admin.post(f"/accounts/{Account.objects.get().pk}/", {"role": "viewer", "is_active": "on"})
    assert "is the only admin" in words(page)
    assert Account.objects.get().role == "admin"


def test_a_token_is_shown_once_and_works_until_it_is_revoked(signed_in):
    admin = signed_in()
    secret = re.search(r"fw_[\w-]+", words(admin.post("/tokens/", {"name": "billing", "role": "viewer"})))[0]
    consumer = Client(headers={"Authorization": f"Bearer {secret}"})
    assert secret not in words(admin.get("/tokens/"))
    assert consumer.get("/api/v1/clusters/").status_code == 200
    admin.post(f"/tokens/{Token.objects.get().pk}/revoke/")
    assert consumer.get("/api/v1/clusters/").status_code == 401
    assert "Revoke token – billing" in words(admin.get("/audit/"))


def test_an_export_and_a_copy_hold_the_whole_cluster(cluster, signed_in):
    assert account(parse_snapshot(signed_in("viewer").get(url("export")).content)).totals == cluster.totals
    admin = signed_in()
    assert "already a cluster named east" in words(admin.post(url("copy-cluster"), {"name": "east"}))
    admin.post(url("copy-cluster"), {"name": "west"})
    assert Cluster.objects.get(name="west").totals == cluster.totals


def test_saving_an_old_settings_form_keeps_what_another_admin_changed(cluster, signed_in):
    shown = {"scheduler": "resource-aware", "priority_strategy": "default", "min_worker_cpu": "0"}
    form = shown | {f"initial-{name}": value for name, value in shown.items()}
    post_and_confirm(signed_in(), url("settings"), form | {"priority_strategy": "fifo"})
    post_and_confirm(signed_in(), url("settings"), form | {"drain_batch": 2})
    cluster.refresh_from_db()
    assert (cluster.priority_strategy, cluster.drain_batch) == ("fifo", 2)


def test_deleting_a_cluster_takes_its_name_and_keeps_its_audit(cluster, signed_in):
    admin = signed_in()
    assert "This cluster is named east" in words(admin.post(url("delete-cluster"), {"name": "west"}))
    assert "No clusters yet" in words(admin.post(url("delete-cluster"), {"name": "east"}, follow=True))
    assert "Delete cluster east east" in words(admin.get("/audit/"))


def test_the_audit_shows_who_changed_what_from_what(cluster, signed_in):
    client = signed_in("operator")
    client.post(url("topology", "owed"), {"priority": 3})
    assert "operator Edit topology owed priority 29 → 3" in words(
        client.get(url("audit"), {"actor": "operator"})
    )
    assert '"priority": 29' in words(client.get(url("audit-entry", cluster.audit.first().pk)))
