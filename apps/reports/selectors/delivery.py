"""Whether each tenant got min(requested, guarantee)."""

from typing import Literal

from apps.reports.query import Query
from apps.reports.selectors.rows import Row, heading, ratio
from apps.reports.selectors.timeline import Cell, Timeline

IDLE_BELOW = 0.5  # of the guarantee asked for
ALWAYS_FROM = 0.9  # of the time spent borrowing


class DeliveryRow(Row):
    """Shares are of the known time in which the tenant existed, and null if there was none."""

    delivered: float | None
    cpu_delivered: float | None
    memory_delivered: float | None
    unmet_seconds: float | None
    waits: int
    wait_seconds: float | None
    evictions: int
    revocations: int
    guarantee_asked_for: float | None
    borrowing: float | None
    finding: Literal["idle_guarantee", "always_borrows"] | None


def delivery_rows(cell: Cell, timeline: Timeline, query: Query) -> list[DeliveryRow]:
    sums, known = cell.sums, cell.period.known
    claims = [ratio(sums.due_cpu, sums.guarantee_cpu), ratio(sums.due_memory, sums.guarantee_memory)]
    if sums.guarantee_nodes:
        claims = [ratio(sums.held_nodes, sums.guarantee_nodes)]
    asked_for = max((claim for claim in claims if claim is not None), default=None)
    borrowing = ratio(sums.borrowing, sums.present)
    row = DeliveryRow(
        *heading(cell),
        delivered=ratio(sums.present - sums.short, sums.present),
        cpu_delivered=ratio(sums.present - sums.short_of_cpu, sums.present),
        memory_delivered=ratio(sums.present - sums.short_of_memory, sums.present),
        unmet_seconds=sums.short / 1000 if known else None,
        waits=sums.waits,
        wait_seconds=sums.waiting / 1000 if known else None,
        evictions=sums.evictions,
        revocations=sums.revocations,
        guarantee_asked_for=asked_for,
        borrowing=borrowing,
        finding=None,
    )
    if borrowing is not None and borrowing >= ALWAYS_FROM:
        row.finding = "always_borrows"
    elif asked_for is not None and asked_for < IDLE_BELOW:
        row.finding = "idle_guarantee"
    return [row]
