"""A tenant's limit caps its subtree."""

from apps.clusters.merging import Policy
from apps.clusters.state import ClusterState
from apps.scheduling.analysis.braking import Allowance, plan_with_brake
from tests.engine.judge import judged
from tests.engine.test_rules import URGENT, fields, settled, strategies, team
from tests.support.builders import node, snapshot, topology, worker

ANA = [team("ana", 2, limit={"cpu": 400})]
ORG = [team("org", 4, limit={"cpu": 400}), team("ads", 2, "org"), team("web", 2, "org")]
ORG[0]["memory"] *= 2


def evictions(result):
    return [(e["topology"], e["for"], e["code"]) for e in result.plan["evictions"]]


def test_a_limit_holds_work_back_on_an_empty_cluster_and_says_so():
    result = settled(16, ANA, [], [("first", "ana", 3), ("second", "ana", 2), ("third", "ana", 1)])
    assert result.running == ["first", "third"]
    assert result.outcomes["second"] | {"score": 0} == {
        "state": "pending",
        "code": "over_limit",
        "reason": "It asks for 2 cores, and the work ahead of it uses 3 cores of ana's limit of 4 cores",
        "score": 0,
        "obstacle": {
            "shortfall": {"cpu": 100},
            "limit": {"tenant": "ana", "resource": "cpu", "limit": 400, "used": 300, "requested": 200},
        },
    }


def test_a_mistyped_submission_stops_nothing():
    result = settled(16, ANA, [("steady", "ana", 4)], [("typo", "ana", 12, URGENT)])
    assert result.running == ["steady"]
    assert (
        result.outcomes["typo"]["reason"] == "It asks for 12 cores, which is more than ana's limit of 4 cores"
    )


def test_best_effort_work_and_generic_resources_count():
    gpu = {"components": [{"id": "s", "executors": 2, "resources": {"gpu": 1}}]}
    result = judged(
        nodes=[node("n1", resources={"gpu": 8})],
        tenants=[team("ana", 0, limit={"resources": {"gpu": 3}})],
        topologies=[topology("a") | gpu, topology("b", best_effort=True) | gpu, topology("c", executors=1)],
    )
    assert (result.running, result.outcomes["b"]["code"]) == (["a", "c"], "over_limit")


def test_the_default_limit_caps_unknown_owners_and_spares_a_guarantee():
    waiting = [("own", "ana", 4), ("more", "ana", 1), ("small", "cy", 1), ("large", "di", 2)]
    assert settled(16, [team("ana", 4)], [], waiting, default_limit={"cpu": 100}).running == ["own", "small"]


def test_lowering_a_limit_evicts_the_least_important_work_and_no_more():
    result = settled(16, ANA, [("a", "ana", 3), ("b", "ana", 2), ("c", "ana", 1)], [])
    assert evictions(result) == [("b", None, "over_limit")]
    assert result.plan["evictions"][0]["reason"].endswith("ana's limit of 4 cores, so its 1 worker stopped")


def test_on_hold_a_limit_stops_nothing_and_lets_nothing_more_in():
    result = settled(16, ANA, [("a", "ana", 3), ("b", "ana", 2)], [("new", "ana", 1, URGENT)], hold=True)
    assert (result.running, result.outcomes["new"]["code"]) == (["a", "b"], "held")


@strategies
def test_at_its_limit_a_tenant_gives_its_own_room_to_more_important_work(strategy):
    running = [("small", "ana", 2), ("guest", "cy", 4)]
    result = settled(8, ANA, running, [("big", "ana", 4, URGENT)], strategy)
    assert (evictions(result), result.restarted) == ([("small", "big", "over_limit")], 1)


@strategies
def test_at_a_parents_limit_a_team_reclaims_from_its_sibling_and_not_from_outsiders(strategy):
    running = [("a1", "ads", 2), ("a2", "ads", 2), ("guest", "cy", 4)]
    result = settled(8, ORG, running, [("w", "web", 2)], strategy)
    assert (evictions(result), result.restarted) == ([("a2", "w", "over_limit")], 1)


def test_the_multitenant_scheduler_counts_only_slots():
    assert judged(scheduler="multitenant", **fields(16, ANA, [], [("wide", "ana", 6)])).running == ["wide"]


def state(mode, **parts):
    facts = snapshot(**parts)
    return ClusterState(facts, Policy(mode, facts.settings, facts.tenants, {}, {}, [], [], {}))


def test_the_brake_lets_no_start_through_without_what_its_limit_evicts():
    cluster = state(
        "sandbox",
        nodes=3,
        tenants=ANA,
        topologies=[topology("old"), topology("new", priority=0, favored_hosts=["n3.example"])],
        workers=[worker("old", "n1")],
    )
    plan, trip = plan_with_brake(cluster, Allowance(0.1))
    assert (plan.running, trip.plan.running) == ({"old"}, {"new"})


def test_while_storm_schedules_only_a_rehearsal_is_planned_by_our_rules():
    waiting = [("giant", "ana", 6, URGENT), ("guest", "cy", 2)]
    parts = fields(8, [team("ana", 4), team("bo", 4)], [("steady", "ana", 3), ("full", "bo", 4)], waiting)
    runs = {m: plan_with_brake(state(m, **parts), Allowance())[0].running for m in ("observed", "shadow")}
    assert runs == {"observed": {"full", "guest"}, "shadow": {"full", "guest"}}
    rehearsed, _ = plan_with_brake(state("shadow", **parts), Allowance(), rehearsal=True)
    assert rehearsed.running == {"full", "steady"}
