"""The arithmetic of steps, which the recorder and the reports share.

A series (the cluster, a tenant or a topology) gets a step only when its levels change. The step holds the
new levels, and the running totals of level × time up to that moment. The total at any later moment is
then the step's total plus its level × the time since, and the use in a period is the difference of two
totals. So a report reads two steps of a series, however long its period.

Time here is `clock`: the milliseconds for which the cluster has been seen. It stands still while Storm
does not report, so unknown time adds to no total. The clock is itself a series, whose level is 1 or 0.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from itertools import zip_longest
from typing import NamedTuple

import msgspec
from django.db.models import OuterRef, QuerySet, Subquery

from apps.clusters.models import Cluster, History, Series, Step

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MILLISECOND = timedelta(milliseconds=1)
GRACE_SECONDS = 20  # for the poll itself
_NUMBERS = msgspec.json.Decoder(list[int])


class Key(NamedTuple):
    kind: str
    tenant: str = ""
    topology: str = ""


class Point(NamedTuple):
    """A step's columns."""

    at: int
    clock: int
    levels: list[int]
    totals: list[int]

    @classmethod
    def of(cls, at: int, clock: int, levels: str, totals: str) -> "Point":
        return cls(at, clock, _NUMBERS.decode(levels), _NUMBERS.decode(totals))

    def totals_at(self, clock: int) -> list[int]:
        elapsed = clock - self.clock
        return [
            total + level * elapsed for total, level in zip_longest(self.totals, self.levels, fillvalue=0)
        ]

    def known_at(self, at: int) -> int:
        """For the clock's series, whose one level is 1 while the cluster can be seen."""
        return sum(self.totals_at(at))


NOTHING = Point(0, 0, [], [])
NewestSteps = dict[Key, tuple[int, Point]]  # each series' primary key and newest step


def milliseconds(moment: datetime) -> int:
    return (moment - EPOCH) // MILLISECOND


def moment_of(at: int) -> datetime:
    return EPOCH + at * MILLISECOND


def trimmed(values: Iterable[int]) -> list[int]:
    """Without the zeros at the end, which are most of a topology's step."""
    kept = list(values)
    while kept and not kept[-1]:
        kept.pop()
    return kept


def new_step(series_id: int, last: Point, at: int, clock: int, levels: Sequence[int]) -> Step:
    totals = trimmed(last.totals_at(clock))
    return Step(series_id=series_id, at=at, clock=clock, levels=trimmed(levels), totals=totals)


def newest_steps(series: QuerySet[Series]) -> NewestSteps:
    newest = Subquery(Step.objects.filter(series=OuterRef("pk")).order_by("-at").values("pk")[:1])
    found = {}
    for step in Step.objects.filter(pk__in=series.values(newest=newest)).select_related("series"):
        key = Key(step.series.kind, step.series.tenant, step.series.topology)
        found[key] = (step.series_id, Point(step.at, step.clock, step.levels, step.totals))
    return found


def live_tenants(cluster: Cluster) -> dict[str, Point]:
    found = newest_steps(cluster.series.filter(kind=Series.Kind.TENANT, ended_at=None))
    return {key.tenant: point for key, (_, point) in found.items()}


def silent_since(cluster: Cluster, history: History, at: int) -> int | None:
    """When unknown time began, if a Storm cluster has missed two reports by `at`.

    This finds a gap that nobody was there to record, because this server or its poller was down.
    """
    if cluster.seen_at is None or history.resolution is None:
        return None
    seen_at = milliseconds(cluster.seen_at)
    longest_gap = 1000 * (2 * history.resolution + GRACE_SECONDS)
    return max(seen_at, history.last_at) if at - seen_at > longest_gap else None
