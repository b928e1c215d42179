import json

import pytest

from tests.engine.judge import judged
from tests.support.builders import node, tenant, topology, worker
from tests.support.faults import FAULTS


def by_slots(pool=0, **fields):
    """ana has a pool of this size; everyone else shares."""
    return judged(scheduler="multitenant", tenants=[tenant("ana", isolated_nodes=pool)], **fields)


def sizes(result):
    return sorted(sum(w["executors"].values()) for w in result.workers)


def test_only_slots_count():
    assert by_slots(topologies=[topology("t", cpu=9000)]).running == ["t"]


def test_executors_are_spread_evenly_and_workers_over_hosts():
    result = by_slots(nodes=4, topologies=[topology("t", executors=8, workers=3)])
    assert (sizes(result), result.supervisors("t")) == ([2, 3, 3], ["n1", "n2", "n3"])


@pytest.mark.parametrize("pool", [0, 2])
def test_supervisors_are_taken_rack_by_rack(pool):
    nodes = [node(f"n{n}", rack=f"r{n % 2}", ports=[6700]) for n in range(4)]
    assert by_slots(pool, nodes=nodes, topologies=[topology("t", workers=2)]).supervisors("t") == ["n0", "n2"]


def test_a_topology_has_no_more_workers_than_executors():
    assert sizes(by_slots(topologies=[topology("t", executors=2, workers=5)])) == [1, 1]


def test_spreading_leaves_free_the_supervisors_that_a_pool_may_claim():
    result = by_slots(pool=2, nodes=4, topologies=[topology("t", "bo", workers=4)])
    assert result.supervisors("t") == ["n1", "n1", "n2", "n2"]


def test_an_isolated_topology_takes_the_fewest_supervisors_that_hold_its_slots():
    result = by_slots(pool=4, nodes=4, topologies=[topology("t", executors=6, workers=6)])
    assert result.figures["supervisors"] == 2


def test_topologies_of_one_pool_do_not_share_a_supervisor():
    result = by_slots(pool=2, topologies=[topology("a"), topology("b")])
    assert result.supervisors("a") != result.supervisors("b")


def test_a_pool_serves_its_queue_in_order_up_to_its_limit():
    result = by_slots(pool=1, topologies=[topology("a"), topology("b", priority=0)])
    assert (result.running, result.outcomes["a"]["code"]) == (["b"], "node_limit")
    assert result.outcomes["a"]["reason"].endswith("ana holds 1 of the 1 that its pool may have")


def test_a_pool_takes_from_the_free_pool_before_the_default_pool():
    result = by_slots(pool=1, topologies=[topology("a"), topology("b", "bo")], workers=[worker("b", "n1")])
    assert (result.supervisors("a"), result.restarted) == (["n2"], 0)


def test_default_work_with_nowhere_to_go_is_evicted_for_the_pool():
    result = by_slots(
        pool=1, nodes=1, topologies=[topology("a"), topology("b", "bo")], workers=[worker("b", "n1")]
    )
    assert [(e["topology"], e["for"], e["code"]) for e in result.plan["evictions"]] == [
        ("b", "a", "isolated")
    ]


def test_the_default_pool_never_takes_an_isolated_supervisor():
    result = by_slots(
        pool=1,
        nodes=1,
        topologies=[topology("a"), topology("b", "bo", priority=0)],
        workers=[worker("a", "n1")],
    )
    assert (result.running, result.outcomes["b"]["code"]) == (["a"], "full")


def test_a_topology_found_sharing_stays_in_the_default_pool():
    workers = [worker("a", "n1"), worker("b", "n1", 6701)]
    assert by_slots(pool=1, topologies=[topology("a"), topology("b", "bo")], workers=workers).restarted == 0


def test_asking_for_supervisors_takes_them_from_the_tenants_later_topologies():
    result = by_slots(
        pool=2,
        nodes=3,
        topologies=[topology("a", priority=0, isolated_nodes=1), topology("b", executors=8, workers=2)],
        workers=[worker("b", "n1"), worker("b", "n2")],
    )
    assert (result.pending, result.figures["supervisors"]) == ([], 2)


def test_asking_for_more_supervisors_spreads_a_running_topology():
    result = by_slots(
        pool=2,
        topologies=[topology("t", executors=8, workers=2, isolated_nodes=2)],
        workers=[worker("t", "n1"), worker("t", "n1", 6701)],
    )
    assert (result.supervisors("t"), result.restarted) == (["n1", "n2"], 1)


def test_a_squeezed_topology_runs_and_spreads_out_when_slots_come_free():
    topologies = [topology("t", executors=12, workers=6)]
    squeezed = by_slots(nodes=1, topologies=topologies)
    assert sizes(squeezed) == [3] * 4
    assert sizes(by_slots(topologies=topologies, workers=squeezed.workers)) == [2] * 6
    assert by_slots(topologies=topologies, workers=squeezed.workers, settings={"hold": True}).restarted == 0


def test_a_lost_worker_is_replaced_and_the_others_stay():
    result = by_slots(topologies=[topology("t", executors=8, workers=2)], workers=[worker("t", "n1")])
    assert (result.supervisors("t"), result.restarted) == (["n1", "n2"], 0)


def test_a_suspect_host_is_released_only_for_work_that_could_not_run():
    topologies = [topology("t", executors=8, workers=8)]
    assert by_slots(suspect=["n2.example"], topologies=topologies).plan["released"] == []
    assert by_slots(suspect=["n1.example", "n2.example"], topologies=topologies).plan["released"] == [
        "n1.example"
    ]


def test_a_pool_at_its_limit_swaps_a_draining_supervisor_for_a_free_one():
    result = by_slots(
        pool=1, draining=["n1.example"], topologies=[topology("t")], workers=[worker("t", "n1")]
    )
    assert result.supervisors("t") == ["n2"]


def test_a_drain_does_not_leave_a_pool_so_short_that_it_evicts():
    result = by_slots(
        pool=2,
        nodes=3,
        draining=["n1.example"],
        topologies=[topology("t", workers=2, isolated_nodes=2), topology("other", owner="bo")],
        workers=[worker("t", "n1", s=2), worker("t", "n2", s=2), worker("other", "n3")],
    )
    assert (result.evicted, result.restarted) == ([], 0)
    assert "none is free" in result.plan["stuck"][0]["reason"]


def test_a_paced_drain_takes_one_supervisor_in_place_of_one():
    result = by_slots(
        pool=4,
        nodes=3,
        draining=["n1.example"],
        topologies=[topology("t", workers=2, isolated_nodes=1)],
        workers=[worker("t", "n1", s=2), worker("t", "n2", s=2)],
    )
    assert result.supervisors("t") == ["n2", "n2"]


def test_asking_for_more_supervisors_than_exist_never_fits():
    result = by_slots(pool=9, nodes=[node("n1")], topologies=[topology("t", isolated_nodes=3)])
    assert result.outcomes["t"]["code"] == "never_fits"


@pytest.mark.parametrize(("pool", "workers"), [(1, 2), (1, 1), (0, 1)])
def test_a_degraded_topology_is_repaired_on_its_own_suspect_host_as_a_last_resort(pool, workers):
    result = by_slots(
        pool,
        suspect=["n1.example"],
        topologies=[topology("t", workers=workers)],
        workers=[worker("t", "n1", s=2)],
    )
    assert (result.running, result.plan["released"]) == (["t"], ["n1.example"])


@pytest.mark.parametrize("pool", [0, 2])
def test_a_degraded_topology_is_repaired_on_a_free_host_before_its_own_suspect_one(pool):
    result = by_slots(
        pool, suspect=["n1.example"], topologies=[topology("t", workers=2)], workers=[worker("t", "n1", s=2)]
    )
    assert (result.supervisors("t"), result.plan["released"]) == (["n1", "n2"], [])


def test_only_what_would_run_without_the_hold_is_held():
    result = by_slots(
        pool=1,
        nodes=1,
        settings={"hold": True},
        topologies=[topology("a"), topology("b", "bo"), topology("c", isolated_nodes=2)],
        workers=[worker("b", "n1")],
    )
    assert [result.outcomes[name]["code"] for name in "ac"] == ["held", "never_fits"]


def test_a_pool_that_cannot_swap_within_a_batch_is_not_promised_the_next_one():
    result = by_slots(
        pool=1,
        nodes=4,
        draining=["n1.example", "n2.example"],
        settings={"drain_batch": 1},
        topologies=[topology("t", workers=2), topology("u", "bo")],
        workers=[worker("t", "n1", s=2), worker("t", "n1", 6701, s=2), worker("u", "n2")],
    )
    assert [entry["code"] for entry in result.plan["stuck"]] == ["no_room"] * 2


def hosts_of(result, name):
    return sorted(supervisor.partition("-")[0] for supervisor in result.supervisors(name))


def test_a_host_with_two_supervisors_gets_one_worker():
    fault = json.loads((FAULTS / "one-worker-a-host.json").read_text())
    result = by_slots(nodes=fault["supervisors"], topologies=fault["topologies"])
    assert result.supervisors("t") == ["h1-a", "h2-a"]


def test_workers_get_a_host_each_among_supervisors_already_in_the_pool():
    nodes = [node(f"h1-{n}", host="h1") for n in range(6)] + [node("h2-0", host="h2")]
    earlier = topology("earlier", "bo", executors=7, workers=7)
    workers = [
        {"topology": "earlier", "supervisor": n["id"], "port": 6700, "executors": {"s": 1}} for n in nodes
    ]
    result = by_slots(nodes=nodes, topologies=[earlier, topology("t", workers=2)], workers=workers)
    assert hosts_of(result, "t") == ["h1", "h2"]


def test_a_lost_worker_is_replaced_on_another_host():
    nodes = [node("h1-a", host="h1"), node("h1-b", host="h1"), node("h2-a", host="h2")]
    workers = [{"topology": "t", "supervisor": "h1-a", "port": 6700, "executors": {"s": 2}}]
    result = by_slots(nodes=nodes, topologies=[topology("t", workers=2)], workers=workers)
    assert hosts_of(result, "t") == ["h1", "h2"]


def test_supervisors_of_one_host_are_used_when_there_is_no_other():
    nodes = [node(f"h1-{n}", host="h1", ports=[6700]) for n in range(3)]
    assert hosts_of(by_slots(nodes=nodes, topologies=[topology("t", workers=3)]), "t") == ["h1"] * 3
