"""Every route against every role. Routes are found in the schema, so a new one cannot be missed."""

import pytest
from django.db import transaction
from rest_framework.test import APIClient

from apps.accounts.models import Token
from apps.accounts.tokens import revoke_token
from tests.support.api import address, document
from tests.support.builders import topology

C = "/api/v1/clusters/east/"
RANKS = ["viewer", "tenant", "operator", "admin"]
# The least that each call needs, where that is not viewer to read and admin to write.
NEEDS = {
    "post topologies/": "tenant",
    "patch topologies/{topology}/": "tenant",
    "delete topologies/{topology}/": "tenant",
    "put supervisors/{supervisor}/": "operator",
    "delete supervisors/{supervisor}/": "operator",
    "post blacklist/": "operator",
    "delete blacklist/{host}/": "operator",
    "post drains/": "operator",
    "delete drains/{host}/": "operator",
    "post imports/": "operator",
    "post rounds/": "operator",
    "post storm/polls/": "operator",
    "patch settings/": "operator",
    "post previews/": "viewer",
    "post changes/": "tenant",
    "post brake/approval/": "operator",
    "get exchange/tokens/": "admin",
    "get exchange/tokens/{id}/": "admin",
    "get alert-routes/": "admin",
    "get alert-routes/{id}/": "admin",
    "post silences/": "operator",
    "delete silences/{id}/": "operator",
    "post closures/": "operator",
    "post maintenances/": "operator",
    "post maintenances/preview/": "viewer",
    **{f"post maintenances/{{id}}/{verb}/": "operator" for verb in ("finished", "pause", "resume", "cancel")},
    "post restarts/working/": "operator",
    "post requests/": "tenant",
    "post requests/{id}/withdraw/": "tenant",
}


def operations():
    paths = document()["paths"]
    return [
        (method, path) for path, item in paths.items() for method in item if not path.endswith("/exchange/")
    ]


def status(client, method, path):
    with transaction.atomic():
        response = getattr(client, method)(address(path), {})
        transaction.set_rollback(True)
    return response.status_code


@pytest.mark.parametrize("role", RANKS)
def test_each_role_may_call_exactly_its_routes(cluster, api, role):
    client = api("viewer", tenant="ana") if role == "tenant" else api(role)
    wrong = []
    for method, path in operations():
        name = f"{method} {path.removeprefix('/api/v1/').removeprefix('clusters/{cluster}/')}"
        needed = NEEDS.get(name, "viewer" if method == "get" else "admin")
        code = status(client, method, path)
        if (code == 403) != (RANKS.index(role) < RANKS.index(needed)) or code == 401 or code >= 500:
            wrong.append((name, code))
    assert wrong == []


def test_no_route_answers_a_stranger_a_revoked_token_or_the_plug_ins(cluster, api):
    revoked = api()
    revoke_token(token=Token.objects.get(), actor="test")
    everything = [*operations(), ("get", "/api/v1/schema/")]
    for client, expected in ((APIClient(), 401), (revoked, 401), (api(cluster=cluster), 403)):
        assert {status(client, method, path) for method, path in everything} == {expected}


def test_a_tenant_acts_on_its_own_topologies_only(cluster, api):
    bo = api("viewer", tenant="bo")
    assert bo.post(C + "topologies/", topology("mine", "bo")).status_code == 201
    assert bo.patch(C + "topologies/mine/", {"priority": 1}).status_code == 200
    assert bo.patch(C + "topologies/mine/", {"owner": "ana"}).status_code == 403
    assert bo.post(C + "topologies/", topology("forged", "ana")).status_code == 403
    assert bo.patch(C + "topologies/first/", {"owner": "bo"}).status_code == 403
    assert bo.delete(C + "topologies/first/").status_code == 403
    assert bo.delete(C + "topologies/mine/").status_code == 204


def test_an_operator_may_hold_a_cluster_but_not_choose_its_scheduler(cluster, api):
    assert api("operator").patch(C + "settings/", {"hold": True}).json()["hold"]
    assert api("operator").patch(C + "settings/", {"scheduler": "multitenant"}).status_code == 403


def test_a_signed_in_browser_needs_a_csrf_token_to_write(cluster, signed_in):
    client = signed_in("admin")
    client.handler.enforce_csrf_checks = True
    assert (client.get(C).status_code, client.delete(C).status_code) == (200, 403)
