"""A CSV of guarantees, as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from apps.engine import units
from apps.engine.snapshot import MAX_AMOUNT, rounded
from apps.engine.wording import some
from apps.storm.files.figures import decimal_mark, read_figure
from apps.storm.files.pools import Guarantees
from apps.storm.files.source import BadFileError, Source, Warnings, quoted
from apps.storm.files.yaml_tree import is_name

MAX_LINES = 20_000
MAX_COLUMNS = 200

_HEADER_WITHIN_ROWS = 30
_TENANT_WORDS = ("tenant", "user", "owner", "username", "team", "name")  # the first found is taken
_FILLER_WORDS = {"guarantee", "guaranteed", "in", "of", "a"}
_FIELDS = {
    "cpu": "cpu",
    "cores": "cpu",
    "core": "cpu",
    "memory": "memory",
    "mem": "memory",
    "ram": "memory",
    "isolated": "isolated_nodes",
    "nodes": "isolated_nodes",
}
_UNITS = {"cpu": units.CPU_UNITS | {"percent": 1}, "memory": units.MEMORY_UNITS}
_RESOURCE = re.compile(r"[a-zA-Z][\w-]*(\.[\w-]+)+")  # such as gpu.count
_BLANKS = {"", "-", "–", "—", "n/a", "na", "null", "none"}
_TOTALS = {"total", "totals", "sum", "grand total"}

Row = tuple[int, list[str]]  # its line, and its cells


@dataclass(frozen=True)
class Column:
    index: int
    title: str
    field: str  # of a guarantee, or the name of a generic resource
    unit: str = ""


@dataclass(frozen=True)
class Header:
    line: int
    titles: list[str]
    delimiter: str
    tenant: int
    amounts: list[Column]


def read_guarantee_table(source: Source, warnings: Warnings) -> Guarantees:
    """A blank cell leaves that amount as it is."""
    text = source.text()
    header = _find_header(source.name, text)
    _check_columns(source.name, header, warnings)
    rows = [
        row
        for row in _rows(source.name, text, header.delimiter, strict=True)
        if row[0] > header.line and row[1] != header.titles
    ]
    figures = (_cell(cells, column.index) for _, cells in rows for column in header.amounts)
    # A spreadsheet that separates with commas keeps the point for decimals.
    mark = decimal_mark(figures) or ("." if header.delimiter == "," else None)

    guarantees: Guarantees = {}
    for line, cells in rows:
        try:
            tenant, amounts = _read_row(cells, header, mark)
        except ValueError as error:
            raise BadFileError(source.name, str(error), line) from None
        if not amounts:
            warnings.add(source.name, f"{quoted(tenant)} has no amounts, so the row is skipped", line)
        elif tenant.lower().rstrip(":") in _TOTALS:
            warnings.add(source.name, f"{quoted(tenant)} is taken for a row of totals, and skipped", line)
        else:
            if tenant in guarantees:
                warnings.add(source.name, f"{quoted(tenant)} has an earlier row; the last one counts", line)
            guarantees[tenant] = amounts
    if not guarantees:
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
    for delimiter in ",;\t|":
        for line, titles in islice(_rows(file, text, delimiter), _HEADER_WITHIN_ROWS):
            tenant = _tenant_column(titles)
            amounts = [column for pair in enumerate(titles) if (column := _amount_column(*pair))]
            if tenant is not None and amounts:
                found.append(Header(line, titles, delimiter, tenant, amounts))
                break
    if not found:
        raise BadFileError(
            file, "has no header row that names a tenant and an amount, such as tenant,cpu,memory"
        )
    return min(found, key=lambda header: header.line)


def _words(title: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+|%", title.lower()) if word not in _FILLER_WORDS]


def _tenant_column(titles: list[str]) -> int | None:
    names = [" ".join(_words(title)).removesuffix(" name").removesuffix("s") for title in titles]
    return next((names.index(word) for word in _TENANT_WORDS if word in names), None)


def _amount_column(index: int, title: str) -> Column | None:
    first, *rest = _words(title) or [""]
    field = _FIELDS.get(first)
    if field == "isolated_nodes" and rest in ([], ["nodes"]):
        return Column(index, title, field)
    if field in _UNITS and all(word in _UNITS[field] for word in rest):
        return Column(index, title, field, next((w for w in (*rest, first) if w in _UNITS[field]), ""))
    if _RESOURCE.fullmatch(title) and not title.lower().startswith(("used.", "requested.", "utilization.")):
        return Column(index, title, title.lower())
    return None


def _check_columns(file: str, header: Header, warnings: Warnings) -> None:
    seen: dict[str, Column] = {}
    for column in header.amounts:
        if (first := seen.setdefault(column.field, column)) is not column:
            cause = f"the columns {quoted(first.title)} and {quoted(column.title)} both give {column.field}"
            raise BadFileError(file, cause, header.line)
    read = {header.tenant, *(column.index for column in header.amounts)}
    if ignored := [quoted(title) for index, title in enumerate(header.titles) if title and index not in read]:
        warnings.add(file, f"these columns are not read: {some(ignored)}", header.line)


def _cell(cells: list[str], index: int) -> str:
    return cells[index] if index < len(cells) else ""


def _read_row(cells: list[str], header: Header, mark: str | None) -> tuple[str, dict[str, Any]]:
    if any(cells[len(header.titles) :]):
        raise ValueError(
            f"has more cells than the header; put quotes around any that hold {header.delimiter!r}"
        )
    amounts: dict[str, Any] = {}
    for column in header.amounts:
        cell = _cell(cells, column.index)
        if cell.lower() not in _BLANKS:
            into = amounts if column.field in _FIELDS.values() else amounts.setdefault("resources", {})
            try:
                into[column.field] = _amount(cell, column, mark)
            except ValueError as error:
                raise ValueError(f"{column.title} {quoted(cell)} {error}") from None
    tenant = _cell(cells, header.tenant)
    if amounts and not is_name(tenant):
        title = header.titles[header.tenant]
        raise ValueError(f"{title} must be 1 to 255 printable characters, not {quoted(tenant)}")
    return tenant, amounts


def _amount(cell: str, column: Column, mark: str | None) -> float:
    number, unit = read_figure(cell, mark)
    factors = _UNITS.get(column.field, {"": 1})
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
