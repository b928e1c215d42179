"""A multitenant pool of 0 nodes isolates its tenant. A guarantee of 0 nodes alone still means no pool."""

import msgspec
import pytest
import yaml

from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.edits import edit
from apps.clusters.services.facts import replace_facts
from apps.clusters.services.lifecycle import create_sandbox
from apps.engine.changes import SetGuarantee, SetSettings, parse_changes
from apps.engine.snapshot import Tenant
from apps.scheduling.selectors import guarantees
from apps.storm.files.contents import read_contents
from apps.storm.files.pools import NODE_POOLS
from apps.storm.files.services import run_import
from apps.storm.files.source import Source
from apps.storm.publish.selectors import publication_status, published_file
from apps.storm.publish.services import enable_publishing, publish_due
from tests.engine.judge import judged
from tests.support.builders import snapshot, tenant, topology
from tests.support.publishing import observed_cluster
from tests.support.storm_ui import FakeUi, observe

EMPTY = Tenant("ana", empty_pool=True)


@pytest.fixture
def sandbox(db):
    return create_sandbox(snapshot=snapshot(scheduler="multitenant"), actor="test")


def load(name, content):
    return run_import(contents=read_contents([Source(name, content)]), name="east", by="test")


def tenants(cluster):
    cluster.refresh_from_db()
    return read_snapshot(cluster).tenants


def test_nothing_starts_in_an_empty_pool():
    pools = [tenant("ana", empty_pool=True), tenant("bo", isolated_nodes=0)]
    result = judged(scheduler="multitenant", tenants=pools, topologies=[topology("a"), topology("b", "bo")])
    assert result.running == ["b"]


def test_the_flag_is_left_out_of_json_unless_it_counts():
    for plain in Tenant("ana", empty_pool=False), Tenant("ana", isolated_nodes=2, empty_pool=True):
        assert "empty_pool" not in msgspec.to_builtins(plain)
    assert msgspec.to_builtins(EMPTY)["empty_pool"] is True


def test_a_pools_file_makes_one_and_a_snapshot_takes_it_away(sandbox):
    pools = f"{NODE_POOLS}: {{ana: 0}}".encode()
    assert [step.detail for step in load("pools.yaml", pools).steps] == ["0 isolated nodes"]
    assert tenants(sandbox) == [EMPTY]
    assert load("pools.yaml", pools).steps == []
    load("east.json", msgspec.json.encode(snapshot(scheduler="multitenant", tenants=[tenant("ana")])))
    assert tenants(sandbox) == [Tenant("ana")]


def test_a_zero_in_a_table_is_no_pool(sandbox):
    load("g.csv", b"tenant,nodes\nana,0")
    assert tenants(sandbox) == [Tenant("ana")]


def test_it_has_versions_and_can_be_rolled_back_to(sandbox):
    for change in SetGuarantee("ana", empty_pool=True), SetGuarantee("ana", isolated_nodes=2):
        edit(cluster=sandbox, changes=[change], actor="test")
    second, first = guarantees.versions(cluster=sandbox)
    assert (second.isolated_nodes, second.empty_pool) == (2, False)
    assert msgspec.json.encode(guarantees.diff(first)) == b'[{"field":"empty_pool","before":0,"after":1}]'
    edit(cluster=sandbox, changes=[guarantees.restoring(first)], actor="test")
    assert tenants(sandbox) == [EMPTY]


def test_the_api_and_the_form_set_it(sandbox, signed_in):
    admin, url = signed_in(), "/api/v1/clusters/east/tenants/ana/guarantee/"
    assert admin.put(url, {"empty_pool": True}, content_type="application/json").json()["empty_pool"] is True
    assert "0 of at most 0 supervisors" in admin.get("/clusters/east/tenants/ana/").text
    row = {"g0-tenant": "ana", "g0-version": 1, "g0-isolated_nodes": 0}
    admin.post("/clusters/east/guarantees/", row)
    assert tenants(sandbox) == [Tenant("ana")]
    admin.post("/clusters/east/guarantees/", row | {"g0-version": 2, "g0-empty_pool": "on"})
    assert tenants(sandbox) == [EMPTY]


@pytest.mark.parametrize(
    ("typed", "fields"),
    [
        ({"empty_pool": "on"}, {"isolated_nodes": 0, "empty_pool": True}),
        ({"isolated_nodes": 0}, {"isolated_nodes": 0, "empty_pool": False}),
        ({"isolated_nodes": 2}, {"isolated_nodes": 2}),
    ],
)
def test_a_what_if_sets_it(sandbox, signed_in, typed, fields):
    form = {f"guarantee-{name}": value for name, value in (typed | {"tenant": "ana"}).items()}
    page = signed_in().post("/clusters/east/preview/", form | {"add": "guarantee"})
    assert parse_changes(page.context["json"].encode()) == [SetGuarantee("ana", **fields)]


def test_the_resource_aware_scheduler_is_said_to_ignore_it(sandbox, signed_in):
    changes = [SetGuarantee("ana", empty_pool=True), SetSettings(scheduler="resource-aware")]
    edit(cluster=sandbox, changes=changes, actor="test")
    assert "have no effect" in signed_in().get("/clusters/east/tenants/ana/").text


def test_storm_reports_one_as_zero_nodes(db):
    with FakeUi("multitenant") as ui:
        owner = next(row for row in ui.replies["owner-resources"]["owners"] if row["isolatedNodes"] == 1)
        owner["isolatedNodes"] = 0
        assert tenants(observe(ui)) == [Tenant(owner["owner"], empty_pool=True)]


def test_it_is_published_and_waits_until_storm_reports_it(db, settings, tmp_path):
    settings.PUBLISH_DIR = tmp_path
    cluster = observed_cluster()
    replace_facts(cluster=cluster, facts=snapshot(scheduler="multitenant"))
    edit(cluster=cluster, changes=[SetGuarantee("ana", empty_pool=True)], actor="test")
    enable_publishing(cluster=cluster, confirmed=publication_status(cluster=cluster).digest, actor="test")
    assert yaml.safe_load(published_file(cluster=cluster))[NODE_POOLS] == {"ana": 0}
    assert [row.state for row in publication_status(cluster=cluster).rows] == ["waiting"]
    reported = [tenant("ana", empty_pool=True)]
    replace_facts(cluster=cluster, facts=snapshot(scheduler="multitenant", tenants=reported))
    publish_due()
    assert [row.state for row in publication_status(cluster=cluster).rows] == ["confirmed"]
