"""Snapshots, plans and holdings are cached and shared, so nobody may change one in place."""

import pytest
from msgspec import Struct

from apps.engine import holdings, plans, snapshot
from apps.engine.planner import plan
from tests.support.builders import contended

RECORDS = [
    value
    for module in (snapshot, plans, holdings)
    for value in vars(module).values()
    if isinstance(value, type) and issubclass(value, Struct) and value.__module__ == module.__name__
]


def test_every_kind_of_record_is_frozen():
    assert {snapshot.Worker, plans.Cause, holdings.Holdings} < set(RECORDS)
    assert [record for record in RECORDS if not record.__struct_config__.frozen] == []


def test_an_assignment_fails():
    cluster = contended()
    with pytest.raises(AttributeError, match="immutable"):
        cluster.topologies[0].priority = 0
    with pytest.raises(AttributeError, match="immutable"):
        plan(cluster).workers = []


def test_amounts_are_still_rounded_as_a_record_is_built():
    supervisor = snapshot.Supervisor("n", "h", [1], cpu=1.0004, memory=2, resources={"gpu": 0.12345})
    assert (supervisor.cpu, supervisor.resources) == (1, {"gpu": 0.123})
    assert snapshot.Worker("t", "n", 1, {"c": 1}, memory=7.0006).memory == 7.001
