"""Guarantees that were saved together roll back together."""

import pytest

from apps.clusters.services.edits import edit
from apps.engine.changes import SetGuarantee
from tests.support.forms import form_with
from tests.support.pages import url, words
from tests.support.publishing import observed_cluster

ROLLBACK = "/api/v1/clusters/east/tenants/bo/guarantee/versions/1/rollback/"
BEFORE, AFTER = {"ana": 600, "bo": 0}, {"ana": 700, "bo": 100, "cy": 50}


def cpus(cluster):
    return dict(cluster.guarantees.values_list("tenant", "cpu"))


def press(client, cluster, tenant, version, **button):
    versions = cluster.guarantee_versions.filter(tenant=tenant)
    address = url("roll-back", versions.get(version=version).pk)
    return client.post(address, {"seen": versions.count(), **button}, follow=True)


@pytest.fixture
def saved(cluster):
    edit(cluster=cluster, changes=[SetGuarantee(name, cpu) for name, cpu in AFTER.items()], actor="eve")
    return cluster


@pytest.mark.parametrize(("version", "button"), [(1, "together"), (2, "undo")])
def test_the_page_undoes_the_whole_save_as_one_change_after_one_preview(saved, signed_in, version, button):
    admin, revision = signed_in(), saved.revision
    asked = press(admin, saved, "bo", version, **{button: ""})
    assert ("This makes 3 changes together" in words(asked), cpus(saved)) == (True, AFTER)
    done = admin.post(url("confirm"), form_with(asked, "edit"), follow=True)
    assert "Rolled back 3 guarantees together." in words(done)
    saved.refresh_from_db()
    assert (cpus(saved), saved.revision) == (BEFORE, revision + 1)


def test_one_tenant_can_still_roll_back_alone(saved, signed_in):
    press(signed_in(), saved, "bo", 1)
    assert cpus(saved) == AFTER | {"bo": 0}


def test_a_later_edit_of_another_tenant_is_not_lost(saved, signed_in):
    edit(cluster=saved, changes=[SetGuarantee("ana", 750)], actor="eve")
    assert "ana, which has been saved again" in words(press(signed_in(), saved, "bo", 1, together=""))
    assert cpus(saved) == AFTER | {"ana": 750}


def test_undoing_a_first_guarantee_goes_back_to_storms_own(signed_in):
    cluster, admin = observed_cluster(), signed_in()
    edit(cluster=cluster, changes=[SetGuarantee("ana", 900), SetGuarantee("new", 100)], actor="eve")
    admin.post(url("confirm"), form_with(press(admin, cluster, "ana", 1, undo=""), "edit"))
    assert cpus(cluster) == {"ana": 400}


@pytest.mark.parametrize(("body", "expected"), [({}, AFTER | {"bo": 0}), ({"together": True}, BEFORE)])
def test_the_api_rolls_back_together_only_if_asked(saved, api, body, expected):
    assert api().post(ROLLBACK, body).status_code == 200
    assert cpus(saved) == expected
