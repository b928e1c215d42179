import re

import pytest

from apps.accounts.tokens import authenticate_token
from apps.clusters.models import Mode
from apps.clusters.services.edits import edit
from apps.engine.changes import SetGuarantee
from apps.scheduling.models import Brake
from tests.support.builders import contended
from tests.support.nimbus import FakeNimbus

pytestmark = pytest.mark.django_db
PAGE = "/clusters/east/settings/nimbus/"


@pytest.mark.parametrize("role", ["viewer", "operator", "admin"])
def test_everyone_reads_and_only_admins_switch_or_make_tokens(signed_in, shadow, role):
    client = signed_in(role)

    assert ("Switch to managed" in client.get(PAGE).text) == (role == "admin")
    statuses = [
        client.get(PAGE + "take-over/").status_code,
        client.post(PAGE + "token/").status_code,
        client.post(PAGE + "mode/", {"mode": "managed"}).status_code,
    ]
    assert statuses == ([200, 200, 302] if role == "admin" else [403] * 3)


def test_a_token_is_shown_once_and_belongs_to_the_cluster(signed_in, shadow):
    [secret] = re.findall(r'id="secret">(\S+)<', signed_in().post(PAGE + "token/").text)

    assert authenticate_token(secret).cluster == shadow.cluster
    assert secret not in signed_in().get(PAGE).text


def test_a_takeover_evicts_only_what_was_shown(signed_in, shadow):
    edit(cluster=shadow.cluster, changes=[SetGuarantee("bo", cpu=400, memory=4096)], actor="ada")
    Brake.objects.create(cluster=shadow.cluster, chosen_share=1)
    client = signed_in()
    assert 'name="evicted" value="second"' in client.get(PAGE + "take-over/").text

    assert "would evict second" in client.post(PAGE + "mode/", {"mode": "managed"}, follow=True).text
    client.post(PAGE + "mode/", {"mode": "managed", "evicted": "second"})
    shadow.cluster.refresh_from_db()
    assert shadow.cluster.mode == Mode.MANAGED


def test_an_unknown_mode_is_refused(signed_in, shadow):
    refused = signed_in().post(PAGE + "mode/", {"mode": "turbo"})
    assert (refused.status_code, "There is no such mode." in refused.text) == (400, True)


def test_a_fallback_is_on_every_page_as_text_until_it_ends(signed_in):
    nimbus, client = FakeNimbus(contended()), signed_in("viewer")
    nimbus.round(fallback="the server answered <b>502</b>", fallback_rounds=3)
    for path in ("/clusters/east/", "/clusters/east/hosts/", PAGE):
        assert "scheduler:</strong> the server answered &lt;b&gt;502" in client.get(path).text

    nimbus.round()
    assert 'id="fallback"' not in client.get(PAGE).text


def test_an_operator_frees_a_slot_of_a_managed_cluster(signed_in):
    nimbus, client = FakeNimbus(contended()), signed_in("operator")
    assert "Free slot" in client.get("/clusters/east/hosts/n2.example/").text

    client.post("/clusters/east/supervisors/free-slot/", {"supervisor": "n2", "port": 6700})

    assert [worker["topology"] for worker in nimbus.round()["plan"]["workers"]] == ["first"]
