import pytest

from tests.engine.judge import judged
from tests.support.builders import node, topology, worker

pytestmark = pytest.mark.parametrize("scheduler", ["resource-aware", "multitenant"])


def draining(scheduler, **fields):
    parts = {
        "draining": ["n1.example"],
        "topologies": [topology("t", executors=3, workers=3)],
        "workers": [worker("t", "n1", port, s=1) for port in (6700, 6701, 6702)],
    }
    return judged(scheduler=scheduler, **(parts | fields))


def codes(result):
    return [entry["code"] for entry in result.plan["stuck"]]


def test_every_worker_with_somewhere_to_go_moves(scheduler):
    result = draining(scheduler)
    assert (result.supervisors("t"), codes(result)) == (["n2"] * 3, [])


def test_what_cannot_move_stays_with_the_reason(scheduler):
    result = draining(scheduler, nodes=[node("n1"), node("n2", ports=[6700, 6701])])
    assert (result.running, codes(result)) == (["t"], ["no_room"])
    assert "1 supervisor is draining" in result.plan["stuck"][0]["reason"]


def test_drain_batch_caps_the_moves_of_a_round(scheduler):
    result = draining(scheduler, settings={"drain_batch": 2})
    assert (result.restarted, codes(result)) == (2, ["next_batch"])


def test_a_worker_with_nowhere_to_go_is_not_promised_the_next_batch(scheduler):
    result = draining(scheduler, nodes=[node("n1"), node("n2", ports=[6700])], settings={"drain_batch": 1})
    assert (result.restarted, codes(result)) == (1, ["no_room"] * 2)


def test_nothing_is_drained_on_hold(scheduler):
    assert codes(draining(scheduler, settings={"hold": True})) == ["held"] * 3


def test_a_drain_releases_no_suspect_host(scheduler):
    assert draining(scheduler, suspect=["n2.example"]).restarted == 0


def test_a_drain_evicts_nobody(scheduler):
    result = draining(
        scheduler,
        nodes=[node("n1"), node("n2", ports=[6700])],
        topologies=[topology("a", priority=0), topology("b", best_effort=True)],
        workers=[worker("a", "n1"), worker("b", "n2")],
    )
    assert (result.restarted, codes(result)) == (0, ["no_room"])


def test_a_draining_host_gets_no_new_work(scheduler):
    assert draining(scheduler, nodes=1, workers=[]).pending == ["t"]


def test_a_worker_over_a_lowered_max_heap_still_leaves(scheduler):
    result = draining(scheduler, topologies=[topology("t", max_heap=256)], workers=[worker("t", "n1")])
    assert set(result.supervisors("t")) == {"n2"}
