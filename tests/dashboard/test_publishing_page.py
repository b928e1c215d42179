import pytest

from apps.clusters.services.edits import edit
from apps.clusters.services.facts import replace_facts
from apps.engine.changes import SetGuarantee
from apps.storm.models import Publication
from tests.support.builders import snapshot, tenant
from tests.support.publishing import observed_cluster

URL = "/clusters/east/settings/publishing/"


@pytest.fixture
def observed(db, settings, tmp_path):
    settings.PUBLISH_DIR = tmp_path
    return observed_cluster()


def confirm(client):
    return client.post(URL + "confirm/", {"confirmed": client.get(URL).context["status"].digest})


def test_an_edit_is_never_shown_as_in_effect_before_storm_has_it(signed_in, observed):
    admin = signed_in()
    edit(cluster=observed, changes=[SetGuarantee("ana", cpu=800)], actor="test")
    assert "not published" in admin.get("/clusters/east/tenants/ana/").text
    assert admin.get(URL + "file/").status_code == 404
    confirm(admin)
    assert ">waiting<" in admin.get("/clusters/east/tenants/ana/").text
    assert '"cpu": 800.0' in admin.get(URL + "file/").text
    admin.post(URL + "stop/")
    assert not Publication.objects.exists()


def test_drift_shows_on_every_page(signed_in, observed):
    confirm(signed_in())
    assert "Drift:" not in signed_in("viewer").get("/clusters/east/hosts/").text
    replace_facts(cluster=observed, facts=snapshot(tenants=[tenant("ana", 1, 1024), tenant("bo", 200, 1024)]))
    assert "Storm’s guarantee for 1 tenant is not" in signed_in("viewer").get("/clusters/east/hosts/").text
    assert "Publish again" in signed_in().get(URL).text


def test_a_stale_confirmation_becomes_a_message(signed_in, observed):
    response = signed_in().post(URL + "confirm/", {"confirmed": "stale"}, follow=True)
    assert "Review the difference again" in response.text


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_only_an_admin_publishes(signed_in, observed, role):
    assert "Confirm and publish" not in signed_in(role).get(URL).text
    assert confirm(signed_in(role)).status_code == 403
    assert signed_in(role).post(URL + "stop/").status_code == 403


def test_a_sandbox_has_no_such_page(signed_in, cluster):
    assert signed_in().get(URL).status_code == 404


def test_a_generic_resource_is_never_called_confirmed(signed_in, observed):
    admin = signed_in()
    confirm(admin)
    edit(cluster=observed, changes=[SetGuarantee("ana", resources={"gpu.count": 2})], actor="test")
    assert "Storm cannot confirm gpu.count" in admin.get(URL).text
    assert "cannot be confirmed" in admin.get("/clusters/east/tenants/ana/").text
