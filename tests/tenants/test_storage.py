"""Parents and limits through edits, versions, the audit, copies and every mode."""

import pytest

from apps.clusters.models import Mode
from apps.clusters.selectors.snapshots import read_snapshot, read_state
from apps.clusters.store.writing import rebuild
from apps.dashboard.audit_wording import describe
from apps.engine.snapshot import Limit
from tests.support.builders import contended, tenant
from tests.support.nimbus import FakeNimbus
from tests.support.trees import org

C = "/api/v1/clusters/east/"


@pytest.fixture
def cluster(sandbox):
    return sandbox(org(settings={"default_limit": {"cpu": 100, "memory": 9000}}))


def test_a_tree_survives_storing_copying_and_rebuilding(cluster, api):
    assert api().post(C + "copies/", {"name": "copy"}).status_code == 201
    for name in ("east", "copy"):
        stored = api().get(f"/api/v1/clusters/{name}/snapshot/").json()
        assert [t.get("parent") for t in stored["tenants"]] == ["eng", "eng", None, None]
        assert [t.get("limit") for t in stored["tenants"]] == [None, None, None, {"cpu": 800}]
        assert stored["settings"]["default_limit"] == {"cpu": 100, "memory": 9000}
    assert not rebuild(cluster)


def test_a_tenant_has_its_own_figures_and_those_of_its_subtree(sandbox, api):
    cluster = sandbox(org(settings={"default_limit": {"memory": 3000}}))
    found = {t["name"]: t for t in api().get(C + "tenants/").json()["results"]}
    eng, ana = found["eng"], found["ana"]
    assert (eng["guarantee"]["cpu"], eng["own_guarantee"]["cpu"], eng["used"]["cpu"]) == (800, 0, 0)
    assert (eng["subtree"]["used"]["cpu"], eng["subtree"]["running"], eng["children"]) == (800, 2, 2)
    assert (ana["classes"]["borrowed"]["cpu"], eng["subtree"]["classes"]["borrowed"]["cpu"]) == (400, 0)
    assert (ana["parent"], ana["limit"], ana["limit_is_default"]) == ("eng", {"memory": 3000}, True)
    assert found["cy"]["limit"] == {"memory": 4096}  # never below its guarantee
    assert [t["name"] for t in api().get(C + "tenants/?parent=eng").json()["results"]] == ["ana", "bo"]
    assert cluster.totals.guarantees.cpu == 1200
    assert api().get(C + "guarantees/warnings/").json() == {"warnings": []}


def test_children_share_a_parent_that_has_promised_too_much(sandbox, api):
    tenants = [tenant("ana", 800, 2048, parent="eng"), tenant("eng", 600, 4096), tenant("bo", 100)]
    cluster = sandbox(org(tenants=tenants))
    assert (cluster.totals.classes["guaranteed"].cpu, cluster.totals.classes["borrowed"].cpu) == (600, 200)
    warnings = [
        "The guarantees of eng's children add up to 8 cores, which is more than its own 6 cores.",
        "A guarantee covers nothing unless it has both CPU and memory: bo (no memory).",
    ]
    assert api().get(C + "guarantees/warnings/").json()["warnings"] == warnings
    change = {"op": "set_guarantee", "tenant": "bo", "cpu": 200}
    assert api().post(C + "previews/", {"changes": [change]}).json()["warnings"] == warnings


def test_a_move_and_a_limit_are_versioned_audited_and_rolled_back(cluster, api):
    admin, address = api(), C + "tenants/cy/guarantee/"
    saved = admin.put(address, {"parent": "eng", "limit": {"cpu": "6 cores"}}).json()
    assert (saved["parent"], saved["limit"], saved["version"]) == ("eng", {"cpu": 600}, 2)
    assert admin.put(address, saved).json() == saved
    assert sorted(describe(cluster.audit.first(), most_items=5)) == [  # PostgreSQL reorders JSON's keys
        ("limit CPU", "– → 6 cores"),
        ("parent", "– → eng"),
    ]
    admin.put(address, {"limit": {}})
    assert ("limit", "– → uncapped") in describe(cluster.audit.first(), most_items=5)
    assert [version["tree_diff"] for version in admin.get(address + "versions/").json()["results"]] == [
        [{"field": "limit", "before": {"cpu": 600}, "after": {}}],
        [
            {"field": "parent", "before": None, "after": "eng"},
            {"field": "limit", "before": None, "after": {"cpu": 600}},
        ],
        [],
    ]
    back = admin.post(address + "versions/1/rollback/", {}).json()
    assert (back["parent"], back["limit"]) == (None, None)


@pytest.mark.parametrize(
    ("name", "body", "words"),
    [
        ("eng", {"parent": "ana"}, "cycle"),
        ("ana", {"parent": "nobody"}, "no tenant 'nobody'"),
        ("ana", {"limit": {"cpu": 399}}, "below its guarantee"),
        ("eng", {"cpu": 801}, "below its guarantee"),
        ("ana", {"limit": {"cpu": "lots"}}, "not an amount"),
        ("ana", {"limit": {"cores": 1}}, "cores"),
    ],
)
def test_a_bad_tree_is_refused_and_changes_nothing(cluster, api, name, body, words):
    before = read_snapshot(cluster).tenants
    answer = api().put(f"{C}tenants/{name}/guarantee/", body)
    assert (answer.status_code, words in answer.content.decode()) == (400, True)
    assert read_snapshot(cluster).tenants == before


def test_the_default_limit_is_an_admins_setting(cluster, api):
    assert api("operator").patch(C + "settings/", {"default_limit": None}).status_code == 403
    assert api().patch(C + "settings/", {"default_limit": None}).json()["default_limit"] is None
    assert api().patch(C + "settings/", {"default_limit": {"cpu": 0}}).json()["default_limit"] == {"cpu": 0}
    assert describe(cluster.audit.first(), most_items=5) == [("default limit CPU", "– → 0 cores")]


@pytest.mark.parametrize("mode", [Mode.SHADOW, Mode.MANAGED])
def test_a_live_cluster_keeps_the_tree_which_only_our_own_rounds_follow(db, api, mode):
    nimbus = FakeNimbus(contended(), mode)
    nimbus.round()
    changes = [
        {"op": "set_guarantee", "tenant": "eng", "cpu": 900, "memory": 9000, "limit": {"cpu": "9 cores"}},
        {"op": "set_guarantee", "tenant": "ana", "parent": "eng"},
        {"op": "set_settings", "default_limit": {"cpu": 5000}},
    ]
    answer = api().post(C + "changes/", {"changes": changes}).json()
    api().put(C + "tenants/bo/guarantee/", {"cpu": 0})
    nimbus.round()
    state, ours = read_state(nimbus.cluster), mode == Mode.MANAGED
    assert state.policy.settings.default_limit == Limit(5000)
    assert {t.name: t.parent for t in state.policy.guarantees}["ana"] == "eng"
    assert any(t.parent or t.limit for t in state.planner_input.tenants) == ours
    assert bool(state.planner_input.settings.default_limit) == ours
    assert any("Storm knows no parents" in warning for warning in answer["warnings"]) != ours
    eng = api().get(C + "tenants/eng/").json()
    assert (eng["guarantee"]["cpu"], eng["subtree"]["used"]["cpu"]) == (900 if ours else 600, 800)
