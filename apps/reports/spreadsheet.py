"""A report as CSV, with the same columns as its JSON."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import islice

from msgspec import structs, to_builtins

from apps.reports.selectors.rows import Row

# A spreadsheet runs a cell that begins with a sign, and reads 007, 1e5, 1-2, MAR1 or TRUE as a value.
_MONTH = (
    r"(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?|oct(ober)?"
    r"|(nov|dec)(ember)?)"
)
_NOT_TEXT = re.compile(
    rf"""[=+\-@'\#].* | true | false
    | [$€£(.]*\d([\d\s.,:/%+)-]|(?<!jun)e|am|pm|{_MONTH})*  # two ways to read june would take for ever
    | {_MONTH}[\s/.,-]*\d[\d\s/,-]*""",
    re.IGNORECASE | re.VERBOSE,
)
# Where the separator is a semicolon, a spreadsheet starts a new cell after one.
_SIGN_AFTER_SEMICOLON = re.compile(r';(?=[\s"]*[=+\-@])')


def csv_chunks(row: type[Row], rows: Iterable[Row]) -> Iterator[str]:
    yield _lines([[field.encode_name for field in structs.fields(row)]])
    rows = iter(rows)
    while chunk := _lines(map(_cell, structs.astuple(one)) for one in islice(rows, 1000)):
        yield chunk


@lru_cache(maxsize=4096)
def as_text(name: str) -> str:
    """An apostrophe goes before whatever a spreadsheet would not leave as text."""
    name = _SIGN_AFTER_SEMICOLON.sub(";'", name)
    return f"'{name}" if _NOT_TEXT.fullmatch(name.strip()) else name


def _lines(rows: Iterable[Iterable[object]]) -> str:
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").rstrip(".")
    if isinstance(value, datetime):
        return to_builtins(value)
    return as_text(value) if isinstance(value, str) else value
