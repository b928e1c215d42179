from datetime import datetime, timedelta

from django.conf import settings

from apps.clusters import clock
from apps.clusters.models import Cluster
from apps.clusters.modes import modes_where
from apps.scheduling.models import Heartbeat


def why_rounds_stopped(now: datetime) -> str | None:
    """None while rounds are running. It names no cluster, since `/healthz` shows it to anyone."""
    # Long enough for a dead worker's lease to run out, and for the next to finish.
    cutoff = clock.ago(timedelta(seconds=4 * settings.ROUND_LEASE_SECONDS), now)
    if not Heartbeat.objects.filter(at__gt=cutoff).exists():
        return "No recent tick: beat, the broker or the workers of the rounds queue are down."
    planned_by_tasks = modes_where(lambda mode: not mode.fed_by_plugin)
    if Cluster.objects.filter(mode__in=planned_by_tasks, due_since__lt=cutoff).exists():
        return "A round is overdue: see the log of the workers of the rounds queue."
    return None
