import pytest
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.errors import Conflict
from apps.clusters.models import AuditEntry, Cluster, Mapping, Mode
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.edits import edit
from apps.clusters.services.facts import mark_stale, replace_facts
from apps.clusters.services.lifecycle import create_cluster, create_sandbox, delete_cluster
from apps.clusters.services.loans import set_loans
from apps.clusters.store import reading
from apps.clusters.store.writing import writing
from apps.engine.changes import SetGuarantee, parse_changes
from apps.engine.validation import InputError
from tests.support.builders import contended, node, snapshot, tenant, topology, worker

pytestmark = pytest.mark.django_db


def make(cluster, *changes):
    return edit(cluster=cluster, changes=parse_changes(list(changes)), actor="ana", note="why")


def connected(mode):
    cluster = create_cluster(name="east", mode=mode, actor="test")
    replace_facts(cluster=cluster, facts=contended())
    return cluster


def test_a_snapshot_comes_back_from_the_database_whole():
    now = timezone.now()
    given = snapshot(
        nodes=[node("n1", resources={"gpu.count": 1.5}, revocable={"cpu": 10}), node("n2")],
        settings={"min_worker_cpu": 5, "priority_strategy": "fifo", "hold": True, "drain_batch": 2},
        tenants=[tenant("ana", 1.001, 2, resources={"gpu.count": 1}, isolated_nodes=1)],
        topologies=[
            topology("t", name="T", uptime=12.5, favored_hosts=["x"], shared_memory={"m": {"on_heap": 1}})
        ],
        workers=[worker("t", "n1") | {"cpu": 3}],
        blacklist=["gone"],
        suspect=["n1.example"],
        draining=["n2.example"],
    )
    cluster = create_sandbox(snapshot=given, actor="test", now=now)
    reading._recent.clear()
    assert read_snapshot(cluster, now=now) == given


def test_an_edit_raises_the_revision_and_is_audited(cluster):
    [entry] = make(cluster, {"op": "set_guarantee", "tenant": "ana", "cpu": 800})
    assert cluster.revision == cluster.planned_revision + 1
    assert (entry.actor, entry.action, entry.target, entry.note) == ("ana", "set_guarantee", "ana", "why")
    assert (entry.before["cpu"], entry.after["cpu"], entry.after["memory"]) == (600, 800, 4096)
    assert cluster.tenants.get(name="ana").cpu_utilization == 1
    assert [v.cpu for v in cluster.guarantee_versions.filter(tenant="ana").order_by("version")] == [600, 800]


def test_an_edit_that_changes_nothing_leaves_no_trace(cluster):
    assert (
        make(cluster, {"op": "set_guarantee", "tenant": "ana", "cpu": 600}, {"op": "open_host", "host": "x"})
        == []
    )
    assert cluster.revision == cluster.planned_revision


@pytest.mark.parametrize(
    "bad",
    [
        {"op": "kill", "id": "nobody"},
        {"op": "close_host", "host": "h", "as": "drain", "expires": "2001-01-01T00:00:00Z"},
    ],
)
def test_one_bad_change_undoes_the_others(cluster, bad):
    now = timezone.now()
    before, audited = read_snapshot(cluster, now=now), AuditEntry.objects.count()
    with pytest.raises(InputError, match=r"changes\[2\]"):
        make(cluster, {"op": "set_guarantee", "tenant": "bo", "cpu": 1}, {"op": "kill", "id": "first"}, bad)
    assert (read_snapshot(cluster, now=now), AuditEntry.objects.count()) == (before, audited)


def test_changes_built_in_code_are_held_to_the_formats_bounds(cluster):
    with pytest.raises(InputError, match="cpu"):
        edit(cluster=cluster, changes=[SetGuarantee("ana", cpu=-1)], actor="ana")


def test_a_closed_host_keeps_the_fields_that_a_later_change_leaves_out(cluster):
    make(cluster, {"op": "close_host", "host": "n1.example", "as": "blacklist", "reason": "disk"})
    make(cluster, {"op": "close_host", "host": "n1.example", "as": "drain"})
    assert list(cluster.closed_hosts.values_list("kind", "reason", "workers_when_closed")) == [
        ("drain", "disk", 1)
    ]
    assert cluster.supervisors.get(key="n1").status == "draining"


def test_a_resubmitted_topology_starts_its_uptime_again(cluster):
    make(cluster, {"op": "kill", "id": "first"}, {"op": "submit", "topology": topology("first")})
    assert cluster.topologies.get(key="first").uptime < 900


def test_an_unchanged_poll_raises_no_revision_and_ends_staleness():
    cluster = connected(Mode.OBSERVED)
    mark_stale(cluster=cluster, cause="down")
    later = contended()
    later = replace(later, topologies=[replace(t, uptime=t.uptime + 15) for t in reversed(later.topologies)])
    assert not replace_facts(cluster=cluster, facts=later)
    assert (cluster.revision, cluster.stale_cause) == (1, "")


def test_our_guarantee_is_not_in_effect_on_an_observed_cluster_but_for_a_mapped_tenant():
    cluster = connected(Mode.OBSERVED)
    with writing(cluster, trigger=None):
        cluster.mappings.create(kind=Mapping.Kind.TENANT, pattern="sec*", target="cy")
    make(cluster, *({"op": "set_guarantee", "tenant": name, "cpu": 1} for name in ("ana", "cy")))
    assert dict(cluster.tenants.values_list("name", "guarantee_cpu")) == {"ana": 600, "bo": 0, "cy": 1}
    with pytest.raises(Conflict, match="Storm schedules east"):
        make(cluster, {"op": "kill", "id": "first"})


def test_a_managed_clusters_override_outlives_polls_and_a_resubmission():
    cluster = connected(Mode.MANAGED)
    make(cluster, {"op": "edit_topology", "id": "owed", "priority": 3})
    replace_facts(cluster=cluster, facts=snapshot(topologies=[topology("owed-2", name="owed")]))
    assert [(t.id, t.priority) for t in read_snapshot(cluster).topologies] == [("owed-2", 3)]
    with pytest.raises(Conflict, match="Nimbus sets max_heap"):
        make(cluster, {"op": "edit_topology", "id": "owed-2", "max_heap": 1})


def test_a_loan_is_shared_exactly_between_a_hosts_supervisors(sandbox):
    cluster = sandbox(snapshot(nodes=[node(name, host="h") for name in "abc"]))
    assert set_loans(cluster=cluster, loans={"h": (100, 0)})
    assert [s.revocable for s in read_snapshot(cluster).supervisors] == [
        {"cpu": n} for n in (33.333, 33.333, 33.334)
    ]
    assert not set_loans(cluster=cluster, loans={"h": (100, 0)})


def test_a_stored_cluster_is_never_overwritten(cluster):
    with pytest.raises(Conflict):
        create_sandbox(snapshot=snapshot(), actor="test")


def test_the_audit_outlives_its_cluster(cluster):
    delete_cluster(cluster=cluster, actor="ana")
    assert not Cluster.objects.exists()
    assert [e.action for e in AuditEntry.objects.filter(cluster_name="east")] == [
        "delete_cluster",
        "create_cluster",
    ]
