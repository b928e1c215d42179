import pytest
from django.db import transaction
from django.test import Client
from django.urls import reverse

from apps.accounts.models import Account
from apps.clusters.models import AuditEntry, Cluster
from tests.support.pages import post_and_confirm, routes, url, words

RANKS = ["viewer", "tenant", "operator", "admin"]
PIPELINE = {"id": "new", "owner": "ana", "priority": 1, "max_heap": "768", "c0-id": "s", "c0-executors": 1}
SUPERVISORS = {"stem": "x", "count": 1, "rack": "r1", "cpu": "1", "memory": "1", "slots": 1}
# The page, its arguments, what to post, and the least role that it needs.
EDITS = [
    ("submit", [], PIPELINE, "tenant"),
    ("topology", ["first"], {"priority": 3}, "tenant"),
    ("topology", ["owed"], {"priority": 3}, "operator"),
    ("kill", ["first"], {}, "tenant"),
    ("kill", ["owed"], {}, "operator"),
    ("host", ["n1.example"], {"kind": "blacklist", "reason": "Disk"}, "operator"),
    ("closed-hosts", [], {"rack": "r1", "kind": "drain", "reason": "Switch"}, "operator"),
    ("free-slot", [], {"supervisor": "n2", "port": 6700}, "operator"),
    ("add-supervisors", [], SUPERVISORS, "operator"),
    ("new-silence", [], {"hours": 1, "reason": "Upgrade"}, "operator"),
    ("remove-supervisor", ["n2"], {}, "operator"),
    ("reserve", [], {"tenant": "bo", "cpu": "1", "ends": "2099-01-01"}, "admin"),
    ("ask", [], {"tenant": "ana", "cpu": "1", "reason": "Less"}, "tenant"),
    ("copy-cluster", [], {"name": "copy"}, "admin"),
    ("delete-cluster", [], {"name": "east"}, "admin"),
]


def client_of(signed_in, role):
    return signed_in("viewer", tenant="ana") if role == "tenant" else signed_in(role)


def every_url():
    for name, arguments in routes().items():
        yield (
            name,
            reverse(f"dashboard:{name}", kwargs={a: "east" if a == "cluster" else 1 for a in arguments}),
        )


def test_every_page_but_signing_in_and_out_sends_a_stranger_to_sign_in(cluster):
    for name, address in every_url():
        if name not in ("sign-in", "to-provider", "from-provider"):
            assert Client().get(address).url.startswith("/sign-in/"), name


def test_a_viewer_changes_nothing_by_posting_to_any_page(cluster, signed_in):
    viewer, entries = signed_in("viewer"), AuditEntry.objects.count()
    for name, address in every_url():
        if name != "sign-out":
            assert viewer.post(address).status_code < 500, name
    assert AuditEntry.objects.count() == entries
    assert Cluster.objects.get().revision == cluster.revision


@pytest.mark.parametrize("role", RANKS)
def test_each_role_makes_exactly_its_edits(cluster, signed_in, role):
    client, entries = client_of(signed_in, role), AuditEntry.objects.count()
    for name, arguments, form, needed in EDITS:
        with transaction.atomic():
            status = post_and_confirm(client, url(name, *arguments), form).status_code
            outcome = status, AuditEntry.objects.count() > entries
            transaction.set_rollback(True)
        assert outcome == ((302, True) if RANKS.index(role) >= RANKS.index(needed) else (403, False)), name


@pytest.mark.parametrize("role", RANKS)
def test_only_an_admin_reaches_accounts_tokens_and_new_clusters(cluster, signed_in, role):
    client = client_of(signed_in, role)
    account = f"/accounts/{Account.objects.get().pk}/"
    for address in (
        "/accounts/",
        "/accounts/new/",
        account,
        "/tokens/",
        "/alert-routes/",
        "/audit/",
        "/import/",
    ):
        assert client.get(address).status_code == (200 if role == "admin" else 403), address
    assert client.post("/tokens/9/revoke/").status_code == (404 if role == "admin" else 403)


@pytest.mark.parametrize(
    ("role", "scheduler", "batch"),
    [("viewer", "resource-aware", None), ("operator", "resource-aware", 3), ("admin", "multitenant", 3)],
)
def test_only_an_admin_chooses_the_scheduler(cluster, signed_in, role, scheduler, batch):
    form = {
        "scheduler": "multitenant",
        "priority_strategy": "default",
        "min_worker_cpu": "0",
        "drain_batch": 3,
    }
    signed_in(role).post(url("settings"), form)
    cluster.refresh_from_db()
    assert (cluster.scheduler, cluster.drain_batch) == (scheduler, batch)


@pytest.mark.parametrize(
    ("role", "own", "other"), [("viewer", False, False), ("tenant", True, False), ("operator", True, True)]
)
def test_a_page_offers_only_what_the_role_may_do(cluster, signed_in, role, own, other):
    client = client_of(signed_in, role)
    assert ("Save priority" in words(client.get(url("topology", "first")))) == own
    assert ("Save priority" in words(client.get(url("topology", "owed")))) == other
    assert ("Free slot" in words(client.get(url("host", "n1.example")))) == other
