import pytest

from apps.engine.order import rank
from tests.support.builders import node, snapshot, tenant, topology, worker


def order(strategy="default", **fields):
    return [entry.topology.id for entry in rank(snapshot(settings={"priority_strategy": strategy}, **fields))]


def with_gpus(id, owner, gpus):
    return topology(id, owner, components=[{"id": "s", "executors": 1, "resources": {"gpu": gpus}}])


def test_a_tenants_queue_goes_by_priority_then_uptime_then_id():
    topologies = [topology("b"), topology("a"), topology("old", uptime=9), topology("urgent", priority=0)]
    assert order(topologies=topologies) == ["urgent", "old", "a", "b"]


def test_the_tenant_furthest_within_its_guarantee_goes_first():
    topologies = [topology("a1", priority=0), topology("a2", priority=0), topology("b1", "bo")]
    tenants = [tenant("ana", 500, 4096), tenant("bo", 400, 4096)]
    assert order(topologies=topologies, tenants=tenants, nodes=4) == ["a1", "b1", "a2"]


def test_the_score_is_the_excess_over_the_guarantee_as_a_share_of_what_is_left():
    ranked = rank(snapshot(topologies=[topology("a"), topology("b")], tenants=[tenant("ana", 600, 8192)]))
    assert [entry.score for entry in ranked] == pytest.approx([-200 / 800, 200 / 400])


def test_ties_go_by_tenant_name():
    assert order(topologies=[topology("a", "zed"), topology("z", "ana")]) == ["z", "a"]


def test_scores_still_tell_tenants_apart_once_the_cluster_is_used_up():
    topologies = [topology("a1"), topology("a2"), topology("z1", "zed"), topology("z2", "zed")]
    tenants = [tenant("ana", 400, 4096), tenant("zed", 500, 4096)]
    assert order(topologies=topologies, tenants=tenants) == ["z1", "a1", "z2", "a2"]


def test_the_order_ignores_what_runs():
    topologies = [topology("a"), topology("b", "bo")]
    assert order(topologies=topologies, workers=[worker("b", "n1")]) == order(topologies=topologies)


def test_best_effort_comes_after_all_other_work():
    topologies = [topology("spare", priority=0, best_effort=True), topology("b", "bo")]
    assert order(topologies=topologies, tenants=[tenant("ana", 800, 8192)]) == ["b", "spare"]


def test_what_can_never_run_comes_last_and_counts_against_nobody():
    topologies = [
        topology("huge", priority=0, executors=100),
        topology("invalid", priority=1, on_heap=9000),
        topology("a"),
        topology("b", "bo"),
    ]
    assert order(topologies=topologies) == ["a", "b", "huge", "invalid"]


def test_best_effort_work_may_ask_for_the_revocable_capacity_too():
    nodes = [node("n1", revocable={"cpu": 400})]
    topologies = [topology("a", executors=8), topology("b", executors=8, best_effort=True)]
    assert order(nodes=nodes, topologies=topologies) == ["b", "a"]


def test_fifo_keeps_guarantees_then_puts_the_newest_first():
    topologies = [
        topology("owed", priority=0, uptime=900),
        topology("old", priority=1, uptime=500),
        topology("new", priority=2, uptime=5),
        topology("middle", "bo", uptime=50),
    ]
    tenants = [tenant("ana", 500, 4096)]
    assert order("fifo", topologies=topologies, tenants=tenants) == ["owed", "new", "middle", "old"]


def test_only_the_generic_strategy_counts_generic_resources():
    fields = {
        "nodes": [node("n1", resources={"gpu": 4})],
        "topologies": [with_gpus("a", "ana", 3), with_gpus("b", "bo", 3)],
        "tenants": [tenant("bo", resources={"gpu": 3})],
    }
    assert order(**fields) == ["a", "b"]
    assert order("generic", **fields) == ["b", "a"]
