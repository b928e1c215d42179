"""Plotly figures as plain dicts, each with a table of the same values. static/js/charts.js draws them."""

import html
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.utils.safestring import SafeString, mark_safe

from apps.dashboard import text

_SERIES_COLOURS = 8
LONGEST_TICK = 24
_ROOM_FOR_TITLE = 3  # bars: in a lower chart the axis title runs into the ticks


@dataclass(frozen=True)
class Series:
    name: str
    values: Sequence[float | None]  # None is unknown, and leaves a gap
    colour: str | None = None  # a variable of static/css/theme.css, such as "borrowed"
    reference: bool = False  # a limit to compare with: a dashed line or a tick, never stacked


@dataclass(frozen=True)
class Chart:
    id: str
    title: str
    figure: dict[str, Any]
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[float | None]]]

    @property
    def json(self) -> str:
        return json.dumps(self.figure, separators=(",", ":"), default=float)

    @property
    def table_body(self) -> SafeString:
        """Built here because a template takes ten times as long over thousands of cells."""
        return mark_safe("".join(_table_row(name, values) for name, values in self.rows))


def label(name: str) -> str:
    """Plotly reads tags and entities in its text, so a user's name is escaped."""
    return html.escape(name, quote=False)


def bar_chart(
    *,
    id: str,
    title: str,
    categories: Sequence[str],
    series: Sequence[Series],
    category_title: str,
    value_title: str,
) -> Chart:
    """Horizontal bars, with the series stacked."""
    labels = [label(name) for name in categories]
    traces = [
        {"name": label(one.name), "y": labels, "x": list(one.values)} | _bar_style(one, _colour(one, index))
        for index, one in enumerate(series)
    ]
    category_axis = _axis(category_title) | {
        "type": "category",
        "showgrid": False,
        "fixedrange": True,
        "autorange": "reversed",
        "dtick": 1,
        "ticklabelstandoff": 6,
        "labelalias": {label(n): label(_shorten(n)) for n in categories if len(n) > LONGEST_TICK},
    }
    layout = {
        "height": (110 if len(series) > 1 else 70) + 26 * max(len(categories), _ROOM_FOR_TITLE),
        "barmode": "stack",
        "bargap": 0.35,
        "hovermode": "y unified",
        "showlegend": len(series) > 1,
        "yaxis": category_axis,
        "xaxis": _value_axis(value_title),
    }
    return _chart(id, title, traces, layout, category_title, categories, series, value_title)


def time_chart(
    *,
    id: str,
    title: str,
    times: Sequence[datetime],
    series: Sequence[Series],
    value_title: str,
    stacked: bool = False,
) -> Chart:
    """Each value holds until the next time. Times show in the zone that they carry."""
    moments = [f"{time:%Y-%m-%d %H:%M:%S}" for time in times]
    time_title = f"Time ({times[0].tzinfo})" if times else "Time"
    traces = [
        {"name": label(one.name), "x": moments, "y": list(one.values)}
        | _line_style(one, _colour(one, index), stacked)
        for index, one in enumerate(series)
    ]
    layout = {
        "height": 280,
        "hovermode": "x unified",
        "showlegend": True,
        "xaxis": _axis(time_title) | {"type": "date", "showgrid": False},
        "yaxis": _value_axis(value_title),
    }
    return _chart(id, title, traces, layout, time_title, moments, series, value_title)


def _chart(
    id: str,
    title: str,
    traces: list[dict[str, Any]],
    layout: dict[str, Any],
    key_title: str,
    keys: Sequence[str],
    series: Sequence[Series],
    value_title: str,
) -> Chart:
    columns = [
        key_title,
        *(f"{one.name} ({value_title})" if len(series) > 1 else value_title for one in series),
    ]
    rows = [(key, [one.values[index] for one in series]) for index, key in enumerate(keys)]
    return Chart(id, title, {"data": traces, "layout": layout}, columns, rows)


def _bar_style(series: Series, colour: str) -> dict[str, Any]:
    if series.reference:
        marker = {"symbol": "line-ns", "size": 15, "line": {"color": colour, "width": 2}}
        return {"type": "scatter", "mode": "markers", "marker": marker}
    return {"type": "bar", "orientation": "h", "marker": {"color": colour}}


def _line_style(series: Series, colour: str, stacked: bool) -> dict[str, Any]:
    line = {"color": colour, "shape": "hv", "width": 2}
    style = {"type": "scatter", "mode": "lines" if len(series.values) > 1 else "markers", "line": line}
    if series.reference:
        line |= {"dash": "dash", "width": 1.5}
    elif stacked:
        line["width"] = 0
        style |= {"stackgroup": "all", "fillcolor": colour}
    return style


def _colour(series: Series, index: int) -> str:
    default = "text" if series.reference else f"series-{index % _SERIES_COLOURS + 1}"
    return f"var(--{series.colour or default})"


def _axis(title: str) -> dict[str, Any]:
    return {"title": {"text": label(title)}}


def _value_axis(title: str) -> dict[str, Any]:
    return _axis(title) | {"rangemode": "tozero", "hoverformat": ",.2~f", "tickformat": ",~f"}


def _shorten(name: str) -> str:
    half = LONGEST_TICK // 2
    return f"{name[: half - 1]}…{name[-half:]}"


def _table_row(name: str, values: Sequence[float | None]) -> str:
    cells = "".join(f'<td class="number">{text.number(value)}</td>' for value in values)
    return f'<tr><th scope="row">{html.escape(name)}</th>{cells}</tr>'
