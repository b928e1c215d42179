import pytest
from rest_framework.test import APIClient

from apps.clusters.models import Mode
from tests.support.builders import snapshot
from tests.support.nimbus import FakeNimbus

pytestmark = pytest.mark.django_db
C = "/api/v1/clusters/east/"


@pytest.mark.parametrize("role", ["viewer", "operator", "admin"])
def test_only_admins_do_more_than_read_the_mode(api, nimbus, role):
    client = api(role)
    token = f"{C}exchange/tokens/{nimbus.cluster.tokens.get().pk}/"
    statuses = [
        client.get(C + "exchange/").status_code,
        client.post(C + "exchange/", nimbus.facts).status_code,
        client.get(C + "exchange/tokens/").status_code,
        client.post(C + "exchange/tokens/", {"name": "spare"}).status_code,
        client.get(token).status_code,
        client.delete(token).status_code,
        client.put(C + "mode/", {"mode": "shadow"}).status_code,
    ]

    assert statuses == ([200, 200, 200, 201, 200, 204, 200] if role == "admin" else [403] * 7)
    assert client.get(C + "mode/").status_code == 200


def test_the_plugins_token_is_good_for_its_own_exchange_only(nimbus):
    west = FakeNimbus(snapshot(name="west"), Mode.OBSERVED)

    assert nimbus.client.post(west.url, west.facts, format="json").status_code == 403
    for path in ("", "snapshot/", "mode/", "exchange/tokens/"):
        assert nimbus.client.get(C + path).status_code == 403
    assert APIClient().post(nimbus.url, nimbus.facts, format="json").status_code == 401


def test_a_token_works_from_when_it_is_made_until_it_is_revoked(api, nimbus):
    secret = api().post(C + "exchange/tokens/", {"name": "spare"}).json()["token"]
    nimbus.client = APIClient(headers={"Authorization": f"Bearer {secret}"})
    assert nimbus.post().status_code == 200

    listing = api().get(C + "exchange/tokens/")
    assert secret not in listing.text
    api().delete(next(token["url"] for token in listing.json()["results"] if token["name"] == "spare"))
    assert nimbus.post().status_code == 401


@pytest.mark.parametrize("query", [{"fallback_rounds": "many"}, {"fallback": "x" * 501}, {"fallback": "\0"}])
def test_a_bad_query_names_its_field(nimbus, query):
    assert nimbus.post(**query).json()["field"] in query
