"""What the columns of a table of guarantees hold, going by their titles."""

import re
from dataclasses import dataclass, replace

from apps.engine import units
from apps.engine.wording import some
from apps.storm.files.resources import STANDARD_FIELDS
from apps.storm.files.source import BadFileError, Warnings, quoted

UNITS = {"cpu": units.CPU_UNITS | {"percent": 1}, "memory": units.MEMORY_UNITS}

_TENANT_WORDS = ("tenant", "user", "owner", "username", "team", "name")  # the first found is taken
_FILLER_WORDS = {"guarantee", "guaranteed", "in", "of", "a"}
_PARENT_WORDS = ("parent", *(f"parent {word}" for word in _TENANT_WORDS))
_LIMIT_WORD = re.compile(
    r"^(limit|max|maximum|cap)[\W_]+|[\W_]+(limit|max|maximum|cap)(?![^\W_])", re.IGNORECASE
)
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
_DOTTED_NAME = re.compile(r"[a-zA-Z][\w-]*(\.[\w-]+)+")
# How the names of generic resources usually end, as in gpu.count and network.resource.units.
_MEASURES = (".count", ".units", ".mb", ".gb", ".mbps", ".percent")
_MEASURED_USE = ("used.", "requested.", "utilization.")


@dataclass(frozen=True)
class Column:
    index: int
    title: str
    field: str  # of a guarantee, or the name of a generic resource
    unit: str = ""
    is_limit: bool = False

    @property
    def is_generic(self) -> bool:
        return self.field not in _FIELDS.values()


@dataclass(frozen=True)
class Header:
    line: int
    titles: list[str]
    delimiter: str
    tenant: int
    amounts: list[Column]
    parent: int | None


def read_header(line: int, titles: list[str], delimiter: str) -> Header | None:
    """None unless the row names a tenant column, and an amount or a parent."""
    tenant, parent = _named_column(titles, _TENANT_WORDS), _named_column(titles, _PARENT_WORDS)
    others = [(index, title) for index, title in enumerate(titles) if index != tenant]
    amounts = [
        column for i, title in others if (column := _limit_column(i, title) or _amount_column(i, title))
    ]
    if tenant is None or (parent is None and not amounts):
        return None
    return Header(line, titles, delimiter, tenant, amounts, parent)


def check_columns(file: str, header: Header, warnings: Warnings) -> None:
    seen: dict[tuple[str, bool], Column] = {}
    for column in header.amounts:
        if (first := seen.setdefault((column.field, column.is_limit), column)) is not column:
            cause = f"the columns {quoted(first.title)} and {quoted(column.title)} both give {column.field}"
            raise BadFileError(file, cause, header.line)
        if column.is_generic and not column.field.endswith(_MEASURES):
            warnings.add(
                file, f"the column {quoted(column.title)} is read as a generic resource", header.line
            )
    read = {header.tenant, header.parent, *(column.index for column in header.amounts)}
    if ignored := [quoted(title) for index, title in enumerate(header.titles) if title and index not in read]:
        warnings.add(file, f"these columns are not read: {some(ignored)}", header.line)


def _words(title: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+|%", title.lower()) if word not in _FILLER_WORDS]


def _named_column(titles: list[str], words: tuple[str, ...]) -> int | None:
    names = [" ".join(_words(title)).removesuffix(" name").removesuffix("s") for title in titles]
    return next((names.index(word) for word in words if word in names), None)


def _limit_column(index: int, title: str) -> Column | None:
    """As `cpu_limit`, `Max memory (GiB)` or `limit.gpu.count`."""
    rest, found = _LIMIT_WORD.subn("", title, count=1)
    column = _amount_column(index, rest) if found else None
    if not column or column.field == "isolated_nodes":
        return None
    return replace(column, title=title, is_limit=True)


def _amount_column(index: int, title: str) -> Column | None:
    if storms_field := STANDARD_FIELDS.get(title.lower()):
        # A guarantee does not tell on-heap memory from off-heap.
        return Column(index, title, storms_field) if storms_field in UNITS else None
    first, *rest = _words(title) or [""]
    field = _FIELDS.get(first)
    if field == "isolated_nodes" and rest in ([], ["nodes"]):
        return Column(index, title, field)
    if field in UNITS and all(word in UNITS[field] for word in rest):
        return Column(index, title, field, next((w for w in (*rest, first) if w in UNITS[field]), ""))
    return Column(index, title, title.lower()) if _is_generic_resource(title) else None


def _is_generic_resource(title: str) -> bool:
    """Some tools write every title with dots, as in Cost.Center, so a dot alone is not enough."""
    name = title.lower()
    if not _DOTTED_NAME.fullmatch(title) or name.startswith(_MEASURED_USE):
        return False
    return title == name or name.endswith(_MEASURES)
