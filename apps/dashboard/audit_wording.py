"""An audit entry's stored values as people read them: in words, with units, and never rounded."""

from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from apps.clusters.models import AuditEntry
from apps.dashboard import text
from apps.engine.units import exact_amount
from apps.engine.wording import some
from apps.reports.models import RATES
from apps.scheduling.models.brake import OFF

# Any other field reads as its own words.
LABELS = {
    "as": "closed as",
    "cpu": "CPU",
    "cpu_threshold": "CPU threshold",
    "drain_batch": "workers drained in a round",
    "expires": "opens",
    "has_basic_auth": "has a password",
    "has_ca_certificate": "has a CA certificate",
    "has_client_certificate": "has a client certificate",
    "has_kerberos": "uses Kerberos",
    "isolated_nodes": "isolated supervisors",
    "limited": "limited to some clusters",
    "load_5min": "5-minute load",
    "load_15min": "15-minute load",
    "max_per_node": "most on a supervisor",
    "max_hosts": "hosts out at once",
    "max_restarting": "most of a topology restarting",
    "min_worker_cpu": "least CPU for a worker",
    "off_heap": "off-heap memory",
    "on_heap": "heap",
    "qos": "load limit",
    "repack_moves": "most moves to repack",
    "restart_timeout": "time to come up",
    "share": "most that a plan may restart",
    "ui_url": "address",
} | {name: text.rate_label(name) for name in RATES}
AMOUNTS = dict.fromkeys(("cpu", "min_worker_cpu"), "cpu") | dict.fromkeys(
    ("memory", "on_heap", "off_heap", "max_heap"), "memory"
)
SECONDS = {"interval", "timeout", "grace", "warmup", "recovery", "restart_timeout"}
SHARES = {"cpu_threshold", "memory_threshold", "max_restarting"}
UNSET_MEANS = {
    "share": "the default",
    "expires": "by hand",
    "drain_batch": "all",
    "limited": "no",
    "max_restarting": "no limit",
    "repack_moves": "off",
    "restart_timeout": "the default",
}
LIMITS = ("limit", "default limit")  # labels; in a limit, 0 and an empty record say something
KEYED_BY_NAME = {"resources", "shared_memory", "executors", "rules"}  # their keys are users' text, not fields
NAMING_FIELDS = ("id", "name", "agent")  # what tells a list's records apart


class Field(NamedTuple):
    label: str
    name: str  # decides the unit; empty below a key that a user chose


class Line(NamedTuple):
    label: str
    shown: str


def describe(entry: AuditEntry, *, most_items: int) -> list[Line]:
    """For an edit, each field that changed. For something made or removed, each field that was set."""
    name = "rules" if entry.action == "set_mappings" else ""
    sides = [dict(_fields(side, Field("", name))) for side in (entry.before, entry.after) if side is not None]
    if len(sides) == 2:
        old, new = sides
        return [
            Line(field.label, _change(field, old, new, most_items))
            for field in old | new
            if old.get(field) != new.get(field)
        ]
    return [
        Line(field.label, _value(field, side, most_items))
        for side in sides
        for field, value in side.items()
        if (value or field.label.startswith(LIMITS)) and value != entry.target
    ]


def _fields(value: Any, field: Field) -> Iterator[tuple[Field, Any]]:
    """Flattens records, so that a component's CPU is a field of its own."""
    if value == {} and field.label in LIMITS:
        yield field, "uncapped"
    elif isinstance(value, dict):
        named = field.name in KEYED_BY_NAME
        for key, part in value.items():
            label = key if named else LABELS.get(key, key.replace("_", " "))
            yield from _fields(part, Field(f"{field.label} {label}".strip(), "" if named else key))
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for place, record in enumerate(value, 1):
            key = next((key for key in NAMING_FIELDS if key in record), None)
            rest = {name: part for name, part in record.items() if name != key}
            yield from _fields(rest, Field(f"{record.get(key, place)}:", ""))
    elif value not in (None, "", []):
        yield field, f"{Decimal(value).normalize():,f}" if field.name in RATES else value


def _change(field: Field, old: dict[Field, Any], new: dict[Field, Any], most_items: int) -> str:
    before, after = old.get(field, []), new.get(field, [])
    if not (isinstance(before, list) and isinstance(after, list)):
        was, now = _value(field, old, most_items), _value(field, new, most_items)
        return f"{was} → {now}" if was != now else f"{before} → {after}"
    moves = {"added": set(after) - set(before), "removed": set(before) - set(after)}
    told = (
        f"{verb} {some([*map(str, sorted(items))], most_items)}" for verb, items in moves.items() if items
    )
    return "; ".join(told) or "reordered"


def _value(field: Field, side: dict[Field, Any], most_items: int) -> str:
    value = side.get(field)
    if value is None:
        return UNSET_MEANS.get(field.name, text.UNKNOWN)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return some([*map(str, value)], most_items)
    if isinstance(value, int | float):
        return _figure(field.name, value)
    if field.name in RATES:
        return f"{value} {side[Field('currency', 'currency')]}"
    if field.name in ("expires", "starts", "ends"):
        return f"{datetime.fromisoformat(value).astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    return str(value)


def _figure(name: str, value: float) -> str:
    if name in AMOUNTS:
        return exact_amount(AMOUNTS[name], value)
    if name in SECONDS:
        return f"{value:,.12g} s"
    if name in SHARES:
        return f"{value * 100:.12g}%"
    if name == "share":
        return "no limit" if value >= OFF else f"{value * 100:.12g}% of the workers"
    return f"{value:.12g}" if name == "port" else f"{value:,.12g}"
