"""Stores a poll's facts, and records what Storm did since the poll before."""

from collections.abc import Mapping

from django.utils import timezone

from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.facts import replace_facts
from apps.engine.snapshot import Snapshot
from apps.scheduling.models import Event
from apps.scheduling.services.records import record_round
from apps.storm.decisions import STORM_DECIDED, as_the_ui_says, seen_in_storm, stops_in_storm


def record_poll(*, cluster: Cluster, facts: Snapshot, resolution: float, messages: Mapping[str, str]) -> None:
    """Call it under the cluster's lock. `messages` are those of Storm's scheduler, by topology."""
    before = read_snapshot(cluster) if cluster.seen_at else None
    if not (replace_facts(cluster=cluster, facts=facts, resolution=resolution) and before):
        return
    after = read_snapshot(cluster)
    difference, stops = seen_in_storm(before, after), as_the_ui_says(stops_in_storm(before, after))
    if not (difference or stops):
        return
    record = record_round(
        cluster=cluster,
        snapshot=after,
        difference=difference,
        plan=None,
        now=timezone.now(),
        trigger=STORM_DECIDED,
        stops=stops,
    )
    events = [event for event in record.events.all() if messages.get(event.topology) and not event.reason]
    for event in events:
        event.reason = f"Storm says: {messages[event.topology].rstrip('.')}"
    Event.objects.bulk_update(events, ["reason"], batch_size=200)
