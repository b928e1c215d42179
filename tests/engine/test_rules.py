"""The three rules of a guarantee, flat and in a tree, under every priority strategy."""

import pytest

from apps.engine.planner import plan_as_storm
from apps.engine.validation import parse_snapshot
from benchmarks.checker.check_plan import check
from benchmarks.crowded import STRATEGIES, crowded
from benchmarks.rules import problems
from tests.engine.judge import judged, planned
from tests.support.builders import document, node, tenant, topology, worker

strategies = pytest.mark.parametrize("strategy", STRATEGIES)
# Each needs more than a plain search: a challenger's setbacks, or a second search.
CONTESTED = [877, 1174, 1231, 1478, 3755, 4994, 6901, 7449, 7705]


def team(name, cores, parent=None, **fields):
    return tenant(name, 100 * cores, 8192 if cores else 0, parent=parent, **fields)


def fields(cores, tenants, running, waiting, strategy="default", **settings):
    """One supervisor. A topology is an id, an owner and its cores, and those listed first are the older."""
    specs = [*running, *waiting]
    return {
        "nodes": [node("n1", cpu=100 * cores, memory=65536, ports=list(range(6700, 6716)))],
        "settings": {"priority_strategy": strategy} | settings,
        "tenants": tenants,
        "topologies": [
            topology(id, owner, executors=size, on_heap=1, uptime=100 - n) | (more[0] if more else {})
            for n, (id, owner, size, *more) in enumerate(specs)
        ],
        "workers": [worker(spec[0], "n1", 6700 + n, s=spec[2]) for n, spec in enumerate(running)],
    }


def settled(*args, **settings):
    result = judged(**fields(*args, **settings))
    assert planned(result.document | {"workers": result.workers})["workers"] == result.workers
    return result


URGENT = {"priority": 0}


@strategies
def test_a_topology_too_large_to_start_does_not_push_its_tenants_work_outside(strategy):
    running = [("steady", "ana", 3), ("full", "bo", 4)]
    waiting = [("giant", "ana", 6, URGENT), ("guest", "cy", 2)]
    result = settled(8, [team("ana", 4), team("bo", 4)], running, waiting, strategy)
    assert (result.running, result.restarted) == (["full", "steady"], 0)


@strategies
def test_work_exactly_at_the_guarantee_is_inside(strategy):
    result = settled(4, [team("ana", 4)], [("own", "ana", 4)], [("guest", "cy", 1)], strategy)
    assert result.running == ["own"]


@strategies
def test_a_running_topology_that_straddles_the_guarantee_counts_in_full(strategy):
    running = [("wide", "ana", 5), ("small", "ana", 1, {"uptime": 900, "priority": 30})]
    result = settled(8, [team("ana", 4), team("bo", 3)], running, [("owed", "bo", 3)], strategy)
    assert result.evicted == ["small"]


@strategies
def test_a_more_important_topology_takes_the_room_of_inside_work_of_its_own(strategy):
    running = [("small", "ana", 2), ("other", "bo", 2)]
    result = settled(8, [team("ana", 4), team("bo", 4)], running, [("big", "ana", 6, URGENT)], strategy)
    assert [(e["topology"], e["for"]) for e in result.plan["evictions"]] == [("small", "big")]


@strategies
def test_but_not_if_it_would_then_be_evicted(strategy):
    waiting = [("big", "ana", 6, URGENT), ("owed", "bo", 3)]
    result = settled(8, [team("ana", 4), team("bo", 4)], [("small", "ana", 2)], waiting, strategy)
    assert (result.running, result.restarted) == (["owed", "small"], 0)


def test_on_hold_it_says_that_the_hold_keeps_it_from_that_room():
    result = settled(6, [team("ana", 4)], [("small", "ana", 2)], [("big", "ana", 6, URGENT)], hold=True)
    assert (result.running, result.outcomes["big"]["code"]) == (["small"], "held")


def test_under_fifo_an_older_outside_topology_does_not_take_the_room_of_a_newer():
    waiting = [("big", "ana", 6, URGENT | {"uptime": 900})]
    assert settled(6, [team("ana", 4)], [("small", "ana", 2)], waiting, "fifo").running == ["small"]


def test_a_borrower_does_not_start_a_loop_by_evicting_what_keeps_other_work_outside():
    """`guest` would beat `big` by score, `small` would evict `guest`, and `big` would evict `small`."""
    waiting = [("small", "ana", 2), ("guest", "bo", 5)]
    result = settled(6, [team("ana", 2), team("bo", 4)], [("big", "ana", 6, URGENT)], waiting)
    assert (result.running, result.restarted) == (["big"], 0)


def test_an_evicted_topology_is_told_the_cause_and_not_who_passed_it():
    running, waiting = [("big", "ana", 6, URGENT)], [("small", "ana", 2), ("owed", "bo", 4)]
    result = settled(8, [team("ana", 4), team("bo", 8)], running, waiting)
    assert [(e["topology"], e["for"]) for e in result.plan["evictions"]] == [("big", "owed")]


def test_best_effort_work_is_never_inside():
    running = [("spare", "ana", 4, {"best_effort": True})]
    assert settled(4, [team("ana", 4)], running, [("guest", "cy", 4)]).running == ["guest"]


ORG = [team("org", 8), team("ads", 4, "org"), team("web", 4, "org")]
ORG[0]["memory"] *= 2


@strategies
def test_what_a_team_leaves_unused_goes_to_its_sibling_first(strategy):
    result = settled(8, ORG, [("a1", "ads", 4), ("guest", "cy", 1)], [("a2", "ads", 4)], strategy)
    assert result.evicted == ["guest"]


@strategies
def test_a_team_reclaims_from_outsiders_and_then_from_its_sibling(strategy):
    running = [("a1", "ads", 4), ("a2", "ads", 2), ("guest", "cy", 2)]
    assert settled(8, ORG, running, [("w", "web", 2)], strategy).evicted == ["guest"]
    assert settled(8, ORG, running, [("w", "web", 4)], strategy).evicted == ["a2", "guest"]


@strategies
def test_work_is_inside_only_as_far_up_as_every_guarantee_covers_it(strategy):
    tenants = [team("org", 2), team("ads", 4, "org"), team("web", 0, "org"), team("bo", 4)]
    assert settled(4, tenants, [("w", "web", 2)], [("a", "ads", 4)], strategy).running == ["a"]
    assert settled(4, tenants, [("a", "ads", 4)], [("b", "bo", 1)], strategy).running == ["b"]


def test_a_parents_own_work_is_inside_what_it_has_not_divided():
    tenants = [team("org", 6) | {"memory": 16384}, team("ads", 4, "org")]
    result = settled(6, tenants, [("o1", "org", 2), ("o2", "org", 2)], [("a", "ads", 4)])
    assert result.evicted == ["o2"]


def test_an_estimate_of_storm_keeps_its_order_and_knows_no_tree_and_no_limit():
    tenants = [team("org", 0, limit={"cpu": 0}), team("ana", 4, "org"), team("bo", 4)]
    waiting = [("giant", "ana", 6, URGENT), ("guest", "cy", 2)]
    parts = fields(8, tenants, [("steady", "ana", 3), ("full", "bo", 4)], waiting)
    estimate = plan_as_storm(parse_snapshot(document(**parts)))
    assert (estimate.order, estimate.running) == (["full", "giant", "guest", "steady"], {"full", "guest"})


def test_the_checker_finds_each_rule_broken_in_a_plan_that_reclaims_nothing():
    def faults(*args):
        snapshot = document(**fields(*args))
        result = planned(snapshot | {"settings": {"hold": True}})
        return check(snapshot, result)[0]

    assert faults(4, [team("ana", 4)], [("guest", "cy", 2)], [("owed", "ana", 3)]) == [
        "owed waits, but evicting outside work would make room for it"
    ]
    assert faults(8, ORG, [("a1", "ads", 4), ("guest", "cy", 1)], [("a2", "ads", 4)]) == [
        "a2 waits, but evicting outside work would make room for it"
    ]
    assert faults(6, [team("ana", 4)], [("small", "ana", 2)], [("big", "ana", 6, URGENT)]) == [
        "big waits, but its tenant's less important work has the room for it"
    ]
    assert faults(6, [team("ana", 1, limit={"cpu": 100})], [("wide", "ana", 2)], []) == [
        "wide runs over ana's limit"
    ]


@pytest.mark.parametrize("seeds", [range(150), range(150, 300), CONTESTED])
def test_the_rules_hold_in_generated_clusters_and_their_plans_settle(seeds):
    for seed in seeds:
        snapshot = crowded(seed, nested=bool(seed % 2))
        assert problems(snapshot, planned(snapshot)) == ([], []), seed
