import json
from typing import Any

import django_tables2 as tables
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator

from apps.clusters.models import AuditEntry
from apps.clusters.times import TimeRange
from apps.dashboard import markup, text
from apps.dashboard.tables.base import PROSE, Table
from apps.engine import units

TARGET_PAGES = {
    "set_guarantee": "tenant",
    "submit": "topology",
    "edit_topology": "topology",
    "kill": "topology",
    "close_host": "host",
    "open_host": "host",
}
AMOUNTS = {"cpu": "cpu"} | dict.fromkeys(("memory", "on_heap", "off_heap", "max_heap"), "memory")
MOST_FIELDS = 6
LONGEST_VALUE = 60


class AuditTable(Table):
    at = tables.Column("When")
    actor = tables.Column("Who")
    action = tables.Column("Action")
    cluster_name = tables.Column("Cluster")
    target = tables.Column("Target")
    change = tables.Column("Change", empty_values=(), attrs=PROSE)
    during: TimeRange | None = None

    class Meta:
        orderable = False

    def render_at(self, record: AuditEntry) -> str:
        return markup.when(record.at, self.during)

    def render_action(self, record: AuditEntry) -> str:
        return format_html('<a href="{}/">{}</a>', record.pk, action_label(record))

    def render_target(self, value: str, record: AuditEntry) -> str:
        page = TARGET_PAGES.get(record.action)
        return markup.link(self.cluster, page, value) if page and self.cluster else value

    def render_change(self, record: AuditEntry) -> str:
        lines = _differences(record)
        more = [(f"and {len(lines) - MOST_FIELDS} more",)] if len(lines) > MOST_FIELDS else []
        note = format_html('<p class="muted small">{}</p>', record.note) if record.note else ""
        shown = [(line,) for line in lines[:MOST_FIELDS]] + more
        return format_html("{}{}", format_html_join(" · ", "{}", shown), note)


def action_label(entry: AuditEntry) -> str:
    if entry.action == "set_settings" and entry.before["hold"] != entry.after["hold"]:
        return "Lift hold" if entry.before["hold"] else "Brake" if entry.actor == "brake" else "Hold"
    return entry.action.replace("_", " ").capitalize()


def _differences(entry: AuditEntry) -> list[str]:
    """For an edit, each field that changed. For something made or removed, each field that was set."""
    sides = [_fields(side) for side in (entry.before, entry.after) if side is not None]
    if len(sides) == 2:
        old, new = (_by_component(side) for side in sides)
        pairs = {name: (old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)}
        shown = {name: " → ".join(_value(name, value) for value in pair) for name, pair in pairs.items()}
    else:
        given = {name: value for side in sides for name, value in side.items()}
        shown = {
            name: _value(name, value) for name, value in given.items() if value and value != entry.target
        }
    return [format_html('<span class="muted">{}</span> {}', *item) for item in shown.items()]


def _fields(side: Any) -> dict[str, Any]:
    return side if isinstance(side, dict) else {"value": side}


def _by_component(fields: dict[str, Any]) -> dict[str, Any]:
    """A topology's components as fields of their own, such as `count.executors`."""
    if not isinstance(components := fields.get("components"), list):
        return fields
    own = {f"{c['id']}.{name}": value for c in components for name, value in c.items() if name != "id"}
    return fields | {"components": None} | own


def _value(name: str, value: Any) -> str:
    if value is None or value == "":
        return text.UNKNOWN
    if (resource := AMOUNTS.get(name.rpartition(".")[2])) and isinstance(value, int | float):
        return units.amount(resource, value)
    if name in ("components", "ports") and isinstance(value, list):
        return text.number(len(value))
    shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return Truncator(shown[: LONGEST_VALUE + 1]).chars(LONGEST_VALUE)
