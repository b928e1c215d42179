"""Moves of our own choice go only as fast as moved workers come up."""

import pytest

from tests.engine.judge import judged
from tests.support.builders import node, topology, worker

pytestmark = pytest.mark.parametrize("scheduler", ["resource-aware", "multitenant"])
PORTS = list(range(6700, 6720))
JOB = {"name": "7", "draining": ["n1.example"]}


def draining(scheduler, *, up=10, restarting=0, **fields):
    """`up` workers on the draining n1, and `restarting` ones that have just moved to n2."""
    workers = [worker("t", "n1", port, s=1) for port in PORTS[:up]]
    workers += [worker("t", "n2", port, s=1) | {"restarting": True} for port in PORTS[:restarting]]
    parts = {
        "nodes": [node(f"n{n}", ports=PORTS) for n in (1, 2, 3)],
        "draining": ["n1.example"],
        "topologies": [topology("t", executors=len(workers), cpu=10, workers=len(workers))],
        "workers": workers,
    }
    return judged(scheduler=scheduler, **(parts | fields))


def codes(result):
    return {entry["code"] for entry in result.plan["stuck"]}


@pytest.mark.parametrize(("share", "moved"), [(None, 10), (1, 10), (0.3, 3), (0.29, 2), (0.01, 1), (0, 1)])
def test_a_share_of_the_workers_moves_and_always_one(scheduler, share, moved):
    result = draining(scheduler, settings={"max_restarting": share})
    assert result.restarted == len(result.plan["moves"]) == moved
    assert codes(result) == ({"next_batch"} if moved < 10 else set())


@pytest.mark.parametrize(("share", "moved"), [(0.3, 1), (0.2, 0), (1, 8), (None, 8)])
def test_workers_that_are_not_up_yet_use_the_share(scheduler, share, moved):
    assert draining(scheduler, up=8, restarting=2, settings={"max_restarting": share}).restarted == moved


def test_a_worker_that_waits_says_for_what(scheduler):
    result = draining(scheduler, up=8, restarting=2, settings={"max_restarting": 0.2})
    assert result.plan["stuck"][0]["reason"] == (
        "It waits for a later round: its topology has 2 workers restarting, and max_restarting allows 2"
    )
    assert "moves" not in result.plan


def test_a_worker_that_never_came_up_can_leave_its_host(scheduler):
    workers = [worker("t", "n1", 6700, s=1) | {"restarting": True}, worker("t", "n1", 6701, s=1)]
    result = draining(scheduler, up=2, workers=workers, settings={"max_restarting": 0.1})
    assert [move["port"] for move in result.plan["moves"]] == [6700]


def test_a_worker_that_the_round_repairs_uses_the_share(scheduler):
    degraded = [topology("t", executors=11, cpu=10, workers=11)]
    assert "moves" not in draining(scheduler, topologies=degraded, settings={"max_restarting": 0.1}).plan


def test_drain_batch_still_applies(scheduler):
    assert draining(scheduler, settings={"max_restarting": 0.5, "drain_batch": 2}).restarted == 2


@pytest.mark.parametrize(
    ("job", "moved"), [({}, 1), ({"max_restarting": 0.5}, 5), ({"max_restarting": 1}, 10)]
)
def test_a_maintenance_has_its_own_share_and_owns_its_moves(scheduler, job, moved):
    result = draining(scheduler, maintenances=[JOB | job], settings={"max_restarting": 0.3})
    assert [(move["cause"], move["for"]) for move in result.plan["moves"]] == [("maintenance", "7")] * moved


@pytest.mark.parametrize(
    "fields", [{"maintenances": [JOB | {"paused": True}]}, {"settings": {"moves_paused": True}}]
)
def test_nothing_moves_while_paused(scheduler, fields):
    result = draining(scheduler, **fields)
    assert (result.restarted, codes(result)) == (0, {"paused"})


@pytest.mark.parametrize(("done", "to_come"), [("n2", "n3"), ("n3", "n2")])
@pytest.mark.parametrize("out", [["n1.example"], []])
def test_workers_keep_off_hosts_that_are_still_to_come(scheduler, done, to_come, out):
    job = {"draining": out, "patched": [f"{done}.example"], "to_come": [f"{to_come}.example"]}
    result = draining(scheduler, maintenances=[JOB | job | {"max_restarting": 1}])
    assert set(result.supervisors("t")) == {done}
