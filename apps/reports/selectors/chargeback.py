"""Hours of use and their cost, in whole millionths.

The running totals are rounded, not their differences, so adjacent ranges add up exactly.
"""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from math import lcm
from typing import Literal, NamedTuple

from msgspec import field

from apps.clusters.history.levels import Levels
from apps.engine.accounting import USED_CLASSES
from apps.reports.models import Price
from apps.reports.periods import HOUR
from apps.reports.query import Query
from apps.reports.selectors.rows import Row, heading
from apps.reports.selectors.timeline import Cell, Timeline

MILLION = 1_000_000
CORE_HOUR = 100 * 1000 * HOUR
GIB_HOUR = 1024 * 1000 * HOUR
COMMON_UNIT = lcm(CORE_HOUR, GIB_HOUR)


class Meter(NamedTuple):
    """Something that is counted in hours and may have a price."""

    level: int  # index into Levels
    unit: int
    rate: str


def _meter(level: str, unit: int, rate: str) -> Meter:
    return Meter(Levels._fields.index(level), unit, rate)


GUARANTEE = "guarantee"  # the class of a row that bills a guarantee, and no use
CLASSES = (*USED_CLASSES, GUARANTEE)
CORES = {name: _meter(f"{name}_cpu", CORE_HOUR, f"{name}_core_hour") for name in CLASSES}
GIB = {name: _meter(f"{name}_memory", GIB_HOUR, f"{name}_gib_hour") for name in CLASSES}
HELD_NODES = _meter("held_nodes", HOUR, "isolated_node_hour")
POOL_NODES = _meter("guarantee_nodes", HOUR, "")


class ChargebackRow(Row):
    """Figures are null if none of the period is known. Costs are null if no price was in effect.

    A guarantee belongs to a whole tenant, so its figures are null in a row for a topology or a class of use.
    `unpriced_seconds` is the known time that no price covers: its hours are counted, and its cost is not.
    """

    topology: str | None
    class_: Literal["guaranteed", "borrowed", "isolated", "revocable", "guarantee"] | None = field(
        name="class"
    )
    core_hours: float | None = None
    gib_hours: float | None = None
    isolated_node_hours: float | None = None
    guarantee_core_hours: float | None = None
    guarantee_gib_hours: float | None = None
    guarantee_node_hours: float | None = None
    currency: str | None = None
    usage_cost: Decimal | None = None
    guarantee_cost: Decimal | None = None
    cost: Decimal | None = None
    unpriced_seconds: float = 0.0

    @property
    def line(self) -> int:
        return CLASSES.index(self.class_) if self.class_ else 0


def chargeback_rows(cell: Cell, timeline: Timeline, query: Query) -> list[ChargebackRow]:
    indexes = (bisect_right(timeline.price_changes, min(at, timeline.now)) for at in cell.moments[:-1])
    prices = [timeline.prices[index - 1] if index else None for index in indexes]
    return [_row(cell, prices, name) for name in _classes(cell, query)]


def _classes(cell: Cell, query: Query) -> list[str | None]:
    """The class of each of the cell's rows. None is all classes in one row."""
    if not query.group_by & {"topology", "class"}:
        return [None]
    levels = cell.sums if cell.period.known else cell.closing
    has_guarantee = levels.guarantee_cpu or levels.guarantee_memory or levels.guarantee_nodes
    guarantee: list[str | None] = [GUARANTEE] if query.guarantee_rows and has_guarantee else []
    if "topology" in query.group_by and not cell.subject.topology:
        return guarantee  # the tenant's use is in its topologies' rows
    if "class" not in query.group_by:
        return [None]
    in_use = (n for n in USED_CLASSES if any(levels.used(n)) or (n == "isolated" and levels.held_nodes))
    return [*in_use, *guarantee]


def _row(cell: Cell, prices: list[Price | None], name: str | None) -> ChargebackRow:
    row = ChargebackRow(*heading(cell), cell.subject.topology or None, name)  # type: ignore[arg-type]
    if not cell.period.known:
        return row
    classes = [one for one in USED_CLASSES if name in (one, None)]
    cores, gib = [CORES[one] for one in classes], [GIB[one] for one in classes]
    nodes = [HELD_NODES] if "isolated" in classes else []
    row.core_hours, row.gib_hours, row.isolated_node_hours = (_hours(cell, m) for m in (cores, gib, nodes))
    guarantee = [CORES[GUARANTEE], GIB[GUARANTEE]] if name in (GUARANTEE, None) and not row.topology else []
    if guarantee:
        hours = (_hours(cell, [meter]) for meter in (*guarantee, POOL_NODES))
        row.guarantee_core_hours, row.guarantee_gib_hours, row.guarantee_node_hours = hours
    if price := prices[-1]:
        usage, reserved = _cost(cell, prices, [*cores, *gib, *nodes]), _cost(cell, prices, guarantee)
        row.currency, row.usage_cost, row.cost = price.currency, _money(usage), _money(usage + reserved)
        row.guarantee_cost = _money(reserved) if guarantee else None
    if not prices[0]:  # a price holds until the next, so only the time before the first has none
        row.unpriced_seconds = (cell.clock[1] - cell.clock[0]) / 1000
    return row


def _hours(cell: Cell, meters: Sequence[Meter]) -> float:
    return _between(cell.totals[0], cell.totals[-1], dict.fromkeys(meters, MILLION)) / MILLION


def _cost(cell: Cell, prices: list[Price | None], meters: Sequence[Meter]) -> int:
    return sum(
        _between(before, after, {meter: price.millionths[meter.rate] for meter in used})
        for price, (before, after) in zip(prices, pairwise(cell.totals), strict=True)
        if price and (used := [meter for meter in meters if after[meter.level]])
    )


def _between(before: Levels, after: Levels, millionths_an_hour: Mapping[Meter, int]) -> int:
    """The meters are added up before rounding, so a whole hour that is split between classes stays whole."""
    start = end = COMMON_UNIT // 2
    for (level, unit, _), rate in millionths_an_hour.items():
        weight = rate * (COMMON_UNIT // unit)
        start += before[level] * weight
        end += after[level] * weight
    return end // COMMON_UNIT - start // COMMON_UNIT


def _money(millionths: int) -> Decimal:
    return Decimal(f"{millionths}e-6")
