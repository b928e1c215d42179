"""The manager of a parent divides its guarantee, and can do nothing else."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.accounts.models import Account
from apps.accounts.permissions import manages
from apps.clusters.selectors.snapshots import read_state
from tests.support.trees import org

C = "/api/v1/clusters/east/"


@pytest.fixture
def cluster(sandbox):
    return sandbox(org())


def put(name, **fields):
    return {"op": "set_guarantee", "tenant": name, **fields}


def test_only_admins_and_a_parents_manager_decide_for_a_tenant(cluster):
    def decided(**grant):
        return [name for name in ("ana", "cy", "eng") if manages(Account(**grant), cluster, name)]

    assert decided(role="admin") == ["ana", "cy", "eng"]
    assert decided(manages="eng") == ["ana"]
    assert decided(role="operator", tenant="eng") == []


def test_a_manager_moves_guarantee_between_children_and_rolls_it_back(cluster, api):
    manager = api("viewer", manages="eng")
    moved = manager.post(C + "changes/", {"changes": [put("ana", cpu=700), put("bo", cpu=100)]})
    assert moved.status_code == 200
    assert manager.post(C + "tenants/bo/guarantee/versions/1/rollback/", {}).status_code == 403
    together = manager.post(C + "tenants/bo/guarantee/versions/1/rollback/", {"together": True})
    assert together.json()["cpu"] == 400
    assert manager.put(C + "tenants/bo/guarantee/", together.json() | {"cpu": 300}).json()["cpu"] == 300


@pytest.mark.parametrize(
    "changes",
    [
        [put("ana", cpu=401)],
        [put("ana", memory=2049)],
        [put("ana", resources={"gpu": 1})],
        [put("ana", cpu=0), put("bo", cpu=800), put("ana", cpu=1)],
        [put("ana", parent=None)],
        [put("ana", parent="bo")],
        [put("ana", limit={})],
        [put("ana", isolated_nodes=1)],
        [put("eng", cpu=700)],
        [put("eng", limit=None)],
        [put("cy", cpu=0)],
        [put("cy", cpu=0, memory=0, parent="eng")],
        [put("new", parent="eng")],
        [{"op": "remove_guarantee", "tenant": "ana"}],
        [put("ana", cpu=1), {"op": "kill", "id": "first"}],
        [{"op": "set_settings", "default_limit": None}],
    ],
)
def test_a_manager_may_do_nothing_else(cluster, api, changes):
    before = read_state(cluster).policy
    assert api("viewer", manages="eng").post(C + "changes/", {"changes": changes}).status_code == 403
    assert read_state(cluster).policy == before


def test_a_rollback_cannot_undo_an_admins_limit(cluster, api):
    api().put(C + "tenants/ana/guarantee/", {"limit": {"cpu": 800}})
    manager = api("viewer", manages="eng")
    assert manager.post(C + "tenants/ana/guarantee/versions/1/rollback/", {}).status_code == 403
    assert manager.delete(C + "tenants/ana/guarantee/").status_code == 403


def test_a_rollback_to_a_parent_that_has_gone_names_the_field(cluster, api):
    api().post(C + "changes/", {"changes": [put("ana", parent=None), put("bo", parent=None)]})
    api().delete(C + "tenants/eng/guarantee/")
    refused = api().post(C + "tenants/ana/guarantee/versions/1/rollback/", {}).json()
    assert refused["detail"] == "parent: there is no tenant 'eng' to be the parent of ana"


def test_where_too_much_is_promised_a_manager_can_only_lower(cluster, api):
    api().put(C + "tenants/eng/guarantee/", {"cpu": 100})
    manager = api("viewer", manages="eng")
    assert manager.put(C + "tenants/ana/guarantee/", {"cpu": 300}).status_code == 200
    assert manager.put(C + "tenants/ana/guarantee/", {"cpu": 301}).status_code == 403


@pytest.mark.parametrize(
    ("rows", "status"),
    [("ana,700,2048,eng\nbo,100,2048,eng", 200), ("ana,700,2048,eng", 403), ("cy,0,0,eng", 403)],
)
def test_an_import_is_judged_like_any_other_change(cluster, api, rows, status):
    file = SimpleUploadedFile("teams.csv", f"tenant,cpu (%),memory (MB),parent\n{rows}".encode())
    body = {"cluster": "east", "files": [file]}
    answer = api("viewer", manages="eng").post("/api/v1/imports/", body, format="multipart")
    assert answer.status_code == status, answer.content
    assert cluster.guarantees.get(tenant="ana").cpu == (700 if status == 200 else 400)
