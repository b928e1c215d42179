from datetime import UTC, datetime

import pytest

from apps.dashboard import text
from apps.dashboard.charts.figures import Series, bar_chart, time_chart


@pytest.mark.parametrize(
    ("show", "value", "shown"),
    [
        (text.cores, 1250, "12.5"),
        (text.cores, 120_000, "1,200"),
        (text.cores, 0.1, "0.001"),
        (text.gib, 16384, "16"),
        (text.gib, None, "–"),
        (text.percent, 0.992, "99%"),
        (text.percent, 0.9999, ">99%"),
        (text.percent, 0.7 + 0.2 + 0.1, "100%"),
        (text.percent, 1.001, ">100%"),
        (text.percent, 0.001, "<1%"),
        (text.percent, 1.5, "150%"),
        (text.duration, 0.12, "120 ms"),
        (text.duration, 5400, "1.5 h"),
    ],
)
def test_figures_are_short_and_never_round_to_nothing_or_to_all(show, value, shown):
    assert show(value) == shown


def test_a_name_stays_text_in_a_chart_and_its_table():
    name = '<a href="x">&'
    chart = bar_chart(
        id="c", title="", categories=[name], series=[Series(name, [1])], category_title="A", value_title="B"
    )
    assert "<a" not in chart.json
    assert "<a" not in chart.table_body


def test_an_unknown_value_is_a_gap_and_a_dash():
    times = [datetime(2026, 1, 1, tzinfo=UTC)]
    chart = time_chart(id="c", title="", times=times, series=[Series("Used", [None])], value_title="Cores")
    assert chart.figure["data"][0]["y"] == [None]
    assert chart.columns == ["Time (UTC)", "Cores"]
    assert ">–<" in chart.table_body
