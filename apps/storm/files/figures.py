"""Numbers as spreadsheets write them, where a comma or a point may mark either decimals or thousands."""

import re
from collections.abc import Iterable

_FIGURE = re.compile(
    r"(?P<number>[\d.,][\d.,' ’]*?)(?P<exponent>e[+-]?\d{1,2})? ?(?P<unit>[a-z%]*)", re.ASCII
)
_SPELLINGS = {
    ".": re.compile(r"([1-9]\d{0,2}([, '’]\d{3})+|\d+)(\.\d*)?|\.\d+"),
    ",": re.compile(r"([1-9]\d{0,2}([. '’]\d{3})+|\d+)(,\d*)?|,\d+"),
}


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that the cells show to be the decimal one, if they agree."""
    shown: set[str] = set()
    for cell in cells:
        if (figure := _match(cell)) and len(readings := _readings(figure)) == 1:
            shown.update(readings)
    return shown.pop() if len(shown) == 1 else None


def read_figure(cell: str, *, table_mark: str | None, column_mark: str | None) -> tuple[float, str]:
    """The number and its unit, given the decimal marks that are known. Raises ValueError with the cause.

    Another column or unit can show that 8,192 has a thousands separator, but not that it has three decimals:
    people type 1,5 cores or 1,5 GiB beside a pasted 8,192 MB.
    """
    figure = _match(cell)
    readings = _readings(figure) if figure else {}
    if not figure or not readings:
        raise ValueError("is negative" if re.match(r"[-−(]\d", cell) else "is not a number")
    low, high = min(readings.values()), max(readings.values())
    if low == high or (table_mark and readings[table_mark] == high):
        return high, figure["unit"]
    if column_mark:
        return readings[column_mark], figure["unit"]
    raise ValueError(
        f"could be {low:g} or {high:g}, so it is ambiguous;"
        " write it without a thousands separator, or with a fourth decimal"
    )


def is_figure(cell: str) -> bool:
    return _match(cell) is not None


def unit_of(cell: str) -> str:
    return figure["unit"] if (figure := _match(cell)) else ""


def _match(cell: str) -> re.Match[str] | None:
    return _FIGURE.fullmatch(" ".join(cell.lower().split()).removeprefix("+")) if len(cell) < 60 else None


def _readings(figure: re.Match[str]) -> dict[str, float]:
    """Decimal mark -> the number, for each mark under which the spelling is sound."""
    number = figure["number"].strip()
    return {
        mark: float(re.sub(rf"[^\d{mark}]", "", number).replace(mark, ".") + (figure["exponent"] or ""))
        for mark, spelling in _SPELLINGS.items()
        if spelling.fullmatch(number)
    }
