"""Keeps the history bounded. Steps carry running totals, so deleting some leaves the others right."""

from bisect import bisect_right
from datetime import datetime

from django.conf import settings
from django.db.models import OuterRef, Subquery

from apps.clusters.database import batches
from apps.clusters.history.steps import milliseconds
from apps.clusters.models import Cluster, History, Step
from apps.clusters.store.locking import locked
from apps.reports.periods import DAY, QUARTER

EXACT_DAYS = 35  # so that last month's bill can be cut anywhere
BATCH = 2000


def tidy_history(now: datetime) -> None:
    today = milliseconds(now) // DAY * DAY
    for cluster in Cluster.objects.filter(history__isnull=False):
        prune(cluster, today - settings.HISTORY_DAYS * DAY)
        roll_up(cluster, today - EXACT_DAYS * DAY)


def roll_up(cluster: Cluster, until: int) -> None:
    """Leaves each series one step a quarter-hour: the last, which gives its totals at the quarter's end."""
    history = History.objects.get(cluster=cluster)
    start = max(history.rolled_up_to, history.since // QUARTER * QUARTER)
    # A day at a time, so that no edit waits long for the lock.
    for first in range(start, until, DAY):
        last = min(first + DAY, until)
        dropped = _superseded(cluster, first, last)
        with locked(cluster):
            History.objects.filter(cluster=cluster, rolled_up_to__lt=last).update(rolled_up_to=last)
            for batch in batches(dropped, BATCH):
                Step.objects.filter(pk__in=batch).delete()


def _superseded(cluster: Cluster, start: int, end: int) -> list[int]:
    # A change of price splits its quarter-hour, so that costs stay exact too.
    changes = sorted(map(milliseconds, cluster.prices.values_list("effective_from", flat=True)))
    steps = Step.objects.filter(series__in=cluster.series.all(), at__gte=start, at__lt=end)
    seen, dropped = set(), []
    for pk, series, at in steps.order_by("-at").values_list("pk", "series", "at"):
        slot = (series, at // QUARTER, bisect_right(changes, at))
        if slot in seen:
            dropped.append(pk)
        seen.add(slot)
    return dropped


def prune(cluster: Cluster, before: int) -> None:
    """Each series that lives on keeps one older step, which gives its totals at `before`."""
    with locked(cluster):
        if not History.objects.filter(cluster=cluster, since__lt=before).update(
            since=before, unknown_before=True
        ):
            return
        cluster.series.filter(ended_at__lt=before).delete()
        newest = Step.objects.filter(series=OuterRef("pk"), at__lt=before).order_by("-at").values("pk")[:1]
        kept = cluster.series.annotate(step=Subquery(newest)).filter(step__isnull=False).values("step")
        Step.objects.filter(series__in=cluster.series.all(), at__lt=before).exclude(pk__in=kept).delete()
