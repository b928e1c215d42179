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
from benchmarks.checker.layout import Layout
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
    assert check(document, planned(document))[0] == []


@schedulers
@seeded
@seeds
def test_each_tenants_running_topologies_keep_the_order_of_its_queue(scheduler, seed):
    document = cluster(Random(seed), scheduler)
    document["settings"]["priority_strategy"] = "default"
    topologies = {t["id"]: t for t in document["topologies"]}
    result = planned(document)
    outcomes = result["topologies"]
    scored = [
        topologies[n] for n in result["order"] if "score" in outcomes[n] and outcomes[n]["state"] == "running"
    ]
    for owner in {t["owner"] for t in scored}:
        queue = [
            ("best_effort" in t, t["priority"], -t["uptime"], t["id"]) for t in scored if t["owner"] == owner
        ]
        assert queue == sorted(queue)


@seeded
@seeds
def test_nothing_waits_is_displaced_or_stays_undrained_in_vain(seed):
    document = cluster(Random(seed))
    result = planned(document)
    _, figures = check(document, result)
    assert set(figures["doubts"]) <= set(false_alarms(document, result))
    for taker in filter(None, (eviction["for"] for eviction in result["evictions"])):
        assert result["topologies"][taker]["state"] == "running"


def false_alarms(document, result):
    before, after = Layout(document, document["workers"]), Layout(document, result["workers"])
    for worker in filter(before.best_effort, before.workers):
        node = worker["supervisor"]
        # The checker takes a worker that was revoked from a draining host for one that was drained.
        if before.host(node) in document["draining"] and before.overdrawn(node, before.on[node]):
            yield f"{worker['topology']} lost its workers, but was in nobody's way"
    for worker in after.workers:
        # Moved as it is, it would be a new worker that breaks a rule.
        if any(after.broken_rules(worker)):
            yield f"{worker['supervisor']}:{worker['port']} could have been drained"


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
