"""The overview and the alert say that a tenant is owed only for waiting work that is inside."""

import pytest
from django.utils import timezone

from apps.dashboard.attention import concerns
from apps.reports.selectors.conditions import conditions
from tests.support.builders import contended, node, tenant, topology

GIANT, SMALL = topology("giant", "bo", executors=6, priority=0), topology("small", "bo", priority=1)
GPU = topology("gpu", "bo", components=[{"id": "s", "executors": 1, "cpu": 100, "resources": {"gpu": 1}}])


@pytest.mark.parametrize(
    ("waiting", "strategy", "gpus", "owed"),
    [
        ([GIANT, SMALL], "default", 0, "small"),
        ([GIANT], "default", 0, None),
        ([SMALL | {"best_effort": True}], "default", 0, None),
        ([GPU], "default", 0, "gpu"),
        ([GPU], "generic", 0, None),
        ([GPU], "generic", 1, "gpu"),
    ],
)
def test_only_inside_work_is_owed(sandbox, waiting, strategy, gpus, owed):
    cluster = sandbox(
        contended(
            nodes=[node("n1", resources={"gpu": 1}), node("n2")],
            tenants=[tenant("ana", 400, 4096), tenant("bo", 400, 2048, resources={"gpu": gpus})],
            topologies=[topology("first"), topology("second"), *waiting],
            settings={"hold": True, "priority_strategy": strategy},
        )
    )
    named = [concern.detail.split()[0] for concern in concerns(cluster) if concern.label == "Owed"]
    alerted = [one.subject for one in conditions(timezone.now()) if one.kind == "guarantee_unmet"]
    assert (named, alerted) == (([owed], ["bo"]) if owed else ([], []))
