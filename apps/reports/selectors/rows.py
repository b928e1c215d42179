"""What the rows of every report begin with."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from apps.reports.selectors.timeline import Cell

Instant = Annotated[datetime, Meta(tz=True)]


class Row(Struct, gc=False):
    start: Instant
    end: Instant
    known_seconds: float
    unknown_seconds: float
    tenant: str | None

    @property
    def line(self) -> int:
        """Its place among one series' rows for a period. It must not move when another row appears."""
        return 0


def heading(cell: Cell) -> tuple[datetime, datetime, float, float, str | None]:
    period = cell.period
    return period.start, period.end, period.known / 1000, period.unknown_seconds, cell.subject.tenant or None


def ratio(part: int, whole: int) -> float | None:
    """To six places. There is no ratio to nothing."""
    return round(part / whole, 6) if whole else None
