"""Reads the running totals of a cluster's history at any moments. Every report is differences of these."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import islice, pairwise, zip_longest
from operator import itemgetter, sub
from typing import NamedTuple

from django.db import connection

from apps.clusters.history.levels import Levels
from apps.clusters.history.steps import NOTHING, Point, milliseconds, moment_of, silent_since
from apps.clusters.models import Cluster, History, Series
from apps.reports.periods import QUARTER, local, period_start, periods
from apps.reports.query import Query
from apps.reports.selectors.subjects import Subject, subjects_of

FIRST_BATCH, LARGEST_BATCH = 400, 6400  # lookups in a query: few for a page, many for a whole CSV

# One index lookup for each series and moment, whatever the length of the history.
_LAST_STEPS_BEFORE = """
    SELECT series_id, at, clock, levels, totals FROM clusters_step WHERE id IN (
        SELECT (
            SELECT id FROM clusters_step WHERE series_id = ids.column1 AND at < moments.column1
            ORDER BY at DESC LIMIT 1
        ) FROM (VALUES {ids}) ids CROSS JOIN (VALUES {moments}) moments
    )
"""


# A step is decoded only when it is used. A batch of decoded ones lives long enough to set off full
# garbage collections, which made a long CSV cost more for each row than a short one.
RawStep = tuple[int, int, str, str]


class Reading(NamedTuple):
    """A series at one moment."""

    totals: Levels
    levels: list[int]


class Period(NamedTuple):
    at: int
    start: datetime
    end: datetime
    known: int  # milliseconds
    unknown: int

    @property
    def unknown_seconds(self) -> float:
        return self.unknown / 1000


@dataclass(frozen=True)
class Cell:
    """One series in one period."""

    period: Period
    subject: Subject
    moments: list[int]  # the period's start, any changes of price, and its end
    clock: list[int]  # the known milliseconds before each of those
    totals: list[Levels]  # at each of those
    closing_levels: list[int]

    @property
    def closing(self) -> Levels:
        """The levels as the period ended."""
        return Levels(*self.closing_levels)

    @cached_property
    def sums(self) -> Levels:
        """Each level integrated over the period's known milliseconds."""
        return Levels._make(map(sub, self.totals[-1], self.totals[0]))


class Timeline:
    def __init__(self, cluster: Cluster, now: datetime) -> None:
        self.cluster, self.now = cluster, milliseconds(now)
        empty = History(since=self.now, last_at=self.now, unknown_before=True)
        self.history = History.objects.filter(cluster=cluster).first() or empty
        silence = silent_since(cluster, self.history, self.now)
        self.known_until = self.now if silence is None else silence
        self.clock = (
            cluster.series.filter(tenant="", kind=Series.Kind.CLOCK).values_list("pk", flat=True).first()
        )
        self.prices = list(cluster.prices.order_by("effective_from"))
        self.price_changes = [milliseconds(price.effective_from) for price in self.prices]

    @property
    def begins(self) -> datetime | None:
        """The first moment of the history. A Storm cluster that was never seen has none."""
        return None if self.clock is None else moment_of(self.history.since)

    def unpriced(self, query: Query) -> Period:
        """The part of the range that is before the first price."""
        return self.whole(query.until(self.price_changes[0]) if self.prices else query)

    def bounds(self, query: Query) -> tuple[int, int]:
        """The range as it can be answered. Adjacent ranges stay adjacent."""
        return self._kept(query.start), self._kept(query.end)

    def whole(self, query: Query) -> Period:
        start, end = self.bounds(query)
        return self._period(start, end, query, self._known(self._read([], [start, end]), [start, end]))

    def cells(self, query: Query, *, priced: bool = False) -> Iterator[Cell]:
        """By period, then by name, from the query's cursor on. It reads only as far as it is consumed."""
        subjects = subjects_of(self.cluster, query, *self.bounds(query))
        spans, size = self._spans(query, priced), FIRST_BATCH
        if query.cursor and (first := next(spans, None)):
            skip = next((n for n, s in enumerate(subjects) if s.pk == query.cursor.series), 0)
            yield from self._cells(query, [first], subjects[skip:], size)
        while subjects and (batch := list(islice(spans, max(1, size // len(subjects))))):
            yield from self._cells(query, batch, subjects, size)
            size = min(2 * size, LARGEST_BATCH)

    def _kept(self, at: int) -> int:
        """Where steps have been rolled up, totals are kept only at quarter-hours and changes of price."""
        if not self.history.since < at < self.history.rolled_up_to:
            return at
        earlier_changes = self.price_changes[: bisect_right(self.price_changes, at)]
        return max(at - at % QUARTER, self.history.since, *earlier_changes)

    def _spans(self, query: Query, priced: bool) -> Iterator[list[int]]:
        """The moments of each period that overlaps the history."""
        start, end = self.bounds(query)
        if query.interval != "total":
            start = max(start, period_start(self.history.since, query.interval, query.zone))
        start = max(start, query.cursor.at if query.cursor else start)
        changes = self.price_changes if priced else []
        # A row has one currency.
        splits = {
            milliseconds(b.effective_from) for a, b in pairwise(self.prices) if a.currency != b.currency
        }
        for first, last in periods(start, end, query.interval, query.zone):
            moments = [first]
            for at in (*changes[bisect_right(changes, first) : bisect_left(changes, last)], last):
                moments.append(at)
                if moments[0] >= self.now:
                    return
                if at == last or at in splits:
                    if at > self.history.since:
                        yield moments
                    moments = [at]

    def _cells(
        self, query: Query, spans: list[list[int]], subjects: list[Subject], size: int
    ) -> Iterator[Cell]:
        moments = sorted({at for span in spans for at in span})
        alive = [subject for subject in subjects if subject.existed_in(moments[0], moments[-1])]
        # Several periods are only ever asked for when all their series fit one batch.
        for batch in (alive[n : n + size] for n in range(0, len(alive), size)):
            steps = self._read([pk for subject in batch for pk in (subject.pk, *subject.added)], moments)
            known = self._known(steps, moments)
            # Periods adjoin, so each series' last reading is its first of the next period.
            last: dict[int, Reading] = {}
            for span in spans:
                period = self._period(span[0], span[-1], query, known)
                clock = [known[at] for at in span]
                for subject in batch:
                    own = [steps.get(pk, []) for pk in (subject.pk, *subject.added)]
                    first = last.get(subject.pk) or self._reading(own, span[0], known)
                    readings = [first, *(self._reading(own, at, known) for at in span[1:])]
                    end = last[subject.pk] = readings[-1]
                    cell = Cell(period, subject, span, clock, [one.totals for one in readings], end.levels)
                    if first.totals != end.totals or (not period.known and cell.closing.present):
                        yield cell

    def _reading(self, series: list[list[RawStep]], at: int, known: dict[int, int]) -> Reading:
        """The sum of these series."""
        point = self._before(series[0], at)
        totals, levels = point.totals_at(known[at]), point.levels
        for steps in series[1:]:
            point = self._before(steps, at)
            totals, levels = _added(totals, point.totals_at(known[at])), _added(levels, point.levels)
        return Reading(Levels(*totals), levels)

    def _period(self, start: int, end: int, query: Query, known_at: dict[int, int]) -> Period:
        known = known_at[end] - known_at[start]
        existed_from = start if self.history.unknown_before else max(start, self.history.since)
        elapsed = max(0, min(end, self.now) - existed_from)
        return Period(start, local(start, query.zone), local(end, query.zone), known, elapsed - known)

    def _read(self, series: Sequence[int], moments: Sequence[int]) -> dict[int, list[RawStep]]:
        if self.clock is None:
            return {}
        sql = _LAST_STEPS_BEFORE.format(
            ids=",".join(f"({pk:d})" for pk in (self.clock, *series)),
            moments=",".join(f"({at:d})" for at in set(map(self._within, moments))),
        )
        steps: dict[int, list[RawStep]] = {}
        with connection.cursor() as cursor:
            cursor.execute(sql)
            for row in sorted(cursor.fetchall()):
                steps.setdefault(row[0], []).append(row[1:])
        return steps

    def _known(self, steps: dict[int, list[RawStep]], moments: Sequence[int]) -> dict[int, int]:
        clock = steps.get(self.clock or 0, [])
        return {
            at: self._before(clock, at).known_at(min(self._within(at), self.known_until)) for at in moments
        }

    def _before(self, steps: list[RawStep], at: int) -> Point:
        index = bisect_left(steps, self._within(at), key=itemgetter(0))
        return Point.of(*steps[index - 1]) if index else NOTHING

    def _within(self, at: int) -> int:
        return min(max(at, self.history.since), self.now)


def _added(one: list[int], other: list[int]) -> list[int]:
    return list(map(sum, zip_longest(one, other, fillvalue=0)))


def tenants_with_history(cluster: Cluster) -> list[str]:
    return sorted(cluster.series.filter(kind=Series.Kind.TENANT).values_list("tenant", flat=True))
