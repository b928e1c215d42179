"""A CSV of guarantees, as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import chain, groupby, islice
from typing import Any

from apps.engine.snapshot import MAX_AMOUNT, rounded
from apps.storm.files.figures import decimal_mark, is_figure, read_figure, unit_of
from apps.storm.files.pools import Guarantees
from apps.storm.files.source import BadFileError, Source, Warnings, quoted
from apps.storm.files.table_header import UNITS, Column, Header, check_columns, read_header
from apps.storm.files.unfilled import unfilled_cause
from apps.storm.files.yaml_tree import is_name

MAX_LINES = 20_000
MAX_COLUMNS = 200

_HEADER_WITHIN_ROWS = 30
_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_BLANKS = {"", "-", "–", "—", "n/a", "na", "null", "none"}
_NO_PARENT = {"none", "(none)"}
_NO_CAP = {"none": None, "unlimited": math.inf, "no limit": math.inf, "∞": math.inf}
_TOTAL = re.compile(r"(sub|grand|sous)?[-_]?(totals?|totale|totaal)|sum|(zwischen|gesamt)?summe|gesamt")
_EVERYONE = re.compile(r"overall|all (tenants|teams|users|owners)")

Row = tuple[int, list[str]]  # its line, and its cells


def read_guarantee_table(source: Source, warnings: Warnings) -> Guarantees:
    """A blank cell leaves that amount as it is, so a row of them gives an empty entry."""
    text = source.text()
    header = _find_header(source.name, text)
    check_columns(source.name, header, warnings)
    rows = list(_tenant_rows(source.name, text, header, warnings))
    amounts_reader = _AmountsReader(header, rows)

    parents = {_cell(cells, header.parent) for _, cells in rows} if header.parent is not None else set()
    guarantees: Guarantees = {}
    for line, cells in rows:
        try:
            tenant, amounts = _read_row(cells, header, amounts_reader)
        except ValueError as error:
            raise BadFileError(source.name, str(error), line) from None
        if not amounts:
            if not tenant or tenant not in parents:
                warnings.add(source.name, f"{quoted(tenant)} has no amounts, so the row is skipped", line)
            guarantees.setdefault(tenant, {})
            continue
        if guarantees.get(tenant):
            warnings.add(source.name, f"{quoted(tenant)} has an earlier row; the last one counts", line)
        if unfilled_cause(tenant):
            warnings.add(source.name, f"{quoted(tenant)} looks like a placeholder that is not filled", line)
        guarantees[tenant] = amounts
    if not any(guarantees.values()):
        raise BadFileError(source.name, "has no guarantees below its header", header.line)
    return guarantees


def _rows(file: str, text: str, delimiter: str, *, strict: bool = False) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for row in reader:
            if line > MAX_LINES or any(row[MAX_COLUMNS:]):
                cause = f"is past the limit of {MAX_LINES:,} lines and {MAX_COLUMNS} columns"
                raise BadFileError(file, cause, line)
            cells = [cell.strip() for cell in row[:MAX_COLUMNS]]
            if any(cells) and not cells[0].startswith("# "):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise BadFileError(file, f"is not CSV, or a quote is not closed: {error}", line) from None


def _find_header(file: str, text: str) -> Header:
    """The first row that names a tenant column and an amount, under whichever separator makes it one."""
    found = []
    for delimiter in _DELIMITERS:
        for line, titles in islice(_rows(file, text, delimiter), _HEADER_WITHIN_ROWS):
            if header := read_header(line, titles, delimiter):
                found.append(header)
                break
    if not found:
        raise BadFileError(
            file, "has no header row that names a tenant and an amount, such as tenant,cpu,memory"
        )
    return min(found, key=lambda header: header.line)


def _tenant_rows(file: str, text: str, header: Header, warnings: Warnings) -> Iterator[Row]:
    """The rows below the header, without its repeats and without totals."""
    for line, cells in _rows(file, text, header.delimiter, strict=True):
        if line <= header.line or cells == header.titles:
            continue
        if other := _other_separator(cells, header):
            cause = f"has {other} for its separator, but the header has {_DELIMITERS[header.delimiter]}"
            raise BadFileError(file, cause, line)
        label = _cell(cells, header.tenant) or next(filter(None, cells))
        if _is_total(label):
            warnings.add(file, f"{quoted(label)} is taken for a row of totals, and skipped", line)
        else:
            yield line, cells


def _is_total(label: str) -> bool:
    """Subtotal, Total (EU) and ads Total are; total-recall is a tenant."""
    words = re.findall(r"[\w.@-]+", label.lower())
    if _EVERYONE.fullmatch(" ".join(words)):
        return True
    return any(_TOTAL.fullmatch(word.rstrip(".")) for word in words[:1] + words[-1:])


def _other_separator(cells: list[str], header: Header) -> str | None:
    """The separator that makes a tenant's row of these cells, if the header's does not."""
    figures = [cell for column in header.amounts if (cell := _cell(cells, column.index))]
    is_sound = bool(figures) and all(
        is_figure(cell) or cell.lower() in {*_BLANKS, *_NO_CAP} for cell in figures
    )
    if is_sound and len(cells) >= len(header.titles):
        return None
    text = header.delimiter.join(cells).rstrip(header.delimiter)
    for delimiter, name in (_DELIMITERS | {" ": "spaces"}).items():
        if delimiter == header.delimiter or delimiter not in cells[0]:
            continue
        parts = text.split() if delimiter == " " else [part.strip(' "') for part in text.split(delimiter)]
        has_figure = any(is_figure(_cell(parts, column.index)) for column in header.amounts)
        # A name such as `team 7`, or a footnote, may hold the separator too, but it seldom fills the columns.
        if delimiter == " ":
            fits = not is_sound and len(parts) == len(header.titles) > len(cells)
        else:
            fits = len(parts) >= len(header.titles) or " " not in parts[0]
        if has_figure and fits:
            return name
    return None


def _cell(cells: list[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""


class _AmountsReader:
    """Reads cells with the decimal marks that the whole table shows, and a column's cells of one unit."""

    def __init__(self, header: Header, rows: list[Row]) -> None:
        columns = {column: [_cell(cells, column.index) for _, cells in rows] for column in header.amounts}
        shown = decimal_mark(chain.from_iterable(columns.values()))
        # A spreadsheet that separates with commas keeps the point for decimals.
        implied = "." if header.delimiter == "," and shown != "," else None
        self.table_mark = shown or implied
        self.column_marks = {
            (column, unit): decimal_mark(alike) or implied
            for column, cells in columns.items()
            for unit, alike in groupby(sorted(cells, key=unit_of), unit_of)
        }

    def read(self, cell: str, column: Column) -> float:
        column_mark = self.column_marks[column, unit_of(cell)]
        number, unit = read_figure(cell, table_mark=self.table_mark, column_mark=column_mark)
        factors = UNITS.get(column.field, {"": 1})
        if unit not in factors:
            raise ValueError(f"has the unit {quoted(unit)}; write a plain number, or as in 8 cores or 16 GiB")
        amount = number * factors[unit or column.unit]
        if amount > MAX_AMOUNT:
            raise ValueError(f"is above the limit of {MAX_AMOUNT:,}")
        if column.field != "isolated_nodes":
            return rounded(amount)
        if amount != math.floor(amount):
            raise ValueError("is not a whole number")
        return int(amount)


def _read_row(cells: list[str], header: Header, reader: _AmountsReader) -> tuple[str, dict[str, Any]]:
    if any(cells[len(header.titles) :]):
        raise ValueError(
            f"has more cells than the header; put quotes around any that hold {header.delimiter!r}"
        )
    amounts: dict[str, Any] = {}
    for column in header.amounts:
        cell = _cell(cells, column.index)
        if column.is_limit and cell.lower() in _NO_CAP:
            amounts.setdefault("limit", {})[column.field] = _NO_CAP[cell.lower()]
        elif cell.lower() not in _BLANKS:
            part = "limit" if column.is_limit else "resources" if column.is_generic else None
            into = amounts.setdefault(part, {}) if part else amounts
            try:
                into[column.field] = reader.read(cell, column)
            except ValueError as error:
                cause = "is a placeholder that is not filled" if unfilled_cause(cell) else error
                raise ValueError(f"{column.title} {quoted(cell)} {cause}") from None
    if header.parent is not None:
        parent = _cell(cells, header.parent).lower()
        if parent in _NO_PARENT:
            amounts["parent"] = None
        elif parent not in _BLANKS:
            amounts["parent"] = _name(cells, header, header.parent)
    return _name(cells, header, header.tenant) if amounts else _cell(cells, header.tenant), amounts


def _name(cells: list[str], header: Header, index: int) -> str:
    if not is_name(name := _cell(cells, index)):
        raise ValueError(f"{header.titles[index]} must be 1 to 255 printable characters, not {quoted(name)}")
    return name
