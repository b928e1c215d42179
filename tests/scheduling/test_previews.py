import pytest

from apps.accounts.models import Account
from apps.clusters.errors import Conflict
from apps.clusters.models import Mapping, Mode
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.edits import edit
from apps.clusters.services.lifecycle import create_sandbox
from apps.clusters.store.writing import writing
from apps.engine.changes import (
    CloseHost,
    EditTopology,
    Kill,
    RemoveSupervisor,
    SetGuarantee,
    SetSettings,
    parse_changes,
)
from apps.scheduling.analysis.forecast import Forecaster
from apps.scheduling.selectors.previews import preview
from apps.scheduling.services.changes import StaleGuarantee, VictimsDiffer, commit
from tests.support.builders import contended, snapshot, tenant, topology, worker
from tests.support.nimbus import FakeNimbus

ADMIN = Account(username="root", role="admin")
RAISE = SetGuarantee("bo", cpu=400, memory=1024)


def submitting(*args, **fields):
    return parse_changes([{"op": "submit", "topology": topology(*args, **fields)}])


def test_it_names_who_starts_and_who_is_evicted_for_whom(cluster):
    found = preview(cluster=cluster, changes=[RAISE])
    assert (found.started, found.moved, found.evicted) == (["owed"], [], ["second"])
    assert (found.details[0].for_, found.details[0].tenant, found.restarted_workers) == ("owed", "ana", 1)


def test_it_gives_utilization_before_and_after(cluster):
    ana, bo = preview(cluster=cluster, changes=[RAISE]).utilization.tenants
    assert (ana.before.utilization.cpu, ana.after.utilization.cpu) == (800 / 600, 400 / 600)
    assert (bo.before.utilization.cpu, bo.after.utilization.cpu) == (None, 1)


def test_it_stores_nothing(cluster):
    before = cluster.revision, cluster.state_id, cluster.audit.count()
    preview(cluster=cluster, changes=[RAISE, Kill("first")])
    cluster.refresh_from_db()
    assert (cluster.revision, cluster.state_id, cluster.audit.count()) == before


def test_a_killed_topology_is_not_a_victim(cluster):
    found = preview(cluster=cluster, changes=[Kill("second")])
    assert (found.killed, found.evicted, found.started) == (["second"], [], ["owed"])


def test_a_topology_that_loses_its_supervisor_for_good_is_a_victim(cluster):
    assert preview(cluster=cluster, changes=[RemoveSupervisor("n2")]).evicted == ["second"]


def test_a_drain_moves(sandbox):
    cluster = sandbox(snapshot(topologies=[topology("one")], workers=[worker("one", "n1")]))
    assert preview(cluster=cluster, changes=[CloseHost("n1.example", "drain")]).moved == ["one"]


def test_a_submission_that_would_wait_says_why(cluster):
    [effect] = preview(cluster=cluster, changes=submitting("late", "cy", cpu=150)).details
    assert (effect.kind, effect.topology) == ("waiting", "late")
    assert "short" in effect.reason


def test_a_topology_that_grows_while_it_runs_does_not_count_as_started(sandbox):
    cluster = sandbox(snapshot(topologies=[topology("one")], workers=[worker("one", "n1")]))
    [grown] = submitting("one", executors=6)
    assert (
        preview(cluster=cluster, changes=[EditTopology("one", components=grown.topology.components)]).details
        == []
    )


def test_what_the_next_round_does_anyway_is_left_out(db):
    unplanned = create_sandbox(snapshot=contended(tenants=[tenant("bo", 400, 1024)]), actor="test")
    assert preview(cluster=unplanned, changes=[SetGuarantee("cy", cpu=1)]).details == []


def test_mappings_apply_to_what_a_change_adds(cluster):
    edit(cluster=cluster, changes=[SetGuarantee("vip", cpu=400, memory=4096)], actor="test")
    with writing(cluster, trigger=None):
        Mapping.objects.create(cluster=cluster, kind="tenant", pattern="vip-*", target="vip")
    assert preview(cluster=cluster, changes=submitting("vip-1", "nobody")).started == ["vip-1"]


def test_on_hold_it_tells_now_from_later(cluster):
    found = preview(cluster=cluster, changes=[SetSettings(hold=True), RAISE])
    assert (found.evicted, found.after_hold.evicted) == ([], ["second"])


def test_it_warns_when_guarantees_exceed_the_cluster(cluster):
    found = preview(cluster=cluster, changes=[SetGuarantee("bo", 400, 1024, {"gpu": 2})])
    assert found.warnings == [
        "Guarantees add up to 10 cores, which is 2 cores more than the cluster has.",
        "Guarantees add up to 2 gpu, which is 2 gpu more than the cluster has.",
    ]
    assert preview(cluster=cluster, changes=[SetGuarantee("bo", 200, 1024)]).warnings == []


def test_it_is_planned_once_for_each_state_of_the_cluster(cluster, monkeypatch):
    calls, real = [], Forecaster.preview
    monkeypatch.setattr(Forecaster, "preview", lambda *args: calls.append(1) or real(*args))
    assert preview(cluster=cluster, changes=[RAISE]) == preview(cluster=cluster, changes=[RAISE])
    assert len(calls) == 1
    edit(cluster=cluster, changes=[Kill("second")], actor="test")
    assert preview(cluster=cluster, changes=[RAISE]).evicted == []


def test_where_storm_schedules_any_change_gets_an_estimate(db):
    cluster = FakeNimbus(contended(), Mode.SHADOW)
    cluster.round()
    found = preview(cluster=cluster.cluster, changes=[Kill("second")])
    assert (found.estimate, found.started) == (True, ["owed"])
    with pytest.raises(Conflict, match="Storm schedules"):
        commit(ADMIN, cluster=cluster.cluster, changes=[Kill("second")])


def test_changes_are_refused_if_the_victims_differ(cluster):
    edit(cluster=cluster, changes=[EditTopology("first", priority=2)], actor="test")
    with pytest.raises(VictimsDiffer, match="would evict first"):
        commit(ADMIN, cluster=cluster, changes=[RAISE], expected_evictions=["second"])
    assert read_snapshot(cluster).tenants == contended().tenants


def test_the_victims_are_checked_again_under_the_lock(cluster, monkeypatch):
    real = Forecaster.preview

    def edited_meanwhile(*args):
        monkeypatch.setattr(Forecaster, "preview", real)
        other = type(cluster).objects.get(pk=cluster.pk)
        edit(cluster=other, changes=[EditTopology("first", priority=2)], actor="test")
        return real(*args)

    monkeypatch.setattr(Forecaster, "preview", edited_meanwhile)
    with pytest.raises(VictimsDiffer):
        commit(ADMIN, cluster=cluster, changes=[RAISE], expected_evictions=["second"])


def test_one_stale_version_stops_an_edit_of_many_tenants(cluster):
    edit(cluster=cluster, changes=[SetGuarantee("bo", cpu=1)], actor="eve")
    with pytest.raises(StaleGuarantee, match="eve saved version 2"):
        commit(
            ADMIN,
            cluster=cluster,
            changes=[SetGuarantee("ana", cpu=5), RAISE],
            expected_versions={"ana": 1, "bo": 1},
        )
    assert dict(cluster.guarantees.values_list("tenant", "cpu")) == {"ana": 600, "bo": 1}
