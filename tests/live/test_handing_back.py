"""A managed cluster is handed back to a real Nimbus, which does just what we said that it would."""

import pytest

from benchmarks import plugin
from tests.live.harness.storm import LiveStorm
from tests.live.test_managing import Operator
from tests.support.plugin import without_a_demo

pytestmark = pytest.mark.live

GPU = {"supervisor.resources.map": {"gpu.count": 1}}
NO_ACKERS = {"topology.acker.executors": 0}
PLAIN = {"components": [{"id": "read", "cpu": 90}], "conf": NO_ACKERS}
WITH_GPU = {"components": [{"id": "read", "cpu": 90, "resources": {"gpu.count": 1}}], "conf": NO_ACKERS}
GENERIC = (
    "org.apache.storm.scheduler.resource.strategies.priority.GenericResourceAwareSchedulingPriorityStrategy"
)
CLOSED = "127.0.1.3"


def test_storm_reads_a_generic_guarantee_published_while_managed_and_evicts_whom_we_said(tmp_path):
    with without_a_demo(tmp_path) as product:
        token_file = plugin.manage(product, "storm", {})
        file = product.api.get("clusters/storm/publication/").raise_for_status().json()["path"]
        settings = {
            "storm.scheduler": "fairweather.nimbus.FairweatherScheduler",
            "resource.aware.scheduler.priority.strategy": GENERIC,
            "scheduler.config.loader.uri": f"file://{file}",
            "fairweather.url": product.url,
            "fairweather.cluster": "storm",
            "fairweather.token.file": str(token_file),
            "fairweather.timeout.secs": 120,  # a busy machine must not cause a fallback
        }
        with LiveStorm(
            tmp_path / "storm", supervisors=[GPU, GPU, {}], nimbus_conf=settings, nimbus_jars=[plugin.JAR]
        ) as storm:
            operator = Operator(storm, product.api)
            operator.call("POST", "blacklist/", host=CLOSED, reason="new disk")
            victim = storm.submit("borrower", owner="ana", **WITH_GPU)
            storm.submit("first", owner="bo", priority=0, **WITH_GPU)
            pids = operator.settled("borrower", "first")
            operator.call("POST", "changes/", changes=[{"op": "set_settings", "hold": True}])
            storm.submit("second", owner="bo", priority=1, **WITH_GPU)
            storm.submit("plain", owner="cy", **PLAIN)
            operator.wait_until_it_says("plain", "Fairweather: pending")

            # By CPU and memory both tenants are covered, so only the GPUs decide between them.
            publish(operator, storm, ana={}, bo={})
            assert operator.poll("mode/hand-back/")["handback"]["difference"]["evicted"] == []
            publish(operator, storm, bo={"gpu.count": 2})
            said = operator.poll("mode/hand-back/")["handback"]
            assert (said["difference"]["evicted"], said["closed_hosts_used"]) == ([victim], [CLOSED])
            assert storm.running() == {"borrower", "first"}

            operator.call("PUT", "mode/", mode="shadow", expected_storm_evictions=[victim])

            assert operator.settled("first", "second", "plain")["first"] == pids["first"]
            assert operator.worker("plain")["host"] == CLOSED
            assert operator.poll("mode/")["mode_in_nimbus"] is None
            operator.wait_until_recorded("first", "second", "plain")
            events = [event for round in operator.poll("rounds/")["results"] for event in round["events"]]
            assert [event["topology"] for event in events if event["kind"] == "evicted"] == [victim]


def publish(operator, storm, **resources):
    """Waits until Nimbus has read these tenants' guarantees."""
    for tenant, amounts in resources.items():
        operator.call("PUT", f"tenants/{tenant}/guarantee/", cpu=200, memory=2048, resources=amounts)
    if not operator.poll("publication/")["enabled"]:
        storm.wait_for(
            lambda: operator.api.put(
                "clusters/storm/publication/",
                json={"expected_digest": operator.poll("publication/")["digest"]},
            ).raise_for_status(),
            "publishing to begin",
        )

    def taken():
        rows = [row for row in operator.poll("publication/")["tenants"] if row["tenant"] in resources]
        return all(row["storm"] == row["ours"] for row in rows)

    storm.wait_for(taken, "Nimbus to read the file")
