"""The plug-in in a Nimbus that Kerberos secures."""

import pytest

from benchmarks import plugin
from tests.live.harness.conf import NO_WORKERS
from tests.live.harness.kerberos import KerberosStorm
from tests.live.test_managing import Operator
from tests.support.kdc import Kdc
from tests.support.plugin import without_a_demo

pytestmark = pytest.mark.live

ANA, BO = "ana", "bo/etl.example"  # Storm drops the instance and the realm
ONE_HOST = {"components": [{"id": "s", "cpu": 90}], "conf": {"topology.acker.executors": 0}}


def test_each_principal_is_charged_to_its_own_tenants_guarantee(tmp_path, monkeypatch):
    with Kdc(tmp_path / "kdc") as kdc, without_a_demo(tmp_path) as product:
        monkeypatch.setenv("JAVA_TOOL_OPTIONS", f"-Djava.security.krb5.conf={kdc.conf}")
        guarantees = [{"name": name, "cpu": 100, "memory": 1024} for name in ("ana", "bo")]
        settings = {
            "storm.scheduler": "fairweather.nimbus.FairweatherScheduler",
            "fairweather.url": product.url,
            "fairweather.cluster": "storm",
            "fairweather.token.file": str(plugin.manage(product, "storm", {"tenants": guarantees})),
            "fairweather.timeout.secs": 120,  # a busy machine must not cause a fallback
        }
        two_hosts = [NO_WORKERS] * 2
        with KerberosStorm(
            tmp_path / "storm",
            kdc=kdc,
            principals=[ANA, BO],
            supervisors=two_hosts,
            nimbus_conf=settings,
            nimbus_jars=[plugin.JAR],
        ) as storm:
            operator = Operator(storm, product.api)
            storm.submit("first", owner=ANA, priority=1, **ONE_HOST)
            borrower = storm.submit("borrower", owner=ANA, priority=2, **ONE_HOST)
            operator.wait_until_recorded("first", "borrower")

            storm.submit("owed", owner=BO, priority=29, **ONE_HOST)
            operator.wait_until_recorded("first", "owed")
            storm.wait_for(lambda: storm.running() == {"first", "owed"}, "Nimbus to run first and owed")

            owners = {row["name"]: row["owner"] for row in operator.poll("topologies/")["results"]}
            assert owners == {"first": "ana", "borrower": "ana", "owed": "bo"}
            assert operator.owners() == {"ana": (100, 90), "bo": (100, 90)}
            events = [event for round in operator.poll("rounds/")["results"] for event in round["events"]]
            assert [event["topology"] for event in events if event["kind"] == "evicted"] == [borrower]
            assert not any(map(operator.placed_by_storm, owners))

            # The cluster really is secured.
            assert min(kdc.sign_ins(ANA), kdc.sign_ins(BO)) > 0
            with pytest.raises(pytest.fail.Exception, match="AuthorizationException"):
                storm.command("rebalance", "first", "-w", "0", user=BO)
