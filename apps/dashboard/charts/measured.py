"""Measured beside requested, over time."""

from apps.dashboard import text
from apps.dashboard.charts.figures import Chart, Series, time_chart
from apps.measurements.selectors.current import MeasuredLoad
from apps.measurements.selectors.graphs import MeasuredComponent
from apps.measurements.selectors.history import MeasuredHistory


def load_charts(past: MeasuredHistory, now: MeasuredLoad) -> list[Chart]:
    if not past.at:
        return []
    core, gib = text.CPU_PER_CORE, text.MB_PER_GIB
    cpu = [
        _series(past, "Measured", "cpu", core),
        *_requested(past, "requested_cpu", now.requested_cpu, core),
    ]
    memory = [
        _series(past, "Heap after collection", "heap", gib),
        _series(past, "Resident", "rss", gib),
        *_requested(past, "requested_memory", now.requested_memory, gib),
    ]
    return [
        _chart("measured-cpu", "CPU", past, cpu, "Cores"),
        _chart("measured-memory", "Memory", past, memory, "GiB"),
        _chart(
            "measured-workers",
            "Workers that reported",
            past,
            [_series(past, "Workers", "workers")],
            "Workers",
        ),
    ]


def component_charts(past: MeasuredHistory, component: MeasuredComponent) -> list[Chart]:
    if not past.at:
        return []
    core = text.CPU_PER_CORE
    cpu = [
        _series(past, "Measured", "cpu", core),
        _series(past, "Peak", "cpu_peak", core),
        *_requested(past, "requested_cpu", component.requested_cpu, core),
    ]
    busy = [_series(past, "Mean", "busy", 0.01), _series(past, "Busiest executor", "busy_peak", 0.01)]
    return [
        _chart("component-cpu", f"CPU of {component.id}", past, cpu, "Cores"),
        _chart("component-busy", f"Time that {component.id} is busy", past, busy, "Percent"),
    ]


def _series(
    past: MeasuredHistory, name: str, figure: str, unit: float = 1, *, reference: bool = False
) -> Series:
    values = [None if value is None else round(value / unit, 4) for value in past.figures[figure]]
    return Series(name, values, reference=reference)


def _requested(past: MeasuredHistory, figure: str, now: float, unit: float) -> list[Series]:
    """History from elsewhere has no requests of its own, so today's stand beside it."""
    then = _series(past, "Requested", figure, unit, reference=True)
    lacking = [
        now / unit if now and asked is None and measured is not None else None
        for asked, measured in zip(
            then.values, past.figures.get("workers") or past.figures["cpu"], strict=True
        )
    ]
    return [then, Series("Requested today", lacking, colour="muted", reference=True)]


def _chart(id: str, title: str, past: MeasuredHistory, series: list[Series], unit: str) -> Chart:
    known = [one for one in series if any(value is not None for value in one.values)]
    measured = any(not one.reference for one in known)
    return time_chart(id=id, title=title, times=past.at if measured else [], series=known, value_title=unit)
