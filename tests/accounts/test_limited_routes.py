"""Every URL pattern, with every method, against an admin who is limited to east.

A new route below a cluster is covered as it is. One that names no cluster, or takes an id, fails here
until it is listed.
"""

import re
from datetime import timedelta
from pathlib import Path

import pytest
from django.apps import apps
from django.db import models, transaction
from django.test import Client
from django.utils import timezone

from apps.accounts.models import Account, Token
from apps.accounts.services import save_account
from apps.accounts.tokens import create_token
from apps.clusters.models import AuditEntry, Cluster
from tests.support.builders import node, snapshot, tenant, topology
from tests.support.routes import every_route

METHODS = ("GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE")
PAGE_METHODS = ("GET", "POST", "PUT")  # a page tells no others apart, and would be drawn again for each
HIDDEN = "umbra"  # the other cluster's name, and a part of every name in it
MISSING = "nadir"
IN_EAST = {"tenant": "ana", "supervisor": "n1", "topology": "first", "key": "first"} | dict.fromkeys(
    ("host", "hostname"), "n1.example"
)
ROUTES = list(every_route())
OF_A_CLUSTER = [route for route in ROUTES if route.names_a_cluster]

# The routes that name no cluster
REFUSED = {
    *("dashboard:accounts", "dashboard:new-account", "dashboard:account"),
    *("dashboard:tokens", "dashboard:revoke-token", "dashboard:site-audit", "dashboard:site-audit-entry"),
    *("dashboard:import-new", "dashboard:connect-storm", "api:observed-clusters"),
    *("dashboard:alert-routes", "dashboard:new-alert-route", "dashboard:alert-route"),
    *("dashboard:test-alert-route", "dashboard:delete-alert-route"),
    *("api:alert-routes", "api:alert-route", "api:test-alert-route"),
}
OPEN = {
    *("dashboard:home", "dashboard:clusters", "dashboard:amount", "dashboard:password"),
    *("dashboard:sign-in", "dashboard:sign-out", "dashboard:to-provider", "dashboard:from-provider"),
    *("api:clusters", "api:imports", "api:metrics", "api:healthz", "api:docs", "api:schema"),
    "^api/v1/.*[^/]$",
}
# Below a cluster, but they make another
COPIES = {"dashboard:copy-cluster", "api:copies"}
# What an id stands for, by the folder that holds it
RECORDS = {
    "agents": "mesos.Agent",
    "alerts": "reports.Alert",
    "audit": "clusters.AuditEntry",
    "containers": "mesos.Container",
    "history": "clusters.GuaranteeVersion",
    "maintenances": "clusters.Maintenance",
    "prices": "reports.Price",
    "requests": "scheduling.TenantRequest",
    "reservations": "clusters.Reservation",
    "revocations": "mesos.Revocation",
    "rounds": "scheduling.Round",
    "silences": "paging.Silence",
    "tokens": "accounts.Token",
    "versions": "clusters.GuaranteeVersion",
}


@pytest.fixture
def hidden(sandbox, cluster):
    named = f"{HIDDEN}-x"
    parts = {"nodes": [node(named)], "tenants": [tenant(named, 1)], "topologies": [topology(named, named)]}
    return sandbox(snapshot(name=HIDDEN, **parts))


@pytest.fixture
def records(hidden):
    return {label: record(apps.get_model(label), hidden) for label in sorted(set(RECORDS.values()))}


def record(model, cluster):
    """One of the cluster's rows. If it has none, the barest that can be stored."""
    fields = {field.name: field for field in model._meta.concrete_fields}
    if "cluster" in fields and (stored := model.objects.filter(cluster=cluster).first()):
        return stored
    needed = [name for name in ("cluster", "cluster_name", "started_at") if name in fields]
    needed += [name for name, f in fields.items() if not (f.primary_key or f.null or f.has_default())]
    row = model(**{name: filler(fields[name], cluster) for name in needed})
    return models.QuerySet(model).bulk_create([row])[0]  # a plain query, which needs no `writing`


def filler(field, cluster):
    if field.is_relation:
        return cluster if field.related_model is Cluster else record(field.related_model, cluster)
    if field.choices:
        return field.choices[0][0]
    if isinstance(field, models.DateTimeField):
        return timezone.now() + timedelta(days=field.creation_counter)  # so that an end follows its start
    if isinstance(field, models.CharField | models.TextField):
        return "" if field.name == "label_lines" else HIDDEN[: field.max_length]
    return {} if isinstance(field, models.JSONField) else 1


def admin(kind, clusters=None):
    if kind == "token":
        secret = create_token(name="t", role="admin", actor="test", limited_to=clusters)
        return Client(headers={"Authorization": f"Bearer {secret}"})
    account = Account(username="limited" if clusters else "whole", role="admin", limited=bool(clusters))
    client = Client()
    client.force_login(
        save_account(account=account, actor="test", clusters=clusters),
        "django.contrib.auth.backends.ModelBackend",
    )
    return client


@pytest.fixture(params=["account", "token"])
def kind(request):
    return request.param


@pytest.fixture
def limited(kind, cluster):
    return admin(kind, [cluster])


def ask(client, method, address):
    """The status and all the text of the answer. Whatever it changed is undone."""
    cookies = client.cookies.copy()
    with transaction.atomic():
        response = client.generic(method, address, b"{}", "application/json")
        body = response.getvalue().decode(errors="replace")
        transaction.set_rollback(True)
    client.cookies.clear()
    client.cookies.update(cookies)
    return response.status_code, f"{response.get('Location', '')} {body}"


def is_page(route):
    return route.name.startswith("dashboard:")


def folder_of_id(route):
    return re.search(r"([\w-]+)/<(int|uuid):", route.pattern)[1]


def test_every_route_that_names_no_cluster_or_takes_an_id_is_listed():
    assert {route.name for route in ROUTES if not route.names_a_cluster} == REFUSED | OPEN
    assert {folder_of_id(route) for route in OF_A_CLUSTER if route.takes_an_id} == RECORDS.keys()


def test_no_page_tells_apart_the_methods_that_are_left_out():
    left_out = re.compile("|".join(f'"{method}"' for method in {*METHODS} - {"GET", "POST"}))
    for source in Path(apps.get_app_config("dashboard").path).rglob("*.py"):
        assert not left_out.search(source.read_text()), source


@pytest.mark.sweep
def test_another_cluster_answers_as_one_that_does_not_exist(hidden, kind, limited, time_machine):
    time_machine.move_to(timezone.now(), tick=False)  # a page holds the time
    for route in OF_A_CLUSTER:
        for method in PAGE_METHODS if is_page(route) and kind == "token" else METHODS:
            status, text = ask(limited, method, route.address(cluster=HIDDEN))
            missing = ask(limited, method, route.address(cluster=MISSING))
            assert (status, text.replace(HIDDEN, MISSING)) == missing, (method, route)
            # A page takes no token, and may refuse a method before it looks for the cluster.
            expected = {404} if not is_page(route) else {302} if kind == "token" else {404, 405}
            assert status in expected, (method, route)


@pytest.mark.sweep
def test_its_own_cluster_answers_as_to_any_admin_and_names_no_other(records, kind, limited):
    whole = admin(kind)
    for route in OF_A_CLUSTER:
        if is_page(route) and kind == "token":
            continue
        name = "first" if "topolog" in route.pattern else "n1.example" if "host" in route.pattern else "ana"
        address = route.address(cluster="east", name=name, **IN_EAST)
        for method in PAGE_METHODS if is_page(route) else METHODS:
            status, text = ask(limited, method, address)
            assert HIDDEN not in text, (method, route)
            assert status < 500, (method, route)
            if route.name in COPIES:
                assert status == 403 or (method != "POST" and not is_page(route)), (method, route)
            elif status in (401, 403, 404):
                assert status == ask(whole, method, address)[0], (method, route)


def test_another_clusters_record_is_not_found_through_its_own(records, kind, limited):
    whole = admin(kind)
    for route in OF_A_CLUSTER:
        if not route.takes_an_id or (is_page(route) and kind == "token"):
            continue
        row = records[RECORDS[folder_of_id(route)]]
        # A guarantee's version goes by its tenant and number.
        key = (
            {"id": row.version, "tenant": row.tenant} if "<int:version>" in route.pattern else {"id": row.pk}
        )
        own, missing = (route.address(cluster="east", **one) for one in (key, key | {"id": 10**6}))
        for method in METHODS:
            status, text = ask(limited, method, own)
            assert status == ask(limited, method, missing)[0], (method, route)
            assert status >= 400 or method == "OPTIONS", (method, route)
            assert HIDDEN not in text, (method, route)
        if route.pattern.endswith(">/"):  # the id is a real one
            assert ask(whole, "GET", route.address(cluster=HIDDEN, **key))[0] != 404, route


def test_what_belongs_to_no_cluster_is_refused(hidden, kind, limited):
    ids = {"account": Account, "revoke-token": Token, "site-audit-entry": AuditEntry}
    for route in (route for route in ROUTES if route.name in REFUSED):
        model = ids.get(route.name.partition(":")[2])
        address = route.address(id=model.objects.values_list("pk", flat=True).first() or 1 if model else 1)
        statuses = {ask(limited, method, address)[0] for method in METHODS}
        assert statuses - {405} == ({302} if is_page(route) and kind == "token" else {403}), route


def test_what_is_open_names_no_other_cluster(records, kind, limited):
    limited.cookies["cluster"] = HIDDEN  # as after a visit, before the role was limited
    for route in (route for route in ROUTES if route.name in OPEN):
        address = f"/api/v1/clusters/{MISSING}" if route.name.startswith("^") else route.address()
        for method in METHODS if route.name != "api:schema" else ("GET", "POST"):  # it is slow to make
            status, text = ask(limited, method, address)
            assert HIDDEN not in text, (method, route)
            assert (status == 403) == ((method, route.name) == ("POST", "api:clusters")), (method, route)
