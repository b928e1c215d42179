"""The tree of tenants with its limits, as a file to keep in git: how it is written, and how it is read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import yaml
from msgspec import to_builtins

from apps.engine import units
from apps.engine.snapshot import Limit, Tenant
from apps.storm.files.pools import Guarantees
from apps.storm.files.source import Warnings, quoted
from apps.storm.files.yaml_tree import Node, is_name

KEYS = ("default_limit", "guarantees")

_AMOUNTS = ("cpu", "memory", "resources")
_ENTRY_KEYS = ("parent", *_AMOUNTS, "limit", "isolated_nodes", "empty_pool")
_HEADER = """\
# Fairweather's guarantees. CPU is in percent of a core and memory in MB, unless a unit follows.
# To make a cluster match this file: fairweather load FILE --cluster NAME --prune
"""


@dataclass
class Declared:
    """Each entry is a tenant's whole guarantee, so what it leaves out is none."""

    guarantees: Guarantees = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)


class _Name(str):
    """Always written in quotes, so that no name reads as a number or a placeholder."""


class _Dumper(yaml.CSafeDumper):
    pass


_Dumper.add_representer(
    _Name, lambda dumper, name: dumper.represent_scalar("tag:yaml.org,2002:str", str(name), style='"')
)
_Dumper.add_representer(
    float, lambda dumper, n: dumper.represent_int(int(n)) if n.is_integer() else dumper.represent_float(n)
)


def render(tenants: Iterable[Tenant], default_limit: Limit | None) -> str:
    """By name and with a figure a line, so that an edit or a move is a small difference."""
    entries = {_Name(tenant.name): _entry(tenant) for tenant in sorted(tenants, key=lambda t: t.name)}
    document = {"default_limit": default_limit and _written_limit(default_limit), "guarantees": entries}
    return _HEADER + yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)


def _entry(tenant: Tenant) -> dict[str, Any]:
    fields = to_builtins(tenant) | {"resources": _by_name(tenant.resources)}
    entry = {key: fields[key] for key in _ENTRY_KEYS if fields.get(key)}
    if tenant.parent:
        entry["parent"] = _Name(tenant.parent)
    if tenant.limit:
        entry["limit"] = _written_limit(tenant.limit)
    return entry


def _written_limit(limit: Limit) -> dict[str, Any]:
    written: dict[str, Any] = to_builtins(limit)
    return written | ({"resources": _by_name(limit.resources)} if limit.resources else {})


def _by_name(amounts: dict[str, float]) -> dict[str, float]:
    return {_Name(name): amount for name, amount in sorted(amounts.items())}


def read_declared(files: list[Node], warnings: Warnings) -> Declared:
    """A later file wins over an earlier one, tenant by tenant."""
    declared = Declared()
    for file in files:
        parts = _fields(file, KEYS)
        if "default_limit" in parts:
            declared.settings["default_limit"] = _limit(parts["default_limit"])
        for name, entry in parts["guarantees"].mapping().items() if "guarantees" in parts else ():
            entry.check_key("a tenant's name")
            if name in declared.guarantees:
                entry.warn(warnings, f"{quoted(name)} is also in an earlier file; this one counts")
            declared.guarantees[name] = _guarantee(entry)
    return declared


def _fields(node: Node, known: tuple[str, ...]) -> dict[str, Node]:
    """A mistyped key is refused: skipping it would take away what it was meant to give."""
    fields: dict[str, Node] = {}
    for key, value in node.mapping().items():
        if key.lower() not in known:
            replace(value, key=node.key).fail(f"has the key {quoted(key)}; it takes {', '.join(known)}")
        if key.lower() in fields:
            replace(value, key=node.key).fail(f"has {key.lower()} twice")
        fields[key.lower()] = replace(value, key=f"{key} of {node.key}")
    return fields


def _guarantee(entry: Node) -> dict[str, Any]:
    fields = _fields(entry, _ENTRY_KEYS)
    absent = replace(entry, value=None)
    return {"cpu": 0, "memory": 0, "resources": {}} | _amounts(fields) | {
        "parent": _parent(fields.get("parent", absent)),
        "limit": _limit(fields.get("limit", absent)),
        "isolated_nodes": fields.get("isolated_nodes", absent).whole(0),
        "empty_pool": fields.get("empty_pool", absent).flag(),
    }  # fmt: skip


def _parent(node: Node) -> str | None:
    if node.is_quoted and isinstance(node.value, str) and is_name(node.value):
        return node.value
    return node.name() if node else None


def _limit(node: Node) -> dict[str, Any] | None:
    return _amounts(_fields(node, _AMOUNTS)) if node else None


def _amounts(fields: dict[str, Node]) -> dict[str, Any]:
    amounts: dict[str, Any] = {}
    for name, parse in (("cpu", units.parse_cpu), ("memory", units.parse_memory)):
        if node := fields.get(name):
            amounts[name] = _amount(node, parse)
    if resources := fields.get("resources"):
        for node in resources.mapping().values():
            node.check_key(f"a name in {resources.key}")
        amounts["resources"] = {name: node.number() for name, node in resources.mapping().items()}
    return amounts


def _amount(node: Node, parse: Callable[[str], float]) -> float:
    if not isinstance(node.value, str) or not units.AMOUNT.fullmatch(node.value.lower()):
        return node.number()
    try:
        return parse(node.value)
    except ValueError as error:
        node.fail(f"cannot be read: {error}")
