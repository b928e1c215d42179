"""Reads the files of one import, before any cluster is known."""

import re
from collections import Counter
from dataclasses import dataclass, field

from apps.engine.reservations import standing
from apps.engine.snapshot import Snapshot
from apps.engine.submission import submission_refusal
from apps.engine.validation import InputError, parse_snapshot
from apps.storm.files.guarantee_file import Declared, read_declared
from apps.storm.files.guarantee_table import read_guarantee_table
from apps.storm.files.placeholders import Properties
from apps.storm.files.pools import Guarantees, read_pools
from apps.storm.files.source import (
    MAX_FILES,
    MAX_TEXT_BYTES,
    MAX_TOTAL_BYTES,
    BadFileError,
    Source,
    Warnings,
    quoted,
)
from apps.storm.files.yaml_files import IncludeFinder, YamlFiles, sort_yaml

_KINDS = {".json": "snapshot", ".properties": "properties", ".csv": "table", ".tsv": "table", ".txt": "table"}
_YAML_SUFFIXES = {".yaml", ".yml", ".flux"}
_WORKBOOK_SUFFIXES = {".xlsx", ".xls", ".ods", ".numbers"}
_JSON_OBJECT = re.compile(rb'\s*\{\s*"')


@dataclass
class Contents:
    names: list[str]
    repeated: set[str] = field(default_factory=set)  # names given twice with one content, which is read once
    snapshot: Snapshot | None = None
    yaml: YamlFiles = field(default_factory=YamlFiles)
    guarantees: Guarantees = field(default_factory=dict)  # from pools
    declared: Declared = field(default_factory=Declared)  # from files like the one that we export
    table: Guarantees = field(default_factory=dict)  # from CSVs, which name only some resources
    blank_rows: set[str] = field(default_factory=set)  # tenants that a CSV names, and leaves as they are
    warnings: Warnings = field(default_factory=Warnings)

    @property
    def entries(self) -> Guarantees:
        """For each tenant, what the kind of file that counts most says of it."""
        return self.guarantees | self.declared.guarantees | self.table


def read_contents(sources: list[Source], *, find_include: IncludeFinder | None = None) -> Contents:
    """Raises BadFileError. Without `find_include`, nothing is read but `sources`."""
    copies = Counter(sources)
    kinds = _by_kind(list(copies))
    repeated = {source.name for source, count in copies.items() if count > 1}
    contents = Contents([source.name for source in sources], repeated)
    warnings = contents.warnings
    for source in kinds["snapshot"]:
        if contents.snapshot:
            raise BadFileError(source.name, "is a second snapshot, and a cluster takes one at a time")
        try:
            exported = parse_snapshot(source.content)
        except InputError as error:
            raise BadFileError(source.name, str(error)) from None
        contents.snapshot = standing(exported)
        if exported.reserved:
            warnings.add(
                source.name, "its reservations are left out, as a snapshot does not say when they end"
            )
        for topology in contents.snapshot.topologies:
            if cause := submission_refusal(topology):
                warnings.add(source.name, f"Nimbus would refuse to submit {quoted(topology.name)}: {cause}")
    if kinds["properties"] and not kinds["yaml"]:
        raise BadFileError(
            kinds["properties"][0].name, "holds values for a Flux file; import the two together"
        )
    properties = Properties(kinds["properties"])
    files = sort_yaml(kinds["yaml"], properties=properties, find_include=find_include, warnings=warnings)
    contents.yaml = files
    contents.guarantees = read_pools(configs=files.configs, pools_files=files.pools, warnings=warnings)
    contents.declared = read_declared(files.declared, warnings)
    for source in kinds["table"]:
        _add_table(contents, read_guarantee_table(source, warnings))
    return contents


def _add_table(contents: Contents, rows: Guarantees) -> None:
    parents = {cells.get("parent") for cells in rows.values()}
    for tenant, cells in rows.items():
        if not cells and tenant not in parents:
            contents.blank_rows.add(tenant)
            continue
        entry = contents.table.setdefault(tenant, {})
        entry |= cells | {
            key: entry[key] | cells[key] for key in entry.keys() & cells.keys() & {"resources", "limit"}
        }


def is_snapshot(source: Source) -> bool:
    return _kind(source) == "snapshot"


def _by_kind(sources: list[Source]) -> dict[str, list[Source]]:
    if len(sources) > MAX_FILES:
        raise BadFileError(sources[MAX_FILES].name, f"is past the limit of {MAX_FILES} files in one import")
    kinds: dict[str, list[Source]] = {"snapshot": [], "properties": [], "table": [], "yaml": []}
    text_bytes = 0
    for source in sources:
        if source.suffix in _WORKBOOK_SUFFIXES:
            raise BadFileError(source.name, "is a workbook; save its sheet as CSV UTF-8")
        if not source.content:
            raise BadFileError(source.name, "is empty")
        if len(source.content) > MAX_TOTAL_BYTES:
            raise BadFileError(source.name, f"is larger than {MAX_TOTAL_BYTES // 2**20} MB")
        kinds[_kind(source)].append(source)
        text_bytes += 0 if is_snapshot(source) else len(source.content)
        if text_bytes > MAX_TEXT_BYTES:
            limit = f"{MAX_TEXT_BYTES // 2**20} MB"
            raise BadFileError(source.name, f"is past the limit of {limit} of YAML and CSV in one import")
    return kinds


def _kind(source: Source) -> str:
    if source.suffix not in _YAML_SUFFIXES and _JSON_OBJECT.match(source.content):
        return "snapshot"
    return _KINDS.get(source.suffix, "yaml")
