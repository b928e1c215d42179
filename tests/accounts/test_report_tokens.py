"""The token that posts one cluster's measurements, and does nothing else."""

import re

import pytest
from django.core.management import CommandError, call_command

from apps.accounts.models import Token
from apps.accounts.tokens import authenticate_token
from apps.clusters.models import AuditEntry
from apps.storm.managed.policy_cache import newest_policy
from tests.api.test_roles import C, operations, status

MEASUREMENTS = ("post", "/api/v1/clusters/{cluster}/measurements/")


def test_no_other_route_answers_it(cluster, api):
    relay = api(role="viewer", cluster=cluster, reports_only=True)
    others = [call for call in [*operations(), ("get", "/api/v1/schema/")] if call != MEASUREMENTS]
    assert {status(relay, method, path) for method, path in others} == {403}
    assert relay.get("/metrics").status_code == 403
    assert relay.get(C).json()["detail"] == "This token is good only for posting its cluster's measurements."


def test_it_is_not_one_of_the_plug_ins_tokens(cluster, api):
    relay, plugin = api(role="viewer", cluster=cluster, reports_only=True), api(cluster=cluster)
    assert plugin.get(C + "exchange/").status_code != 403
    assert [token.reports_only for token in newest_policy("east").tokens] == [False]
    assert (relay.get(C + "exchange/").status_code, relay.post(C + "exchange/", {}).status_code) == (403, 403)
    assert [row["name"] for row in api().get(C + "exchange/tokens/").json()["results"]] == ["admin"]


def test_the_command_makes_one(cluster, capsys):
    call_command("token", "relay", "--reports-for", "east")
    token = authenticate_token(capsys.readouterr().out.strip())
    assert (token.cluster, token.reports_only) == (cluster, True)
    assert AuditEntry.objects.get(action="create_token").after == {"reports_only": True}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["west"], "No cluster is named 'west'"),
        ([""], "No cluster is named ''"),
        (["east", "--role", "admin"], "no role or tenant"),
        (["east", "--tenant", "ana"], "no role or tenant"),
    ],
)
def test_the_command_refuses_what_it_would_not_grant(cluster, words, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("token", "relay", "--reports-for", *words)
    assert not Token.objects.exists()


def test_the_page_makes_one(cluster, signed_in):
    admin, typed = signed_in("admin"), {"name": "relay", "role": "viewer", "cluster": "east"}
    assert "no role or tenant" in admin.post("/tokens/", typed | {"role": "admin"}).text
    page = admin.post("/tokens/", typed).text
    assert authenticate_token(re.search(r"fw_[\w-]+", page)[0]).reports_only
    assert "Posting measurements of east" in page
