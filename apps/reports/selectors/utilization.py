"""Used against guarantee over time."""

from apps.engine.accounting import USED_CLASSES
from apps.reports.query import Query
from apps.reports.selectors.rows import Row, heading, ratio
from apps.reports.selectors.timeline import Cell, Timeline


class UtilizationRow(Row):
    """Means over the period's known time, and null if it has none. Capacity is null for a tenant."""

    guarantee_cpu: float | None
    guarantee_memory: float | None
    requested_cpu: float | None
    requested_memory: float | None
    used_cpu: float | None
    used_memory: float | None
    cpu_utilization: float | None
    memory_utilization: float | None
    average_utilization: float | None
    guaranteed_cpu: float | None
    guaranteed_memory: float | None
    borrowed_cpu: float | None
    borrowed_memory: float | None
    isolated_cpu: float | None
    isolated_memory: float | None
    revocable_cpu: float | None
    revocable_memory: float | None
    isolated_nodes: float | None
    held_nodes: float | None
    running: float | None
    pending: float | None
    capacity_cpu: float | None
    capacity_memory: float | None
    revocable_capacity_cpu: float | None
    revocable_capacity_memory: float | None


def utilization_rows(cell: Cell, timeline: Timeline, query: Query) -> list[UtilizationRow]:
    sums, known = cell.sums, cell.period.known
    cpu, memory = ratio(sums.used_cpu, sums.guarantee_cpu), ratio(sums.used_memory, sums.guarantee_memory)
    if sums.guarantee_nodes and cell.subject.tenant:
        cpu = memory = ratio(sums.held_nodes, sums.guarantee_nodes)
    average = None if cpu is None or memory is None else round((cpu + memory) / 2, 6)
    demand = (
        *(sums.guarantee_cpu, sums.guarantee_memory, sums.requested_cpu, sums.requested_memory),
        *(sums.used_cpu, sums.used_memory),
    )
    counts = (sums.guarantee_nodes, sums.held_nodes, sums.running, sums.pending)
    capacity = (sums.capacity_cpu, sums.capacity_memory, sums.lent_cpu, sums.lent_memory)
    figures = [
        *(ratio(total, 1000 * known) for total in demand),
        *(cpu, memory, average),
        *(ratio(total, 1000 * known) for name in USED_CLASSES for total in sums.used(name)),
        *(ratio(total, known) for total in counts),
        *(None if cell.subject.tenant else ratio(total, 1000 * known) for total in capacity),
    ]
    return [UtilizationRow(*heading(cell), *figures)]
