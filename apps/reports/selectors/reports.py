"""The three reports, as the pages and the API both read them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from typing import Any, Generic, TypeVar

from apps.reports.query import Cursor, Query, parse_query
from apps.reports.selectors.chargeback import ChargebackRow, chargeback_rows
from apps.reports.selectors.delivery import DeliveryRow, delivery_rows
from apps.reports.selectors.rows import Row
from apps.reports.selectors.timeline import Cell, Timeline
from apps.reports.selectors.utilization import UtilizationRow, utilization_rows

R = TypeVar("R", bound=Row)


@dataclass(frozen=True)
class Report(Generic[R]):
    name: str
    row: type[R]
    rows_of: Callable[[Cell, Timeline, Query], list[R]]
    groups: tuple[str, ...]
    interval: str  # the default
    priced: bool = False

    def query(self, values: Mapping[str, Any], now: datetime) -> Query:
        return parse_query(values, groups=self.groups, interval=self.interval, now=now)

    def rows(self, timeline: Timeline, query: Query) -> Iterator[R]:
        return (row for _, row in self._placed_rows(timeline, query))

    def page(self, timeline: Timeline, query: Query, size: int) -> tuple[list[R], Cursor | None]:
        """The rows from the query's cursor on, and the cursor of the next page."""
        found = list(islice(self._placed_rows(timeline, query), size + 1))
        return [row for _, row in found[:size]], found[size][0] if len(found) > size else None

    def _placed_rows(self, timeline: Timeline, query: Query) -> Iterator[tuple[Cursor, R]]:
        for cell in timeline.cells(query, priced=self.priced):
            for row in self.rows_of(cell, timeline, query):
                place = Cursor(cell.period.at, cell.subject.pk, row.line)
                if not (query.cursor and place[:2] == query.cursor[:2] and row.line < query.cursor.line):
                    yield place, row


UTILIZATION = Report("utilization", UtilizationRow, utilization_rows, ("tenant", "subtree", "cluster"), "day")
CHARGEBACK = Report(
    "chargeback",
    ChargebackRow,
    chargeback_rows,
    ("tenant", "subtree", "topology", "class", "cluster"),
    "total",
    priced=True,
)
DELIVERY = Report("delivery", DeliveryRow, delivery_rows, ("tenant", "subtree"), "total")
