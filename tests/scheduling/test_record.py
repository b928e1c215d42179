"""Every worker that stops is recorded once, with its true cause."""

import msgspec
import pytest

from apps.accounts.models import Account
from apps.clusters.services.edits import edit
from apps.clusters.services.loans import set_loans
from apps.clusters.services.triggers import STATES_KEPT
from apps.engine.changes import (
    CloseHost,
    EditTopology,
    FreeSlot,
    Kill,
    RemoveSupervisor,
    SetGuarantee,
    SetSettings,
    Submit,
)
from apps.engine.snapshot import Component, Limit
from apps.scheduling.models import Event
from apps.scheduling.selectors.history import timeline
from apps.scheduling.selectors.previews import held_back, preview
from apps.scheduling.services.brake import set_share
from apps.scheduling.services.changes import approve
from apps.scheduling.services.rounds import run_round
from tests.support.builders import contended, node, snapshot, topology, worker
from tests.support.worlds import Managed, Sandbox

ADMIN = Account(username="root", role="admin")
RAISE, UNRELATED = SetGuarantee("bo", cpu=400, memory=4096), SetGuarantee("zed", cpu=1)
URGENT = Submit(snapshot(topologies=[topology("urgent", priority=0, uptime=5000)]).topologies[0])


@pytest.fixture(params=[Sandbox, Managed])
def world(request, db):
    world = request.param(contended(), ADMIN)
    world.settle()
    return world


def by(actor, world, *changes):
    edit(cluster=world.cluster, changes=changes, actor=actor)


def only(kind):
    return Event.objects.get(kind=kind)


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ([RemoveSupervisor("n2")], "supervisor_lost"),
        ([CloseHost("n2.example", "blacklist"), FreeSlot("n2", 6700)], "slot_freed"),
        ([EditTopology("second", components=[Component("s", 4, cpu=500)])], "edited"),
    ],
)
def test_a_change_that_takes_workers_which_find_no_room_is_an_eviction(cluster, changes, code):
    edit(cluster=cluster, changes=changes, actor="ada")
    run_round(cluster.pk)

    event = only("evicted")
    assert (event.topology, event.code, event.stopped_workers) == ("second", code, 1)
    assert event.cause.endswith("by ada")
    assert "cannot be replaced" in event.reason
    assert event.round.restarted_workers == 1


def test_a_freed_slot_that_finds_no_room_in_a_managed_cluster_is_an_eviction(db):
    world = Managed(contended(), ADMIN)
    world.settle()
    by("ada", world, CloseHost("n2.example", "blacklist"))
    by("cy", world, FreeSlot("n2", 6700))
    world.settle()

    assert (only("evicted").topology, only("evicted").cause) == ("second", "free slot n2:6700 by cy")


def test_a_kill_is_recorded_and_is_no_restart(world):
    world.suffer(Kill("second"))
    world.settle()

    event = only("killed")
    assert (event.topology, event.tenant, event.stopped_workers) == ("second", "ana", 1)
    assert event.round.restarted_workers == 0
    assert [moment.kind for moment in timeline(world.cluster, "second")] == ["killed"]


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_edits_before_a_round_the_one_that_evicts_is_named(world, order):
    for actor, change in [("ada", RAISE), ("cy", UNRELATED)][::order]:
        by(actor, world, change)
    world.settle()

    assert only("evicted").cause == only("evicted").round.trigger == "set guarantee bo by ada"
    assert timeline(world.cluster, "second")[0].cause == "Round after: set guarantee bo by ada"
    assert not world.cluster.triggers.exists()


def test_edits_past_those_that_are_compared_are_named_together(world):
    by("ada", world, RAISE)
    for number in range(STATES_KEPT + 1):
        by("cy", world, SetGuarantee(f"t{number}", cpu=1))
    world.settle()

    assert only("evicted").cause == "set guarantee bo by ada; set guarantee t0 by cy"


def test_an_eviction_for_a_submission_in_storm_is_not_blamed_on_an_edit(db):
    world = Managed(contended(), ADMIN)
    world.settle()
    by("cy", world, UNRELATED)
    world.suffer(URGENT)
    world.settle()

    assert only("evicted").cause == "Nimbus's round"


def test_an_eviction_after_a_hold_names_the_lift_and_the_edit_that_waited(world, signed_in):
    by("olga", world, SetSettings(hold=True))
    for actor, change in [("ada", RAISE), ("cy", UNRELATED)]:
        world.settle()
        by(actor, world, change)
    by("lee", world, SetSettings(hold=False))
    by("cy", world, SetGuarantee("zed", cpu=2))
    world.settle()

    assert only("evicted").cause == "lift hold by lee, which let through: set guarantee bo by ada"
    assert world.cluster.rounds.filter(trigger="hold by olga").exists()
    audit = signed_in().get("/clusters/east/audit/").text
    assert ">Hold<" in audit
    assert ">Lift hold<" in audit


def test_an_eviction_that_the_brake_held_back_names_the_edit(world, signed_in):
    set_share(cluster=world.cluster, share=0.2, actor="test")
    by("ada", world, RAISE)
    world.settle()
    world.round()
    approve(ADMIN, cluster=world.cluster)
    world.settle()

    assert only("evicted").cause == "lift hold by root, which let through: set guarantee bo by ada"
    assert world.cluster.rounds.filter(trigger="hold by brake").exists()
    assert ">Brake</a></td>" in "".join(signed_in().get("/clusters/east/audit/").text.split())


@pytest.mark.parametrize("fault", ["lost", "rebalanced", "unexplained"])
def test_workers_that_stop_in_storm_are_recorded_and_are_no_eviction(shadow, fault):
    facts = shadow.facts
    facts["workers"] = msgspec.to_builtins([worker("first", "n1")])
    if fault == "lost":
        del facts["supervisors"][1]
    elif fault == "rebalanced":
        facts["topologies"][1]["max_heap"] = 1024
    else:
        facts["workers"].append(worker("second", "n2", s=2))
    shadow.round()

    event = only("stopped")
    assert (event.topology, event.stopped_workers) == ("second", 1)
    assert event.code.endswith(fault)
    assert not Event.objects.filter(kind="evicted").exists()


@pytest.mark.parametrize("change", [RemoveSupervisor("n2"), EditTopology("second", max_heap=1024)])
def test_workers_that_a_change_stopped_are_recorded_though_a_kill_follows(cluster, change):
    edit(cluster=cluster, changes=[change], actor="ada")
    edit(cluster=cluster, changes=[Kill("second")], actor="cy")
    run_round(cluster.pk)

    event = Event.objects.get(topology="second")
    assert (event.kind, event.stopped_workers) == ("stopped", 1)
    assert event.cause.endswith("by ada")


def test_a_kill_and_a_resubmission_each_have_their_own_cause(cluster):
    edit(cluster=cluster, changes=[Kill("first")], actor="ada")
    edit(cluster=cluster, changes=[Submit(contended().topologies[0])], actor="cy")
    run_round(cluster.pk)

    causes = dict(Event.objects.filter(topology="first").values_list("kind", "cause"))
    assert causes == {"killed": "kill first by ada", "started": "submit first by cy"}


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ([Kill("first"), Submit(contended().topologies[0])], "edited"),
        ([EditTopology("first", max_heap=1024), EditTopology("first", max_heap=768)], "edited"),
        ([EditTopology("first", priority=1), RemoveSupervisor("n1")], "supervisor_lost"),
        ([EditTopology("first", priority=1), FreeSlot("n1", 6700)], "slot_freed"),
    ],
)
def test_of_changes_made_together_the_one_that_stopped_a_worker_gives_the_code(cluster, changes, code):
    edit(cluster=cluster, changes=changes, actor="ada")
    run_round(cluster.pk)

    assert Event.objects.get(topology="first").code == code


def test_a_change_made_together_with_a_hold_is_still_named(cluster):
    edit(cluster=cluster, changes=[SetSettings(hold=True), RemoveSupervisor("n2")], actor="ada")
    run_round(cluster.pk)

    assert only("evicted").cause == "hold and remove supervisor n2 by ada"


def test_a_revocation_on_hold_is_not_blamed_on_an_edit_that_waits(sandbox):
    cheap = topology("cheap", best_effort=True)
    cluster = sandbox(snapshot(nodes=[node("n1", cpu=0)], topologies=[cheap]))
    set_loans(cluster=cluster, loans={"n1.example": (400, 4096)})
    run_round(cluster.pk)
    rival = snapshot(topologies=[topology("rival", best_effort=True, priority=0)]).topologies[0]
    edit(cluster=cluster, changes=[SetSettings(hold=True)], actor="olga")
    edit(cluster=cluster, changes=[Submit(rival)], actor="ada")
    run_round(cluster.pk)
    assert held_back(cluster=cluster).evicted == ["cheap"]

    set_loans(cluster=cluster, loans={})
    run_round(cluster.pk)
    assert only("revoked").cause == "revocable capacity changed"


def test_a_lowered_limit_previews_its_victim_and_is_the_cause_of_the_eviction(cluster):
    lower = [SetGuarantee("ana", limit=Limit(cpu=600))]
    assert preview(cluster=cluster, changes=lower).evicted == ["second"]
    edit(cluster=cluster, changes=lower, actor="ada")
    run_round(cluster.pk)
    event = only("evicted")
    assert (event.code, event.for_topology, event.cause) == ("over_limit", "", "set guarantee ana by ada")
    assert "uses 4 cores of ana's limit of 6 cores" in event.reason


def test_a_long_hold_does_not_keep_every_change_of_a_loan(cluster):
    edit(cluster=cluster, changes=[SetSettings(hold=True)], actor="olga")
    edit(cluster=cluster, changes=[RAISE], actor="ada")
    for number in range(2 * STATES_KEPT):
        set_loans(cluster=cluster, loans={"n1.example": (number + 1, 0)})
    assert cluster.triggers.count() == STATES_KEPT + 3

    edit(cluster=cluster, changes=[SetSettings(hold=False)], actor="lee")
    run_round(cluster.pk)
    assert only("evicted").cause.startswith("lift hold by lee, which let through")
    assert "set guarantee bo by ada" in only("evicted").cause
