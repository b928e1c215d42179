"""The part of a preview or a remedy that must be carried out in Storm."""

from collections.abc import Sequence

from apps.clusters.models import Cluster
from apps.clusters.modes import refusal
from apps.clusters.selectors.snapshots import read_snapshot
from apps.engine.changes import Change
from apps.storm.observe.selectors import mapped_tenants
from apps.storm.observe.steps import Step, storm_steps


def steps_in_storm(*, cluster: Cluster, proposals: Sequence[Sequence[Change]]) -> list[list[Step]]:
    """For each list of changes: all of it while Storm schedules, and otherwise what the mode refuses."""
    if not cluster.traits.live or not proposals:
        return [[] for _ in proposals]
    snapshot, mapped = read_snapshot(cluster), mapped_tenants(cluster=cluster)
    return [
        storm_steps(snapshot, [c for c in changes if cluster.storm_schedules or refusal(cluster, c)], mapped)
        for changes in proposals
    ]
