"""A round that starts a waiting topology by moving others."""

import json
from collections import Counter
from random import Random

import pytest

from benchmarks.checker.check_plan import check
from tests.engine.clusters import fragmented, halves, shuffled
from tests.engine.judge import Judged, judged, planned
from tests.support import needs
from tests.support.builders import node, tenant, topology, worker

ON = {"repack_moves": 10}
PACED = ON | {"max_restarting": 0.1}


def repacked(settings=ON, **fields):
    return Judged(halves(settings=settings) | fields)


def rounds(document, most=100):
    """Each round's judged plan, until one moves nothing."""
    for _ in range(most):
        result = Judged(document)
        yield result
        if result.workers == document["workers"]:
            return
        document = document | {"workers": result.workers}
    pytest.fail("It does not settle")


@pytest.mark.parametrize("settings", [{}, {"repack_moves": 0}, {"repack_moves": 1}, ON | {"hold": True}])
def test_nothing_moves_when_off_on_hold_or_short_of_moves(settings):
    result = repacked(settings)
    assert (result.pending, result.restarted) == (["wide"], 0)


@pytest.mark.parametrize("settings", [{"repack_moves": 2}, ON, ON | {"max_restarting": 1}])
def test_the_moves_and_the_start_come_in_one_plan(settings):
    result = repacked(settings)
    assert (result.pending, result.restarted) == ([], 2)
    assert {(move["cause"], move["for"]) for move in result.plan["moves"]} == {("repack", "wide")}


def test_with_max_restarting_it_takes_a_round_for_each_move():
    first, second, third = rounds(halves(settings=PACED))
    assert (first.restarted, first.outcomes["wide"]["code"]) == (1, "repacking")
    assert "1 more worker" in first.outcomes["wide"]["reason"]
    assert (second.restarted, second.pending, third.restarted) == (1, [], 0)


def test_the_room_is_kept_while_a_moved_worker_comes_up():
    document, first = halves(settings=PACED), repacked(PACED)
    document["workers"] = [w if w in document["workers"] else w | {"restarting": True} for w in first.workers]
    document["topologies"].append(topology("late", priority=30))
    result = Judged(document)
    assert (result.pending, result.restarted) == (["late", "wide"], 0)
    assert Judged(document | {"settings": {}}).pending == ["wide"]


def test_a_topology_that_comes_earlier_may_take_the_kept_room():
    document = halves(settings=PACED) | {"workers": repacked(PACED).workers}
    document["topologies"].append(topology("urgent", priority=5))
    result = Judged(document)
    assert (result.pending, result.restarted) == (["wide"], 0)


def test_it_is_tried_before_an_eviction():
    """`owed` would land on n1, where `victim` cannot move as a whole. `first` is earlier, and can."""
    fields = {
        "nodes": [node("n1"), node("n2", cpu=300), node("n3", cpu=100)],
        "topologies": [
            topology("first", executors=1, priority=0),
            topology("owed", executors=1, cpu=300, priority=1),
            topology("victim", executors=1, cpu=400, priority=2),
        ],
        "workers": [worker("first", "n2", s=1), worker("victim", "n1", s=1)],
    }
    assert judged(**fields).evicted == ["victim"]
    result = judged(settings=ON, **fields)
    assert (result.evicted, result.pending, result.supervisors("first")) == ([], [], ["n3"])


def test_two_workers_trade_places_when_neither_has_room_alone():
    result = judged(
        settings=ON,
        nodes=[node("n1", memory=1000), node("n2", memory=1000)],
        topologies=[
            topology("hot", executors=2, cpu=200, on_heap=100, priority=0, one_executor_per_worker=True),
            topology("fat", executors=2, cpu=50, on_heap=500, priority=0),
            topology("new", executors=2, cpu=150, on_heap=400),
        ],
        workers=[worker(t, n, port, s=1) for t, n in (("hot", "n1"), ("fat", "n2")) for port in (6700, 6701)],
    )
    assert (result.pending, result.restarted) == ([], 2)


@pytest.mark.parametrize("fields", [{"status": "killed"}, {"unschedulable": "It is odd"}])
def test_a_topology_that_may_get_no_new_worker_is_not_moved(fields):
    spread, wide = halves()["topologies"]
    assert repacked(topologies=[spread | fields, wide]).restarted == 0


def test_nothing_moves_for_a_topology_that_its_limit_holds_back():
    result = repacked(tenants=[tenant("ana", limit={"cpu": 1200})])
    assert (result.outcomes["wide"]["code"], result.restarted) == ("over_limit", 0)


def test_its_share_of_a_limit_is_kept_too():
    document = halves(settings=PACED, tenants=[tenant("ana", limit={"cpu": 1600})])
    document["supervisors"].append(node("n5", cpu=100))
    document["topologies"].append(topology("late", executors=1, priority=30))
    first, second, _ = rounds(document)
    assert [first.outcomes[name]["code"] for name in ("wide", "late")] == ["repacking", "over_limit"]
    assert second.pending == ["late"]


def agreed(*pairs):
    moves = [worker("spread", source, s=2) | {"to": target} for source, target in pairs]
    return [{"topology": "wide", "moves": moves}]


def test_agreed_moves_are_made_as_they_were_shown():
    document = halves(settings={"max_restarting": 0}, repacks=agreed(("n4", "n1"), ("n3", "n2")))
    *_, last = rounds(document)
    assert (last.supervisors("spread"), last.pending) == (["n1", "n1", "n2", "n2"], [])


@pytest.mark.parametrize(
    "pairs", [[("n4", "n1")], [("n4", "n1"), ("n3", "n1")], [("n4", "n1"), ("n3", "n9")]]
)
def test_agreed_moves_that_no_longer_start_it_are_not_made(pairs):
    assert repacked({}, repacks=agreed(*pairs)).restarted == 0


@pytest.mark.parametrize("settings", [{}, {"max_restarting": 0.1}])
def test_no_room_is_kept_for_agreed_moves_of_which_none_can_go_first(settings):
    large, small = worker("spread", "n1", s=3), worker("spread", "n2", s=2)
    result = judged(
        settings=settings,
        nodes=[node("n1"), node("n2", cpu=300)],
        topologies=[topology("spread", executors=5, priority=0), topology("wide", executors=1, cpu=200)],
        workers=[large, small],
        repacks=[{"topology": "wide", "moves": [large | {"to": "n2"}, small | {"to": "n1"}]}],
    )
    assert (result.pending, result.restarted) == (["wide"], 0)
    assert result.outcomes["wide"]["code"] != "repacking"


@pytest.mark.parametrize(
    ("settings", "fault"),
    [
        ({"repack_moves": 1}, "the round repacks more workers than repack_moves allows"),
        (PACED, "spread has more workers restarting than max_restarting allows"),
        (ON | {"hold": True}, "n1:6700 moves on hold, or while moves are paused"),
    ],
)
def test_the_checker_finds_a_repack_that_the_settings_do_not_allow(settings, fault):
    assert fault in check(halves(settings=settings), repacked().plan)[0]


@pytest.mark.parametrize("seed", range(25))
def test_random_clusters_keep_every_rule_and_no_worker_moves_back(seed):
    document = fragmented(Random(seed))
    assert planned(shuffled(Random(seed), document)) | {"seconds": 0} == planned(document) | {"seconds": 0}
    check_repacks(document)


def check_repacks(document):
    """Gives the number of repack moves that it took to settle."""
    seen, moves = [], 0
    for _ in range(100):
        result = planned(document)
        assert check(document, result)[0] == []
        layout = Counter(
            (w["topology"], w["supervisor"], *sorted(w["executors"].items())) for w in result["workers"]
        )
        if result["workers"] == document["workers"]:
            assert "repacking" not in {outcome.get("code") for outcome in result["topologies"].values()}
            return moves
        assert layout not in seen
        seen.append(layout)
        moves += sum(move["cause"] == "repack" for move in result.get("moves", []))
        document = document | {"workers": result["workers"]}
    return pytest.fail("It does not settle")


@pytest.mark.parametrize("name", ["aged-1", "aged-2"])
@pytest.mark.parametrize("share", [None, 0.1])
def test_the_aged_clusters_run_everything_after_at_most_45_moves(name, share):
    document = json.loads(needs.shared(f"clusters/{name}.json").read_bytes())
    document["settings"] |= {"repack_moves": 45, "max_restarting": share}
    results = list(rounds(document))
    assert results[-1].pending == []
    assert (len(results) == 2) == (share is None)
    assert sum(result.restarted for result in results) <= 45
    moves = [move for result in results for move in result.plan.get("moves", [])]
    paths = {(move["topology"], move["supervisor"], move["to"]) for move in moves}
    assert not any((name, target, source) in paths for name, source, target in paths)
