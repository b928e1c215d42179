"""Round-robin topologies, and the supervisors that an isolated one keeps to itself."""

from collections import Counter

import pytest

from apps.engine.changes import EditTopology
from apps.engine.editing import apply_changes
from benchmarks.checker.check_plan import check
from tests.engine.judge import judged
from tests.support.builders import node, snapshot, topology, worker


def dealt(name="t", *, executors=4, cpu=10, **fields):
    return topology(name, executors=executors, cpu=cpu, round_robin=True, **fields)


def small(name, **fields):
    return topology(name, executors=1, cpu=10, **fields)


def spread(result, component=None):
    """The executors of `t` on each supervisor."""
    counts = Counter()
    for each in (each for each in result.workers if each["topology"] == "t"):
        counts[each["supervisor"]] += sum(n for c, n in each["executors"].items() if component in (None, c))
    return dict(counts)


def test_each_component_and_the_total_are_dealt_evenly():
    components = [{"id": "s", "executors": 5}, *({"id": c, "executors": 1, "inputs": ["s"]} for c in "abc")]
    result = judged(nodes=4, topologies=[dealt(components=components)])
    assert spread(result) == {"n1": 2, "n2": 2, "n3": 2, "n4": 2}
    assert sorted(spread(result, "s").values()) == [1, 1, 1, 2]


def test_a_small_supervisor_takes_what_it_can():
    nodes = [node("n1", cpu=100), node("n2"), node("n3")]
    assert spread(judged(nodes=nodes, topologies=[dealt(executors=7, cpu=100)])) == {
        "n1": 1,
        "n2": 3,
        "n3": 3,
    }


def test_it_takes_the_roomiest_of_at_most_isolated_nodes():
    nodes = [node("n1", cpu=100), node("n2"), node("n3")]
    assert spread(judged(nodes=nodes, topologies=[dealt(isolated_nodes=2)])) == {"n2": 2, "n3": 2}


def test_isolated_nodes_alone_is_ignored():
    assert judged(topologies=[topology("t", executors=8, isolated_nodes=1)]).running == ["t"]


def test_its_ackers_are_spread_too():
    components = [{"id": "s", "executors": 4, "on_heap": 384}, {"id": "__acker", "executors": 4}]
    result = judged(topologies=[dealt(components=components)])
    assert [each["executors"] for each in result.workers] == [{"__acker": 1, "s": 1}] * 4


def test_it_keeps_off_a_supervisor_in_use_while_the_vacant_will_do():
    result = judged(nodes=3, topologies=[dealt(priority=0), small("u")], workers=[worker("u", "n1", s=1)])
    assert (spread(result), result.restarted) == ({"n2": 2, "n3": 2}, 0)


def test_others_may_join_one_that_is_not_isolated():
    assert judged(topologies=[dealt(priority=0), small("u")]).running == ["t", "u"]


def test_others_keep_off_an_isolated_one():
    result = judged(topologies=[dealt(priority=0, isolated_nodes=2), small("u")])
    assert result.outcomes["u"]["reason"].endswith("2 supervisors are isolated for another topology")


def test_it_moves_later_topologies_off_as_few_supervisors_as_it_takes():
    workers = [worker("u", f"n{n}", s=1) for n in (1, 2, 3)]
    topologies = [dealt(priority=0, isolated_nodes=3), topology("u", executors=3, cpu=10)]
    result = judged(nodes=3, topologies=topologies, workers=workers)
    assert (result.running, len(spread(result)), result.restarted) == (["t", "u"], 1, 1)


@pytest.mark.parametrize(("first", "last"), [("t", "u"), ("u", "t")])
def test_the_order_decides_who_has_the_only_supervisor(first, last):
    topologies = {"t": dealt(executors=1, isolated_nodes=1), "u": small("u")}
    topologies[first]["priority"] = 0
    result = judged(nodes=1, topologies=list(topologies.values()), workers=[worker(last, "n1", s=1)])
    assert [(e["topology"], e["for"]) for e in result.plan["evictions"]] == [(last, first)]


def test_a_supervisor_found_shared_stays_so():
    workers = [worker("t", "n1"), worker("u", "n1", 6701, s=1)]
    assert judged(topologies=[dealt(isolated_nodes=1), small("u")], workers=workers).workers == workers


def test_a_repair_replaces_a_lost_supervisor():
    workers = [worker("t", "n1", s=2)]
    result = judged(nodes=4, topologies=[dealt(isolated_nodes=2)], workers=workers)
    assert (spread(result), result.restarted) == ({"n1": 2, "n2": 2}, 0)


def test_a_drain_swaps_a_supervisor_at_the_limit():
    workers = [worker("t", "n1", s=1), worker("t", "n1", 6701, s=1), worker("t", "n2", s=2)]
    result = judged(nodes=4, topologies=[dealt(isolated_nodes=2)], workers=workers, draining=["n1.example"])
    assert spread(result) == {"n2": 2, "n3": 2}


def test_a_suspect_host_is_used_only_if_needed():
    def released(cpu):
        result = judged(nodes=3, topologies=[dealt(cpu=cpu)], suspect=["n2.example", "n3.example"])
        return len(result.plan["released"])

    assert (released(100), released(200)) == (0, 1)


def test_it_waits_for_a_vacant_supervisor_and_says_so():
    result = judged(nodes=1, topologies=[small("u", priority=0), dealt()])
    assert result.outcomes["t"]["reason"] == (
        "The supervisors that it may use have too little room: it is 0.4 cores, 512 MB of memory and 1 slot "
        "short, even with every later topology gone. As a round-robin topology it takes only supervisors "
        "that hold no other. s has 4 executors to place: 1 supervisor is in use by another topology"
    )


def test_it_never_fits_if_its_isolated_nodes_are_too_few():
    outcome = judged(nodes=4, topologies=[dealt(executors=12, cpu=100, isolated_nodes=2)]).outcomes["t"]
    assert outcome["reason"] == (
        "This cluster could not hold it even if empty. It is 4 cores short. As a round-robin topology it "
        "takes only supervisors that hold no other, and at most 2. s has 12 executors to place: "
        "4 supervisors have room for 8 of its 12 executors, with isolated_nodes at 2"
    )


@pytest.mark.parametrize(
    ("round_robin", "edit", "workers_left"),
    [
        (False, {"round_robin": True}, 0),
        (False, {"isolated_nodes": 1}, 1),
        (True, {"isolated_nodes": 1}, 0),
        (True, {"round_robin": False}, 1),
        (True, {"priority": 1}, 1),
    ],
)
def test_an_edit_restarts_it_if_it_must_be_dealt_anew(round_robin, edit, workers_left):
    before = snapshot(topologies=[topology("t", round_robin=round_robin)], workers=[worker("t", "n1")])
    assert len(apply_changes(before, [EditTopology("t", **edit)]).workers) == workers_left


@pytest.mark.parametrize(
    ("running", "planned", "fault"),
    [
        ([worker("t", "n1")], [worker("u", "n1", 6701, s=1)], "u joins an isolated topology on n1"),
        (
            [worker("u", "n1", 6701, s=1)],
            [worker("t", "n1")],
            "t is round robin, but joins another topology on n1",
        ),
        (
            [worker("u", "n3", s=1)],
            [worker("t", "n1", s=2), worker("t", "n2", s=2)],
            "t is on more supervisors than its isolated_nodes",
        ),
    ],
)
def test_the_checker_finds_a_broken_rule(running, planned, fault):
    result = judged(nodes=3, topologies=[dealt(isolated_nodes=1), small("u")], workers=running)
    assert fault in check(result.document, result.plan | {"workers": running + planned})[0]
