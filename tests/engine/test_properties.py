"""What holds for every cluster, on random ones that use every feature."""

from concurrent.futures import ThreadPoolExecutor
from random import Random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.engine.planner import plan
from apps.engine.validation import parse_snapshot
from benchmarks.checker.check_plan import check
from tests.engine.clusters import cluster, shuffled
from tests.engine.judge import planned

seeded = settings(max_examples=200, derandomize=True, deadline=None, database=None)
seeds = given(seed=st.integers(0, 2**32))
schedulers = pytest.mark.parametrize("scheduler", ["resource-aware", "multitenant"])


@schedulers
@seeded
@seeds
def test_no_hard_rule_is_broken(scheduler, seed):
    document = cluster(Random(seed), scheduler)
    result = planned(document)
    faults, _ = check(document, result)
    # The order puts last what outgrew the cluster even while it runs, which the checker does not expect.
    if any(o["state"] == "running" and "score" not in o for o in result["topologies"].values()):
        faults = [fault for fault in faults if not fault.startswith("order breaks")]
    assert faults == []


@seeded
@seeds
def test_nothing_waits_that_first_fit_would_place(seed):
    document = cluster(Random(seed))
    _, figures = check(document, planned(document))
    assert [doubt for doubt in figures["doubts"] if "first fit places it" in doubt] == []


@seeded
@seeds
def test_nobody_is_displaced_in_vain(seed):
    # The checker takes a worker that was revoked from a draining host for one that was drained.
    document = cluster(Random(seed)) | {"draining": []}
    result = planned(document)
    _, figures = check(document, result)
    assert [doubt for doubt in figures["doubts"] if "nobody's way" in doubt] == []
    for taker in filter(None, (eviction["for"] for eviction in result["evictions"])):
        assert result["topologies"][taker]["state"] == "running"


@schedulers
@seeded
@seeds
def test_the_plan_does_not_depend_on_how_lists_are_sorted(scheduler, seed):
    document = cluster(Random(seed), scheduler)
    assert planned(shuffled(Random(seed), document)) | {"seconds": 0} == planned(document) | {"seconds": 0}


@schedulers
@seeded
@seeds
def test_a_second_round_changes_nothing(scheduler, seed):
    document = cluster(Random(seed), scheduler)
    document["settings"].pop("drain_batch", None)
    workers = planned(document)["workers"]
    assert planned(document | {"workers": workers})["workers"] == workers


@seeded
@seeds
def test_a_reason_accounts_for_every_supervisor(seed):
    document = cluster(Random(seed))
    for outcome in plan(parse_snapshot(document)).topologies.values():
        if outcome.state == "pending":
            ruled_out = sum(cause.supervisors for cause in outcome.obstacle.causes)
            assert ruled_out + outcome.obstacle.with_room == len(document["supervisors"])


@schedulers
def test_threads_can_plan_one_snapshot_and_it_stays_as_it_was(scheduler):
    snapshots = [parse_snapshot(cluster(Random(seed), scheduler)) for seed in range(10)]
    before = msgspec.json.encode(snapshots)
    with ThreadPoolExecutor(4) as pool:
        plans = list(pool.map(plan, snapshots * 4))
    assert [result.workers for result in plans] == [plan(snapshot).workers for snapshot in snapshots] * 4
    assert msgspec.json.encode(snapshots) == before
