"""A killed topology, and an unschedulable one, only keep the workers that they have."""

import pytest

from tests.engine.judge import judged
from tests.support.builders import node, tenant, topology, worker

pytestmark = [
    pytest.mark.parametrize("scheduler", ["resource-aware", "multitenant"]),
    pytest.mark.parametrize(
        ("code", "fields"),
        [("killed", {"status": "killed"}), ("unschedulable", {"unschedulable": "It is odd"})],
    ),
]


def test_it_keeps_its_workers_and_says_that_it_gets_no_more(scheduler, code, fields):
    workers = [worker("t", "n1")]
    result = judged(scheduler=scheduler, topologies=[topology("t", workers=2, **fields)], workers=workers)
    assert (result.running, result.workers, result.outcomes["t"]["code"]) == (["t"], workers, code)
    assert result.outcomes["t"]["reason"].endswith("keeps the workers that it has and gets no new ones")


def test_a_lost_worker_is_not_replaced(scheduler, code, fields):
    workers = [worker("t", "n1", s=2)]
    result = judged(scheduler=scheduler, topologies=[topology("t", workers=2, **fields)], workers=workers)
    assert (result.invalid, result.workers, result.outcomes["t"]["code"]) == (["t"], workers, code)


def test_it_evicts_nobody(scheduler, code, fields):
    result = judged(
        scheduler=scheduler,
        nodes=1,
        tenants=[tenant("vip", 400, 4096, isolated_nodes=1)],
        topologies=[topology("t", "vip", **fields), topology("other")],
        workers=[worker("other", "n1")],
    )
    assert (result.running, result.restarted) == (["other"], 0)


def test_a_later_topology_waits_for_its_room(scheduler, code, fields):
    result = judged(
        scheduler=scheduler,
        nodes=[node("n1", ports=[6700])],
        topologies=[topology("t", priority=0, **fields), topology("later")],
        workers=[worker("t", "n1")],
    )
    assert (result.running, result.pending) == (["t"], ["later"])


@pytest.mark.parametrize("pool", [0, 2])
def test_a_drain_does_not_move_it(scheduler, code, fields, pool):
    result = judged(
        scheduler=scheduler,
        tenants=[tenant("ana", isolated_nodes=pool)],
        topologies=[topology("t", **fields)],
        workers=[worker("t", "n1")],
        draining=["n1.example"],
    )
    assert (result.restarted, [entry["code"] for entry in result.plan["stuck"]]) == (0, [code])
