"""The production clusters against the plans that Storm made of them. Speed is left to the benchmark."""

from random import Random

import pytest

from apps.engine.order import rank_as_storm
from apps.engine.validation import parse_snapshot
from benchmarks.checker.check_plan import check
from benchmarks.scenarios import copies, recorded_plan, renamed, scenario
from benchmarks.targets import TARGETS, quality_misses
from tests.engine.judge import Judged, planned
from tests.support.needs import shared


@pytest.fixture(autouse=True)
def _reference_data():
    shared("clusters")
    shared("storm-plans")


@pytest.mark.parametrize("name", TARGETS)
def test_scenario_meets_its_quality_target(name):
    assert quality_misses(name, Judged(scenario(name), recorded_plan(name)).figures) == []


@pytest.mark.parametrize("name", ["production-1", "production-2", "production-3", "rack-loss"])
def test_it_does_as_well_under_other_names(name):
    assert quality_misses(name, Judged(*renamed(scenario(name), recorded_plan(name), seed=1)).figures) == []


@pytest.mark.parametrize("name", ["production-1", "production-2", "production-3", "reclaim"])
def test_an_estimate_has_storms_order(name):
    order = rank_as_storm(parse_snapshot(scenario(name)))
    assert [entry.topology.id for entry in order] == recorded_plan(name)["order"]


@pytest.mark.parametrize("name", ["production-1", "production-2", "production-3"])
def test_our_order_is_storms_where_everything_runs(name):
    assert planned(scenario(name))["order"] == recorded_plan(name)["order"]


@pytest.mark.parametrize(("times", "fewer"), [(1, 2), (2, 0), (3, 4)])
def test_the_tightest_cluster_fits_in_another_size_and_order(times, fewer):
    document, random = scenario("production-3"), Random(times)
    document["supervisors"] = copies(document["supervisors"], times, "id", "host", "rack")[fewer:]
    document["topologies"] = [
        topology | {"priority": random.randrange(30)}
        for topology in copies(document["topologies"], times, "id")
    ]
    faults, figures = check(document, planned(document))
    assert (faults, figures["running"]) == ([], 50 * times)


def test_a_round_after_a_reclaim_changes_nothing():
    document = scenario("reclaim")
    workers = planned(document)["workers"]
    assert planned(document | {"workers": workers})["workers"] == workers
