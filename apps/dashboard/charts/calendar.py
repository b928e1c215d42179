"""Guarantees, with each tenant's reservations stacked on them, against capacity."""

from collections import Counter
from datetime import datetime
from zoneinfo import ZoneInfo

from apps.dashboard.charts.figures import Chart, Series, time_chart
from apps.engine.collecting import grouped
from apps.engine.reservations import Booking, levels
from apps.scheduling.selectors.reservations import Calendar

MOST_TENANTS = 6
UNITS = {"cpu": ("CPU", "cores", 100_000), "memory": ("Memory", "GiB", 1_024_000)}  # in thousandths


def calendar_charts(calendar: Calendar, since: datetime, until: datetime, zone: ZoneInfo) -> list[Chart]:
    shown = [one for one in calendar.bookings if one.starts < until and one.ends > since]
    times = [*(moment for moment, _ in levels(shown, since) if moment < until), until]
    layers = {name: _held(group, times) for name, group in _layers(shown).items()}
    charts = []
    for resource, (title, unit, size) in UNITS.items():
        series = [
            Series("Guarantees", [calendar.guarantees[resource] / size] * len(times), "guaranteed"),
            *(
                Series(name, [level[resource] / size for level in held], f"series-{place}")
                for place, (name, held) in enumerate(layers.items(), 2)
            ),
            Series("Capacity", [calendar.capacity[resource] / size] * len(times), reference=True),
        ]
        charts.append(
            time_chart(
                id=f"calendar-{resource}",
                title=f"{title} promised",
                times=[moment.astimezone(zone) for moment in times],
                series=series,
                value_title=unit,
                stacked=True,
            )
        )
    return charts


def _layers(bookings: list[Booking]) -> dict[str, list[Booking]]:
    """The tenants that reserve the most, and then all others together."""
    by_tenant = grouped(bookings, lambda one: one.tenant)
    names = sorted(by_tenant, key=lambda name: (-max(one.cpu for one in by_tenant[name]), name))
    layers = {f"Reserved for {name}": by_tenant[name] for name in names[:MOST_TENANTS]}
    if others := [one for name in names[MOST_TENANTS:] for one in by_tenant[name]]:
        layers["Other reservations"] = others
    return layers


def _held(bookings: list[Booking], times: list[datetime]) -> list[Counter[str]]:
    steps = dict(levels(bookings, times[0]))
    held = [steps[times[0]]]
    for moment in times[1:]:
        held.append(steps.get(moment, held[-1]))
    return held
