"""Limits and a tree of tenants on a real Nimbus, with the server and without it."""

import pytest

from benchmarks import plugin
from tests.live.harness.conf import NO_WORKERS
from tests.live.harness.storm import LiveStorm
from tests.live.test_managing import Operator
from tests.support.plugin import without_a_demo

pytestmark = pytest.mark.live

TENANTS = [
    {"tenant": "ads", "cpu": 200, "memory": 2048},
    {"tenant": "eu", "parent": "ads", "cpu": 100, "memory": 1024},
    {"tenant": "us", "parent": "ads", "cpu": 100, "memory": 1024},
    {"tenant": "bo", "cpu": 100, "memory": 1024, "limit": {"cpu": 100}},
]


def test_a_limit_holds_through_a_fallback_and_a_team_reclaims_from_its_sibling(tmp_path):
    with without_a_demo(tmp_path) as product:
        settings = {
            "storm.scheduler": "fairweather.nimbus.FairweatherScheduler",
            "fairweather.url": product.url,
            "fairweather.cluster": "storm",
            "fairweather.token.file": str(plugin.manage(product, "storm", {})),
            "fairweather.timeout.secs": 120,  # a busy machine must not cause a fallback
            "fairweather.backoff.max.secs": 2,
        }
        with LiveStorm(
            tmp_path / "storm", supervisors=[NO_WORKERS] * 3, nimbus_conf=settings, nimbus_jars=[plugin.JAR]
        ) as storm:
            operator = Operator(storm, product.api)
            operator.call("POST", "changes/", changes=[{"op": "set_guarantee"} | one for one in TENANTS])

            submit(storm, "bo-1", running={"bo-1"})
            submit(storm, "bo-2")
            operator.wait_until_it_says("bo-2", "limit")
            assert storm.running() == {"bo-1"}

            product.processes["serve"].kill()
            operator.wait_until_it_says("bo-1", "fell back")
            submit(storm, "bo-3")
            submit(storm, "eu-1", running={"bo-1", "eu-1"})
            assert operator.placed_by_storm("eu-1")
            for name in ("bo-2", "bo-3"):
                assert operator.says(name).endswith("It would take bo past its limit of cpu")

            product.processes["serve"].start()
            operator.wait_until_it_says("eu-1", "Fairweather: running")
            borrower = submit(storm, "eu-2", running={"bo-1", "eu-1", "eu-2"})
            operator.wait_until_recorded("bo-1", "eu-1", "eu-2")
            submit(storm, "us-1", running={"bo-1", "eu-1", "us-1"})

            operator.wait_until_recorded("bo-1", "eu-1", "us-1")
            events = [event for round in operator.poll("rounds/")["results"] for event in round["events"]]
            assert [event["topology"] for event in events if event["kind"] == "evicted"] == [borrower]


def submit(storm, name, *, running=None):
    """Each topology takes most of a host. The first part of its name is its owner."""
    owner, number = name.split("-")
    conf = {"topology.acker.executors": 0}
    key = storm.submit(
        name, owner=owner, priority=int(number), components=[{"id": "s", "cpu": 90}], conf=conf
    )
    if running:
        storm.wait_for(lambda: storm.running() == running, f"just {running} to run")
    return key
