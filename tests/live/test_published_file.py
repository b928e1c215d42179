"""Nimbus's own parser and casts, on the names and amounts most likely to trip them."""

import pytest

from apps.engine.snapshot import MAX_AMOUNT, Tenant
from apps.storm.publish.document import render
from tests.live.harness.storm import LiveStorm
from tests.support.publishing import AWKWARD_NAMES

pytestmark = pytest.mark.live

AMOUNTS = [0.001, 1, 12.5, MAX_AMOUNT]
TENANTS = [Tenant(name, AMOUNTS[n % 4], 0, {"gpu.count": 1}, n + 1) for n, name in enumerate(AWKWARD_NAMES)]


@pytest.mark.parametrize(
    ("scheduler", "field", "expected"),
    [
        ("resource.ResourceAwareScheduler", "cpuGuarantee", {t.name: t.cpu for t in TENANTS}),
        ("multitenant.MultitenantScheduler", "isolatedNodes", {t.name: t.isolated_nodes for t in TENANTS}),
    ],
    ids=["resource-aware", "multitenant"],
)
def test_nimbus_reads_what_was_published(tmp_path, scheduler, field, expected):
    path, staged = tmp_path / "guarantees.yaml", tmp_path / "staged.yaml"
    path.write_text(render(TENANTS))
    conf = {
        "scheduler.config.loader.uri": path.as_uri(),
        "storm.scheduler": f"org.apache.storm.scheduler.{scheduler}",
    }
    with LiveStorm(tmp_path / "storm", supervisors=1, nimbus_conf=conf) as storm:

        def guarantees():
            return {row["owner"]: row[field] for row in storm.get("owner-resources")["owners"]}

        assert storm.wait_for(guarantees, "the guarantees") == expected
        staged.write_text(render([]))
        staged.replace(path)
        storm.wait_for(lambda: guarantees() == {}, "an empty file to be read")
