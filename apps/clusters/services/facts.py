"""Takes facts from a Storm cluster: a poll of its UI, or the plug-in."""

from datetime import datetime

from msgspec.structs import replace

from apps.clusters.history.recording import record_seen, record_unseen
from apps.clusters.models import Cluster
from apps.clusters.store.locking import locked
from apps.clusters.store.stamps import unshown
from apps.clusters.store.writing import writing
from apps.engine.snapshot import Snapshot

NIMBUS_ROUND_SECONDS = 10  # Storm's default for nimbus.monitor.freq.secs


def replace_facts(
    *,
    cluster: Cluster,
    facts: Snapshot,
    trigger: str | None = "poll",
    resolution: float = NIMBUS_ROUND_SECONDS,
    now: datetime | None = None,
) -> bool:
    """Whether anything changed. `facts` must have come from `parse_snapshot`.

    Its `tenants` are Storm's own guarantees, and its `suspect` is Storm's own blacklist. `resolution` is the
    seconds between such reports: a much longer silence is unknown time in the usage history.
    """
    with writing(cluster, trigger=trigger, now=now) as draft:
        draft.facts = replace(facts, suspect=facts.suspect + facts.blacklist, draining=[])
        if cluster.storm_schedules and cluster.priority_strategy != facts.settings.priority_strategy:
            cluster.priority_strategy = facts.settings.priority_strategy
            cluster.save(update_fields=["priority_strategy"])
        mark_seen(cluster=cluster, now=draft.now, resolution=resolution)
    return draft.changed


def mark_seen(*, cluster: Cluster, now: datetime, resolution: float = NIMBUS_ROUND_SECONDS) -> None:
    with locked(cluster):
        record_seen(cluster, resolution, now)
        with unshown(unless=bool(cluster.stale_cause) or not cluster.seen_at):
            cluster.seen_at, cluster.stale_cause = now, ""
            cluster.save(update_fields=["seen_at", "stale_cause"])


def mark_stale(*, cluster: Cluster, cause: str) -> None:
    """The facts stay as they were last seen, and the time since then is unknown."""
    with locked(cluster):
        record_unseen(cluster)
        if cluster.stale_cause != cause:
            cluster.stale_cause = cause
            cluster.save(update_fields=["stale_cause"])


def mark_unread(*, cluster: Cluster, topologies: dict[str, list[str]]) -> None:
    """Call it under the cluster's lock. By id: the name of each that a poll could not read, and why."""
    if cluster.unread_topologies != topologies:
        cluster.unread_topologies = topologies
        cluster.save(update_fields=["unread_topologies"])
