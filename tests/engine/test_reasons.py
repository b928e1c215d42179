from tests.engine.judge import judged
from tests.support.builders import node, topology, worker


def test_a_fragmented_cluster_counts_the_supervisors_for_each_cause():
    outcome = judged(
        nodes=[node("n1", cpu=450), node("n2"), node("n3", cpu=800), node("n4", cpu=800, ports=[])],
        blacklist=["n3.example"],
        topologies=[topology("t", executors=1, cpu=600)],
    ).outcomes["t"]
    assert outcome["code"] == "fragmented"
    assert outcome["reason"] == (
        "There is enough room in total, but not in the right places. s needs 6 cores for each executor: "
        "2 supervisors have too little CPU free (the most is 4.5 cores), 1 is blacklisted, 1 has no slot free"
    )
    assert outcome["obstacle"]["component"] == "s"
    assert outcome["obstacle"]["causes"][0] == {
        "cause": "cpu",
        "supervisors": 2,
        "needed": 600,
        "most_free": 450,
    }


def test_a_full_cluster_says_how_much_is_lacking():
    outcome = judged(topologies=[topology("a", executors=5), topology("b")]).outcomes["b"]
    assert (outcome["code"], outcome["obstacle"]["shortfall"]) == ("full", {"cpu": 100})
    assert outcome["reason"].endswith("1 has room for 3 of its 4 executors")


def test_the_room_of_later_topologies_counts_as_its_own():
    outcome = judged(
        topologies=[topology("a"), topology("b", executors=6), topology("c")],
        workers=[worker("a", "n1"), worker("c", "n2")],
    ).outcomes["b"]
    assert outcome["obstacle"]["shortfall"] == {"cpu": 200}


def test_a_closed_host_is_not_blamed_on_other_topologies():
    outcome = judged(nodes=1, blacklist=["n1.example"], topologies=[topology("t")]).outcomes["t"]
    assert outcome["reason"].startswith("The open supervisors are full")
    assert outcome["reason"].endswith("1 supervisor is blacklisted")


def test_a_request_that_no_supervisor_could_ever_hold():
    outcome = judged(topologies=[topology("t", executors=1, cpu=500)]).outcomes["t"]
    assert outcome["code"] == "never_fits"
    assert "2 supervisors have too little CPU in all (the most is 4 cores)" in outcome["reason"]


def test_a_resource_that_nobody_offers_is_named():
    needy = topology("t", components=[{"id": "s", "executors": 1, "resources": {"gpu.count": 2}}])
    outcome = judged(topologies=[needy]).outcomes["t"]
    assert outcome["code"] == "never_fits"
    assert "s needs 2 gpu.count for each executor" in outcome["reason"]


def test_max_per_node_is_named_when_it_is_the_limit():
    spread = topology("t", components=[{"id": "s", "executors": 3, "max_per_node": 1}])
    outcome = judged(topologies=[spread]).outcomes["t"]
    assert outcome["code"] == "never_fits"
    assert outcome["reason"].endswith(
        "2 supervisors have room for 2 of its 3 executors, with max_per_node at 1"
    )


def test_components_that_fit_alone_but_not_together():
    components = [{"id": "a", "executors": 2, "cpu": 300}, {"id": "b", "executors": 1, "cpu": 200}]
    outcome = judged(topologies=[topology("t", components=components)]).outcomes["t"]
    assert outcome["code"] == "never_fits"
    assert (
        "With the rest placed, b needs 2 cores for each executor, and has 1 executor left"
        in outcome["reason"]
    )


def test_each_outcome_carries_its_score():
    outcomes = judged(topologies=[topology("a"), topology("b"), topology("c")]).outcomes
    assert [outcomes[name]["score"] for name in "abc"] == [0.5, 2, 1.5]


def test_min_worker_cpu_is_named_when_it_is_the_limit():
    topologies = [topology("a", executors=1, cpu=350), topology("b", executors=1, cpu=5)]
    outcome = judged(nodes=1, settings={"min_worker_cpu": 100}, topologies=topologies).outcomes["b"]
    assert "s needs 1 core for a worker, given min_worker_cpu" in outcome["reason"]


def test_memory_that_is_just_too_little_does_not_read_as_enough():
    needy = topology("t", executors=1, on_heap=4096.5, max_heap=8192)
    reason = judged(topologies=[needy]).outcomes["t"]["reason"]
    assert "needs 4.01 GiB of memory" in reason
    assert reason.endswith("(the most is 4 GiB)")


def test_a_stuck_workers_reason_leaves_out_shared_memory_that_a_supervisor_holds():
    spout = {"id": "s", "executors": 2, "shared_memory": ["table"]}
    result = judged(
        nodes=[node("n1"), node("n2", ports=[6700])],
        topologies=[topology("t", components=[spout], shared_memory={"table": {"off_heap_node": 3000}})],
        workers=[worker("t", "n1", s=1), worker("t", "n2", s=1)],
        draining=["n1.example"],
    )
    assert [entry["reason"] for entry in result.plan["stuck"]] == [
        "This worker of t has nowhere to go: 1 supervisor is draining, 1 has no slot free"
    ]
