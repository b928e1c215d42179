"""Where new workers go when nobody has to give way."""

import pytest

from tests.engine.judge import Judged, judged
from tests.support.builders import document, node, topology, worker


def made_of(*components, **fields):
    return topology("t", components=list(components), **fields)


def part(id, executors, **fields):
    return {"id": id, "executors": executors} | fields


def test_a_topology_is_placed_whole_or_not_at_all():
    result = judged(topologies=[topology("a", executors=5), topology("b")])
    assert (result.running, result.supervisors("b")) == (["a"], [])


def test_a_small_topology_starts_behind_one_that_waits():
    result = judged(topologies=[topology("a", executors=5), topology("b"), topology("c", executors=1)])
    assert result.running == ["a", "c"]


def test_connected_executors_share_a_worker():
    pairs = [part("a", 2), part("b", 2), part("x", 2, inputs=["a"]), part("y", 2, inputs=["b"])]
    assert judged(topologies=[made_of(*pairs, max_heap=512)]).figures["distance"] == 0


def test_a_topology_stays_in_one_rack_if_one_holds_it():
    nodes = [node("n1", rack="small"), *(node(f"n{n}", rack="large") for n in (2, 3, 4))]
    assert "n1" not in judged(nodes=nodes, topologies=[topology("t", executors=8)]).supervisors("t")


def test_supervisors_of_one_host_are_filled_together():
    nodes = [node("n1"), node("n2", host="twin"), node("n3"), node("n4", host="twin")]
    assert judged(nodes=nodes, topologies=[topology("t", executors=8)]).supervisors("t") == ["n2", "n4"]


def test_gpu_hosts_are_left_for_those_who_need_them():
    nodes = [node("n1", resources={"gpu": 1}), node("n2"), node("n3", resources={"gpu": 1})]
    assert judged(nodes=nodes, topologies=[topology("t")]).supervisors("t") == ["n2"]


def test_generic_resources_limit_each_supervisor():
    nodes = [node("n1"), node("n2", resources={"gpu": 2}), node("n3", resources={"gpu": 1})]
    result = judged(nodes=nodes, topologies=[made_of(part("s", 3, resources={"gpu": 1}))])
    assert [(w["supervisor"], w["executors"]["s"]) for w in result.workers] == [("n2", 2), ("n3", 1)]


def test_favored_hosts_are_tried_first_and_unfavored_last():
    wishes = {"favored_hosts": ["n3.example"], "unfavored_hosts": ["n1.example"]}
    assert judged(nodes=3, topologies=[topology("t", **wishes)]).supervisors("t") == ["n3"]
    assert judged(nodes=3, topologies=[topology("t", executors=8, **wishes)]).supervisors("t") == ["n2", "n3"]
    assert judged(nodes=3, topologies=[topology("t", executors=12, **wishes)]).running == ["t"]


@pytest.mark.parametrize(
    ("rule", "workers"),
    [({}, 1), ({"one_component_per_worker": True}, 2), ({"one_executor_per_worker": True}, 4)],
)
def test_rules_about_sharing_a_worker(rule, workers):
    assert (
        len(judged(topologies=[made_of(part("a", 2), part("b", 2, inputs=["a"]), **rule)]).workers) == workers
    )


def test_a_component_may_be_incompatible_with_itself():
    assert len(judged(topologies=[made_of(part("s", 3, incompatible=["s"]))]).workers) == 3


def test_repair_counts_the_topologys_own_workers_towards_max_per_node():
    result = judged(topologies=[made_of(part("s", 2, max_per_node=1))], workers=[worker("t", "n1", s=1)])
    assert result.supervisors("t") == ["n1", "n2"]


def test_repair_reuses_a_region_that_the_supervisor_already_holds():
    sharing = made_of(part("s", 2, shared_memory=["table"]), shared_memory={"table": {"off_heap_node": 3000}})
    assert judged(nodes=1, topologies=[sharing], workers=[worker("t", "n1", s=1)]).running == ["t"]


def test_a_reported_charge_replaces_the_computed_one():
    topologies = [topology("a"), topology("b", executors=3)]
    assert judged(nodes=1, topologies=topologies, workers=[worker("a", "n1") | {"cpu": 100}]).pending == []


def test_a_supervisor_over_capacity_keeps_its_work_and_gets_no_more():
    result = judged(
        nodes=[node("n1", memory=100), node("n2", ports=[])],
        topologies=[topology("a", executors=1), topology("b", executors=1, on_heap=0)],
        workers=[worker("a", "n1", s=1)],
    )
    assert (result.running, result.restarted) == (["a"], 0)


def test_topologies_are_packed_in_another_sequence_if_more_then_run():
    nodes = [node("n1", cpu=400), node("n2", cpu=300), node("n3", cpu=300)]
    topologies = [topology("a", executors=6), topology("b", executors=1, cpu=350)]
    assert judged(nodes=nodes, topologies=topologies).running == ["a", "b"]


def test_memory_heavy_work_shares_supervisors_with_cpu_heavy_work():
    heavy = topology("memory", executors=60, cpu=5, on_heap=500, max_heap=4096)
    busy = topology("cpu", executors=30, cpu=100, on_heap=250, max_heap=4096)
    assert judged(nodes=10, topologies=[heavy, busy]).pending == []


def test_ackers_ride_in_other_workers_and_waste_no_cpu():
    components = (
        part("s", 30, kind="spout", inputs=["s"], cpu=100, on_heap=256),
        part("__acker", 20, kind="system", cpu=10, on_heap=256),
    )
    result = Judged(
        document(
            nodes=[node("n1", cpu=3300, memory=20_000, ports=list(range(6700, 6730)))],
            settings={"min_worker_cpu": 100},
            topologies=[made_of(*components, max_heap=1024)],
        )
    )
    assert result.running == ["t"]


@pytest.mark.parametrize("scheduler", ["resource-aware", "multitenant"])
def test_an_empty_cluster_gives_an_empty_plan(scheduler):
    assert judged(nodes=0, scheduler=scheduler).workers == []
    assert judged(nodes=0, scheduler=scheduler, topologies=[topology("a"), topology("b")]).pending == [
        "a",
        "b",
    ]


def test_two_million_executors_that_cost_nothing_are_one_worker():
    result = judged(topologies=[topology("t", executors=2_000_000, cpu=0, on_heap=0)])
    assert [w["executors"] for w in result.workers] == [{"s": 2_000_000}]


def test_a_thousand_components():
    chain = [part(f"c{n}", 2, cpu=1, on_heap=8, inputs=[f"c{n - 1}"] * (n > 0)) for n in range(1000)]
    result = judged(nodes=8, topologies=[made_of(*chain)])
    assert result.running == ["t"]
    assert result.figures["distance"] < 0.1


def test_the_largest_amounts_do_not_overflow():
    regions = {f"r{n}": {"off_heap_worker": 1e8, "off_heap_node": 1e8} for n in range(200)}
    huge = part("s", 1_999_000, cpu=1e8, on_heap=0, off_heap=1e8, shared_memory=list(regions))
    result = judged(
        nodes=[node(name, cpu=1e8, memory=1e8) for name in ("n1", "n2")],
        blacklist=["n1.example"],
        topologies=[made_of(huge, shared_memory=regions), topology("fits", executors=1, cpu=1e8)],
        workers=[worker("t", "n1", s=1_000_000)],
    )
    assert (result.running, result.outcomes["t"]["code"]) == (["fits"], "never_fits")
