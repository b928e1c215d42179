import io
import json

import msgspec
import pytest
from django.core.management import CommandError, call_command

from apps.clusters.models import AuditEntry, Cluster, Mode
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.facts import replace_facts
from apps.clusters.services.lifecycle import create_cluster
from apps.clusters.services.loans import set_loans
from tests.support.builders import document, snapshot, tenant, topology, worker
from tests.support.needs import shared

pytestmark = pytest.mark.django_db

EAST = json.dumps(
    document(
        tenants=[tenant("ana", 400, 1024)], topologies=[topology("t", uptime=9)], workers=[worker("t", "n1")]
    )
)
TABLE = "tenant,cpu\nana,800"


@pytest.fixture
def load(tmp_path):
    def run(files, *arguments, **options):
        for name, text in files.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        out = io.StringIO()
        call_command(
            "load", *(tmp_path / name for name in files), *arguments, stdout=out, stderr=out, **options
        )
        return out.getvalue()

    return run


def stored(name="east"):
    return read_snapshot(Cluster.objects.get(name=name))


def marks():
    return list(Cluster.objects.values_list("revision", "state_id")), AuditEntry.objects.count()


def test_a_snapshot_makes_a_sandbox_with_its_workers(load):
    assert load({"a.json": EAST}).endswith("east (a new sandbox): 4 added.\n")
    assert [(w.topology, w.supervisor) for w in stored().workers] == [("t", "n1")]


@pytest.mark.parametrize(
    "names",
    [
        ["cases/shared-memory.json"],
        ["cases/revoke.json", "storm/data/config/user-resource-pools.yaml", "storm/data/flux/tck.yaml"],
        ["cases/spread-and-separate.json"],
        ["cases/drain-needs-room.json"],
        ["clusters/production-3.json"],
        ["storm/data/config/storm-numa.yaml", "storm/data/flux/news-crawl/conf/crawler.flux"],
        ["storm/data/config/storm-comments-only.yaml"],
    ],
)
def test_loading_again_changes_nothing(load, names):
    paths = [shared(name) for name in names]
    load({}, *paths)
    before = marks()
    assert load({}, *paths).endswith(": nothing changed.\n")
    assert marks() == before


def test_a_loan_is_not_undone_by_loading_again(load):
    load({"a.json": EAST})
    set_loans(cluster=Cluster.objects.get(), loans={"n1.example": (100, 512)})
    assert load({"a.json": EAST}) == "east: nothing changed.\n"


def test_other_files_go_to_the_only_cluster_or_the_named_one(load):
    load({"a.json": EAST})
    assert "change guarantee ana: CPU 4 cores → 8 cores" in load({"g.csv": TABLE})
    assert "g.csv" in AuditEntry.objects.first().note
    load({"g.csv": TABLE}, "--cluster", "west")
    assert [(t.cpu, t.memory) for name in ("east", "west") for t in stored(name).tenants] == [
        (800, 1024),
        (800, 0),
    ]
    with pytest.raises(CommandError, match="Say which cluster these files are for: east, west"):
        load({"g.csv": TABLE})


def test_several_snapshots_make_several_clusters(load):
    load({"a.json": EAST, "b.json": json.dumps(document(name="west"))})
    assert [cluster.name for cluster in Cluster.objects.all()] == ["east", "west"]


def test_a_dry_run_stores_nothing(load):
    assert "add supervisor n1" in load({"a.json": EAST}, "--dry-run")
    assert not Cluster.objects.exists()


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({"a.json": EAST, "g.csv": "tenant,cpu\nana,x"}, [], "g.csv, line 2: cpu 'x' is not a number"),
        ({"a.json": EAST, "t.yaml": "spouts: [{id: s, parallelism: x}]"}, [], "t.yaml, line 1: parallelism"),
        ({"a.json": EAST, "b.json": json.dumps(document())}, [], "b.json: names its cluster east, as"),
        ({"a.json": EAST}, ["--cluster", "no good"], "must be 1 to 64 letters"),
        ({}, ["absent.json"], "absent.json: cannot be read: No such file"),
    ],
)
def test_one_bad_file_exits_2_and_imports_nothing(load, files, arguments, message):
    with pytest.raises(CommandError, match=message) as caught:
        load(files, *arguments)
    assert caught.value.returncode == 2
    assert not Cluster.objects.exists()


def test_serve_keeps_a_stored_cluster(load):
    load({"a.json": EAST}, keep_stored=True)
    load({"g.csv": TABLE})
    before = marks()
    assert "Kept the stored cluster east" in load({"a.json": EAST}, keep_stored=True)
    assert marks() == before


def test_an_observed_cluster_takes_guarantees_as_policy_and_nothing_else(load):
    cluster = create_cluster(name="east", mode=Mode.OBSERVED, actor="test")
    replace_facts(cluster=cluster, facts=snapshot(tenants=[tenant("ana", 400, 1024)]))
    assert "only its guarantees are read" in load(
        {"g.csv": TABLE, "storm.yaml": "supervisor.cpu.capacity: 1"}
    )
    assert list(cluster.guarantees.values_list("cpu", "memory")) == [(800, 1024)]
    assert (stored().tenants[0].cpu, len(stored().supervisors)) == (400, 2)
    with pytest.raises(CommandError, match="takes only guarantees"):
        load({"a.json": EAST})


def test_an_exported_snapshot_does_not_bring_its_loans_back_as_capacity(load):
    load({"a.json": EAST})
    set_loans(cluster=Cluster.objects.get(), loans={"n1.example": (200, 0)})
    exported = msgspec.json.encode(stored()).decode()
    assert "revocable" in exported
    assert load({"b.json": exported}).endswith("nothing changed.\n")


def test_a_new_cluster_counts_slots_unless_its_files_say_otherwise(load):
    assert "Storm's default is assumed" in load({"storm.yaml": "ui.port: 8080"}, "--cluster", "east")
    assert stored().scheduler == "multitenant"


def test_a_snapshot_that_nimbus_would_refuse_loads_with_a_warning(load):
    heavy = {
        "id": "t",
        "owner": "ana",
        "components": [{"id": "s", "executors": 1, "on_heap": 500, "off_heap": 500}],
    }
    assert "Nimbus would refuse to submit 't'" in load({"a.json": json.dumps(document(topologies=[heavy]))})
    assert stored().topologies[0].max_heap == 768


def test_prune_lists_every_guarantee_that_the_file_lacks_and_removes_it(load):
    many = [tenant(f"old-{n}", n) for n in range(30)]
    load({"a.json": json.dumps(document(tenants=[tenant("ana", 1), tenant("bo", 2), *many]))})
    table = {"g.csv": "tenant,cpu\nana,800\nbo,"}

    before = marks()
    listed = load(table, "--prune", "--dry-run")
    assert marks() == before
    said = load(table, "--prune")

    for old in many:
        assert f"remove guarantee {old['name']}:" in listed
        assert f"remove guarantee {old['name']}:" in said
    assert {tenant.name: tenant.cpu for tenant in stored().tenants} == {"ana": 800, "bo": 2}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"t.yaml": "name: clicks\nspouts: [{id: read}]"}, "holds no guarantees"),
        ({"g.csv": "tenant,cpu\neu,1"}, "no tenant 'ads' to be the parent of eu; pruning removes"),
    ],
)
def test_a_prune_that_cannot_be_meant_changes_nothing(load, files, message):
    load({"a.json": json.dumps(document(tenants=[tenant("ads"), tenant("eu", parent="ads")]))})
    before = marks()
    with pytest.raises(CommandError, match=message):
        load(files, "--prune")
    assert marks() == before
