"""Revocable capacity over time."""

from collections.abc import Iterable

from apps.dashboard import text
from apps.dashboard.charts.figures import Chart, Series, time_chart
from apps.mesos.models import Sample

# Lent comes last, to be drawn over an estimate that equals it.
_COLOURS = {"pool": None, "allocated": "series-4", "estimate": "series-1", "lent": "revocable"}


def revocable_chart(samples: Iterable[Sample], resource: str) -> Chart:
    rows = [(each.at, [getattr(each, f"{name}_{resource}") for name in _COLOURS]) for each in samples]
    # A value holds until the next, so repeats add nothing; the last marks how far the record goes.
    rows = [row for n, row in enumerate(rows) if n in (0, len(rows) - 1) or row[1] != rows[n - 1][1]]
    series = [
        Series(
            name.capitalize(),
            [round(values[position] / text.PER_UNIT[resource], 3) for _, values in rows],
            colour,
            reference=name == "pool",
        )
        for position, (name, colour) in enumerate(_COLOURS.items())
    ]
    return time_chart(
        id=f"revocable-{resource}",
        title=text.RESOURCES[resource],
        times=[at for at, _ in rows],
        series=series,
        value_title=text.UNITS[resource],
    )
