import pytest

from apps.storm.tasks import publish_due
from tests.support.publishing import observed_cluster

URL = "/api/v1/clusters/east/publication/"


@pytest.fixture
def observed(db, settings, tmp_path):
    settings.PUBLISH_DIR = tmp_path
    return observed_cluster()


def test_an_edit_reaches_the_file_once_the_difference_is_confirmed(api, observed, tmp_path):
    admin = api()
    assert admin.get(URL + "file/").status_code == 409
    assert admin.put(URL, {"expected_digest": "stale"}).status_code == 409
    before = admin.get(URL).json()
    assert (before["enabled"], before["confirmed_by"], before["error"]) == (False, None, None)
    assert admin.put(URL, {"expected_digest": before["digest"]}).json()["enabled"]

    admin.put("/api/v1/clusters/east/tenants/ana/guarantee/", {"cpu": 800})
    publish_due()
    ana = admin.get(URL).json()["tenants"][0]
    assert (ana["state"], ana["ours"]["cpu"], ana["storm"]["cpu"]) == ("waiting", 800, 400)
    download = admin.get(URL + "file/", headers={"Accept": "application/yaml"})
    assert download.content == (tmp_path / "east-guarantees.yaml").read_bytes()
    assert b'"cpu": 800.0\n    "memory": 1024.0' in download.content

    assert admin.delete(URL).status_code == 204
    assert admin.get(URL + "file/").status_code == 409


def test_a_guarantee_never_set_here_reads_as_storms(api, observed):
    guarantee = api().get("/api/v1/clusters/east/tenants/ana/guarantee/").json()
    assert (guarantee["version"], guarantee["cpu"], guarantee["memory"]) == (0, 400, 1024)


def test_no_request_chooses_the_path(api, observed, tmp_path):
    body = {"expected_digest": api().get(URL).json()["digest"], "path": str(tmp_path / "other")}
    assert api().put(URL, body).json()["field"] == "path"
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("role", ["viewer", "operator"])
def test_others_read_and_download_but_do_not_publish(api, observed, role):
    body = {"expected_digest": api(role).get(URL).json()["digest"]}
    assert api(role).put(URL, body).status_code == 403
    api().put(URL, body)
    assert api(role).delete(URL).status_code == 403
    assert api(role).get(URL + "file/").status_code == 200


def test_a_sandbox_has_no_publication(api, cluster):
    assert api().get(URL).status_code == 409
