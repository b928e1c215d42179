"""Who gives way, and how little."""

from tests.engine.judge import judged
from tests.support.builders import node, topology, worker

URGENT = topology("urgent", priority=0)


def test_free_room_is_used_before_anybody_is_displaced():
    result = judged(topologies=[URGENT, topology("a", best_effort=True)], workers=[worker("a", "n1")])
    assert (result.supervisors("urgent"), result.restarted) == (["n2"], 0)


def test_best_effort_work_goes_before_a_suspect_host_is_released():
    result = judged(
        suspect=["n2.example"],
        topologies=[URGENT, topology("a", best_effort=True)],
        workers=[worker("a", "n1")],
    )
    assert result.supervisors("urgent") == ["n1"]


def test_a_suspect_host_is_released_before_a_later_topology_is_displaced():
    result = judged(suspect=["n2.example"], topologies=[URGENT, topology("a")], workers=[worker("a", "n1")])
    assert (result.plan["released"], result.restarted) == (["n2.example"], 0)


def test_one_large_suspect_host_is_released_and_not_two_small():
    nodes = [node("n1", cpu=200), node("n2", cpu=200), node("n3", rack="far")]
    result = judged(nodes=nodes, suspect=[n["host"] for n in nodes], topologies=[URGENT])
    assert result.plan["released"] == ["n3.example"]


def test_a_released_host_takes_the_next_topology_too():
    halves = [topology(name, executors=2) for name in "ab"]
    assert len(judged(suspect=["n1.example", "n2.example"], topologies=halves).plan["released"]) == 1


def test_a_blacklisted_host_is_not_released_though_it_is_suspect():
    assert (
        judged(nodes=1, suspect=["n1.example"], blacklist=["n1.example"], topologies=[URGENT]).running == []
    )


def test_the_last_in_the_order_is_evicted_and_told_for_whom():
    result = judged(
        topologies=[URGENT, topology("a"), topology("b")], workers=[worker("a", "n1"), worker("b", "n2")]
    )
    assert result.plan["evictions"] == [
        {
            "topology": "b",
            "for": "urgent",
            "code": "displaced",
            "reason": "urgent of ana (place 1 in the order, against 3) needed its room on n2.example, "
            "and there was none elsewhere, so its 1 worker stopped",
        }
    ]


def test_only_the_worker_in_the_way_moves():
    result = judged(
        nodes=[node("n1"), node("n2", cpu=300)],
        topologies=[topology("urgent", priority=0, executors=1, cpu=400), topology("a", executors=2)],
        workers=[worker("a", "n1", s=1), worker("a", "n2", s=1)],
    )
    assert (result.evicted, result.restarted, result.supervisors("a")) == ([], 1, ["n2", "n2"])


def test_a_topology_whose_workers_fit_nowhere_is_evicted_whole():
    result = judged(
        topologies=[URGENT, topology("a", executors=8)], workers=[worker("a", "n1"), worker("a", "n2")]
    )
    assert (result.evicted, result.supervisors("a")) == (["a"], [])


def test_nobody_is_displaced_for_a_topology_that_would_still_wait():
    result = judged(
        topologies=[topology("a", priority=0), topology("b", executors=5), topology("c")],
        workers=[worker("a", "n1"), worker("c", "n2")],
    )
    assert (result.running, result.restarted) == (["a", "c"], 0)


def test_a_victims_room_is_used_before_others_are_moved():
    result = judged(
        nodes=[node("n1"), node("n2"), node("n3", cpu=200)],
        topologies=[
            topology("urgent", priority=0, executors=1, cpu=400),
            topology("a"),
            topology("b", executors=6),
        ],
        workers=[worker("a", "n1"), worker("b", "n2"), worker("b", "n3", s=2)],
    )
    assert (result.evicted, result.supervisors("a")) == (["b"], ["n1"])


def test_a_topology_restarts_one_of_its_own_workers_rather_than_wait():
    components = [{"id": "big", "executors": 1, "cpu": 400}, {"id": "s", "executors": 2, "cpu": 100}]
    result = judged(
        topologies=[topology("t", components=components)],
        workers=[worker("t", "n1", s=1), worker("t", "n2", s=1)],
    )
    assert (result.running, result.restarted) == (["t"], 1)


def test_a_degraded_topology_that_cannot_be_repaired_keeps_its_workers():
    result = judged(
        blacklist=["n2.example"], topologies=[topology("t", executors=6)], workers=[worker("t", "n1")]
    )
    assert (result.pending, result.restarted, result.evicted) == (["t"], 0, [])


def test_on_hold_free_room_is_used_and_nobody_gives_way():
    result = judged(
        nodes=[node("n1"), node("n2", cpu=100)],
        settings={"hold": True},
        topologies=[URGENT, topology("a"), topology("small", executors=1)],
        workers=[worker("a", "n1")],
    )
    assert (result.running, result.outcomes["urgent"]["code"]) == (["a", "small"], "held")


def shrunk(spare, **fields):
    return judged(
        nodes=[node("n1", revocable={"cpu": 400}), node("n2", cpu=spare)],
        topologies=[topology("base"), topology("a", best_effort=True), topology("b", best_effort=True)],
        workers=[worker("base", "n1"), worker("a", "n1", 6701), worker("b", "n1", 6702)],
        **fields,
    )


def test_revoked_work_moves_if_it_can():
    result = shrunk(spare=400)
    assert (result.evicted, result.supervisors("b"), result.restarted) == ([], ["n2"], 1)


def test_work_is_revoked_even_on_hold():
    (eviction,) = shrunk(spare=0, settings={"hold": True}).plan["evictions"]
    assert (eviction["topology"], eviction["for"], eviction["code"]) == ("b", None, "revoked")


def test_ordinary_work_pushes_best_effort_work_onto_revocable_capacity_without_a_restart():
    result = judged(
        nodes=[node("n1", revocable={"cpu": 400})],
        topologies=[URGENT, topology("a", best_effort=True)],
        workers=[worker("a", "n1")],
    )
    assert (result.pending, result.restarted) == ([], 0)


def test_a_topology_is_not_split_to_spare_the_room_of_one_that_is_evicted_anyway():
    components = [
        {"id": "s", "executors": 1, "cpu": 350},
        {"id": "__acker", "executors": 1, "kind": "system"},
    ]
    result = judged(
        topologies=[URGENT | {"components": components}, topology("a", cpu=90), topology("b", cpu=90)],
        workers=[worker("a", "n1"), worker("b", "n2")],
    )
    assert (result.evicted, result.supervisors("urgent")) == (["b"], ["n2"])


def test_a_repair_that_is_undone_leaves_the_healthy_workers_running():
    lender = node("n2", ports=[6700, 6701, 6702], cpu=0, revocable={"cpu": 400})
    result = judged(
        nodes=[node("n1"), lender, node("n3", cpu=1)],
        topologies=[
            topology("owner"),
            topology("tiny", executors=1, cpu=1),
            topology("revoked", best_effort=True, priority=0, executors=2),
            topology("degraded", best_effort=True, executors=3, one_executor_per_worker=True),
        ],
        workers=[worker("owner", "n1"), worker("revoked", "n1", 6701, s=2), worker("degraded", "n2", s=1)],
    )
    assert (result.pending, result.evicted) == (["degraded"], [])
    assert worker("degraded", "n2", s=1) in result.workers


def test_a_revocation_is_not_blamed_on_whoever_then_takes_the_room():
    result = judged(
        nodes=1,
        topologies=[
            topology("owner", executors=3),
            topology("newcomer", executors=1),
            topology("lent", best_effort=True, executors=3),
        ],
        workers=[worker("owner", "n1", s=3), worker("lent", "n1", 6701, s=3)],
    )
    assert [(e["topology"], e["code"], e["for"]) for e in result.plan["evictions"]] == [
        ("lent", "revoked", None)
    ]


def test_a_repair_that_needs_a_restart_says_that_the_hold_stops_it():
    result = judged(
        settings={"hold": True},
        nodes=[node("n1", ports=[6700])],
        topologies=[topology("t")],
        workers=[worker("t", "n1", s=2)],
    )
    assert result.outcomes["t"]["code"] == "held"
