import pytest

from apps.accounts.models import Account
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import read_state
from apps.clusters.services.edits import edit
from apps.clusters.services.loans import set_loans
from apps.engine.changes import EditTopology, Kill, SetGuarantee, SetSettings
from apps.scheduling.selectors.brake import brake_of
from apps.scheduling.selectors.previews import held_back, preview
from apps.scheduling.services.brake import plan_round, set_share
from apps.scheduling.services.changes import VictimsDiffer, approve
from apps.scheduling.services.rounds import run_round
from tests.support.builders import contended, node, snapshot, topology, worker
from tests.support.nimbus import FakeNimbus

OPERATOR = Account(username="olu", role="operator")
RAISE = SetGuarantee("bo", cpu=400, memory=1024)


def after(cluster, *changes):
    """The topologies that run once the changes have had their round."""
    edit(cluster=cluster, changes=changes, actor="test")
    run_round(cluster.pk)
    cluster.refresh_from_db()
    assert cluster.planned_revision == cluster.revision
    return set(cluster.topologies.filter(state="running").values_list("key", flat=True))


@pytest.fixture
def tripped(cluster):
    set_share(cluster=cluster, share=0.2, actor="test")
    assert after(cluster, RAISE) == {"first", "second"}
    return cluster


def test_it_is_off_in_a_sandbox(cluster):
    assert (after(cluster, RAISE), cluster.hold) == ({"first", "owed"}, False)


def test_exactly_the_share_is_allowed(cluster):
    set_share(cluster=cluster, share=0.5, actor="test")
    assert after(cluster, RAISE) == {"first", "owed"}


def test_a_larger_plan_puts_the_cluster_on_hold_and_is_audited(tripped):
    entry = tripped.audit.first()
    assert (tripped.hold, brake_of(cluster=tripped).tripped, entry.actor) == (True, True, "brake")
    assert entry.note == "The plan would restart 1 of 2 workers. The brake, at 20%, allows 0."
    assert held_back(cluster=tripped).evicted == ["second"]


def test_a_preview_predicts_it(cluster):
    set_share(cluster=cluster, share=0.2, actor="test")
    found = preview(cluster=cluster, changes=[RAISE])
    assert (found.evicted, found.after_hold.evicted) == ([], ["second"])
    assert "1 of 2 workers" in found.brake


def test_free_room_is_still_used_on_hold(tripped):
    assert (after(tripped, Kill("second")), tripped.hold) == ({"first", "owed"}, True)


def test_an_approval_is_good_for_one_plan(tripped):
    approve(OPERATOR, cluster=tripped, expected_evictions=["second"])
    assert (after(tripped), tripped.hold) == ({"first", "owed"}, False)
    assert after(tripped, Kill("first")) == {"second", "owed"}
    edit(cluster=tripped, changes=[SetGuarantee("ana", cpu=0, memory=0)], actor="test")
    assert preview(cluster=tripped, changes=[SetGuarantee("bo", cpu=800), *bigger("owed")]).brake


def bigger(key):
    [component] = snapshot(topologies=[topology(key, executors=8)]).topologies[0].components
    return [EditTopology(key, components=[component])]


def test_an_approval_is_refused_if_the_victims_differ(tripped):
    after(tripped, EditTopology("first", priority=2))
    with pytest.raises(VictimsDiffer):
        approve(OPERATOR, cluster=tripped, expected_evictions=["second"])
    assert Cluster.objects.get().hold


def test_there_is_nothing_to_approve_without_a_hold(cluster):
    with pytest.raises(Conflict, match="not on hold"):
        approve(OPERATOR, cluster=cluster)


def test_lifting_the_hold_approves_the_plan_that_tripped_it(tripped):
    assert preview(cluster=tripped, changes=[SetSettings(hold=False)]).evicted == ["second"]
    assert after(tripped, SetSettings(hold=False)) == {"first", "owed"}


def test_lifting_the_hold_approves_no_other_plan(tripped):
    assert after(tripped, EditTopology("first", priority=2), SetSettings(hold=False)) == {"first", "second"}
    assert tripped.hold


def test_revocation_does_not_trip_it(sandbox):
    nodes = [node("n1", cpu=0, revocable={"cpu": 400})]
    cluster = sandbox(
        snapshot(
            nodes=nodes, topologies=[topology("spare", best_effort=True)], workers=[worker("spare", "n1")]
        )
    )
    set_share(cluster=cluster, share=0, actor="test")
    set_loans(cluster=cluster, loans={"n1.example": (0, 0)})
    assert (after(cluster), cluster.hold) == (set(), False)


def test_a_plan_that_an_edit_has_overtaken_does_not_trip_it(cluster):
    set_share(cluster=cluster, share=0.2, actor="test")
    edit(cluster=cluster, changes=[RAISE], actor="test")
    seen, revision = read_state(cluster), cluster.revision
    edit(cluster=Cluster.objects.get(), changes=[SetGuarantee("bo", cpu=0)], actor="test")
    assert plan_round(cluster=cluster, state=seen).evictions == []
    assert (Cluster.objects.get().hold, cluster.revision) == (False, revision)


def test_a_managed_cluster_brakes_at_a_fifth_until_an_operator_approves(db):
    nimbus = FakeNimbus(contended())
    set_share(cluster=nimbus.cluster, share=None, actor="test")
    assert brake_of(cluster=nimbus.cluster).share == 0.2
    edit(cluster=nimbus.cluster, changes=[RAISE], actor="test")
    assert (nimbus.round()["plan"]["evictions"], nimbus.cluster.hold) == ([], True)
    approve(OPERATOR, cluster=nimbus.cluster, expected_evictions=["second"])
    assert [eviction["topology"] for eviction in nimbus.round()["plan"]["evictions"]] == ["second"]
    assert not nimbus.cluster.hold
