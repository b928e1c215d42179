import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.clusters.models import Cluster
from tests.support.builders import document

TABLE = {"g.csv": "tenant,cpu,memory\nbo,4 cores,1 GiB"}
FLUX = {"t.yaml": "name: clicks\nspouts: [{id: read}]"}


def send(client, files, **fields):
    uploads = [SimpleUploadedFile(name, text.encode()) for name, text in files.items()]
    return client.post("/api/v1/imports/", {"files": uploads, **fields}, format="multipart")


def test_a_dry_run_lists_the_changes_that_the_import_then_makes(api, cluster):
    preview = send(api(), TABLE, dry_run=True).json()
    assert [step["change"] for step in preview["steps"]] == [
        {"op": "set_guarantee", "tenant": "bo", "cpu": 400, "memory": 1024}
    ]
    assert (preview["effects"]["started"], preview["effects"]["evicted"]) == (["owed"], ["second"])
    assert cluster.guarantees.get(tenant="bo").cpu == 0
    assert send(api(), TABLE, expected_digest=preview["digest"]).json() == preview
    assert cluster.guarantees.get(tenant="bo").cpu == 400
    assert send(api(), TABLE).json()["summary"] == "nothing changed"


def test_a_preview_that_is_out_of_date_is_refused(api, cluster):
    digest = send(api(), TABLE, dry_run=True).json()["digest"]
    send(api(), {"g.csv": "tenant,cpu\nbo,1"})
    assert send(api(), TABLE, expected_digest=digest).status_code == 409
    assert cluster.guarantees.get(tenant="bo").cpu == 1


def test_a_new_name_makes_a_sandbox(api):
    answer = send(api(), {"a.json": json.dumps(document())} | FLUX, cluster="west", owner="ads").json()
    assert (answer["cluster"], answer["new"]) == ("west", True)
    assert Cluster.objects.get().topologies.get().owner == "ads"


@pytest.mark.parametrize(
    ("role", "statuses"),
    [("viewer", [403, 403, 403]), ("operator", [200, 403, 403]), ("admin", [200, 200, 200])],
)
def test_each_change_needs_its_own_role(api, cluster, role, statuses):
    imports = [(FLUX, "east"), (TABLE, "east"), (FLUX, "west")]
    assert [send(api(role), files, cluster=name).status_code for files, name in imports] == statuses


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (TABLE | {"s.yaml": "ui.port: %port%"}, "s.yaml, line 1: this is a template"),
        ({"a.csv": ""}, "a.csv: is empty"),
        ({f"{n}.csv": "x" for n in range(101)}, "at most 100"),
        ({}, "required"),
    ],
)
def test_a_bad_upload_is_a_400_that_imports_nothing(api, cluster, files, message):
    response = send(api(), files)
    assert (response.status_code, response.json()["field"]) == (400, "files")
    assert message in response.json()["detail"]
    assert cluster.guarantees.get(tenant="bo").cpu == 0


def test_an_upload_cannot_include_a_file_of_the_server(api, cluster, tmp_path):
    (tmp_path / "more.yaml").write_text("name: secret")
    response = send(api(), {"t.yaml": f"{FLUX['t.yaml']}\nincludes: [{{file: {tmp_path}/more.yaml}}]"})
    assert "was not found" in response.json()["detail"]


def test_an_exported_tree_brings_a_cluster_back_to_what_it_was(api, cluster):
    tree = "default_limit: {cpu: 900}\nguarantees: {ads: {limit: {cpu: 1000}}, ana: {parent: ads, cpu: 600}}"
    assert send(api(), {"t.yaml": tree}, prune=True).json()["summary"] == "1 added, 2 changed, 1 removed"
    address = f"/api/v1/clusters/{cluster.name}/guarantees/file/"
    exported = api("viewer").get(address).content.decode()
    send(api(), {"t.yaml": "default_limit:\nguarantees: {cy: {cpu: 5}, ana: {parent: cy}}"})

    listed = send(api(), {"t.yaml": exported}, prune=True, dry_run=True).json()
    assert [step["name"] for step in listed["steps"] if step["action"] == "remove"] == ["cy"]
    assert send(api("operator"), {"t.yaml": exported}, prune=True).status_code == 403
    send(api(), {"t.yaml": exported}, prune=True, expected_digest=listed["digest"])

    assert api("viewer").get(address).content.decode() == exported
