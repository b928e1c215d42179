"""When the wall clock has gone back, moves the timers in the database back with it.

Otherwise each lease, poll and time-out would wait for the clock to catch up. The sign is a heartbeat from the
future, so a step is also found that was made while nothing ran. Dates that people chose, such as a
reservation's, and records of the past stay as they are.
"""

import logging
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.apps import apps
from django.db.models import F, Model, QuerySet
from django.utils import timezone

from apps.clusters.leases import Leased
from apps.scheduling.models import Heartbeat

logger = logging.getLogger(__name__)

SLACK = timedelta(seconds=5)  # the heartbeat is up to this old, and the clocks of two hosts differ a little

# Besides every lease. None of these columns is in a snapshot.
TIMERS = {
    "axes.AccessAttempt": ("attempt_time",),
    "clusters.Cluster": ("seen_at", "due_since", "next_round_at"),
    "clusters.MaintenanceHost": ("passed_over_at",),
    "clusters.Restart": ("placed_at", "timed_from", "counted_at"),
    "clusters.RestartWatch": ("checked_at",),
    "clusters.TrafficWeights": ("refreshed_at",),
    "measurements.Arrival": ("due_at",),
    "measurements.SlotReport": ("load_at", "ready_at", "ready_since", "started_at"),
    "mesos.Agent": ("seen_at", "stale_since", "grace_ends"),
    "mesos.Source": ("next_poll_at",),
    "paging.Delivery": ("due_since",),
    "paging.Route": ("retry_at",),
    "storm.CallLog": ("missed_at", "rival_at"),
    "storm.Connection": ("next_poll_at",),
    "storm.Exchange": ("due_at",),
    "storm.Sweep": ("next_poll_at",),
}


def rewind_timers(now: datetime) -> None:
    last_beat = Heartbeat.objects.values_list("at", flat=True).first()
    now = max(now, timezone.now())  # the query may have waited while another tick ran
    if not last_beat or last_beat - now <= SLACK:
        return
    step = last_beat - now
    logger.warning("The clock has gone back by %.0f s, or another host's is ahead.", step.total_seconds())
    for model, column in _timers():
        # A plain query, since a guarded model's own refuses a write outside `writing`.
        ahead = QuerySet[Model](model).filter(**{f"{column}__gt": now})
        ahead.update(**{column: F(column) - step - SLACK})
    Heartbeat.objects.update(at=now)  # last, so that the next tick finishes the work of one that died


def _timers() -> Iterator[tuple[type[Model], str]]:
    for model in apps.get_models():
        if issubclass(model, Leased):
            yield model, "lease_expires"
    for label, columns in TIMERS.items():
        for column in columns:
            yield apps.get_model(label), column
