import json
from typing import Any

import django_tables2 as tables
from django.utils.html import format_html, format_html_join
from django.utils.text import Truncator

from apps.clusters.models import AuditEntry
from apps.dashboard import markup, text
from apps.dashboard.tables.base import PROSE, Table

TARGET_PAGES = {
    "set_guarantee": "tenant",
    "submit": "topology",
    "edit_topology": "topology",
    "kill": "topology",
    "close_host": "host",
    "open_host": "host",
}
MOST_FIELDS = 6
LONGEST_VALUE = 60


class AuditTable(Table):
    at = tables.Column("When")
    actor = tables.Column("Who")
    action = tables.Column("Action")
    cluster_name = tables.Column("Cluster")
    target = tables.Column("Target")
    change = tables.Column("Change", empty_values=(), attrs=PROSE)

    class Meta:
        orderable = False

    def render_at(self, record: AuditEntry) -> str:
        return markup.age(record.at)

    def render_action(self, value: str, record: AuditEntry) -> str:
        label = value.replace("_", " ").capitalize()
        return format_html('<a href="{}/">{}</a>', record.pk, label)

    def render_target(self, value: str, record: AuditEntry) -> str:
        page = TARGET_PAGES.get(record.action)
        return markup.link(self.cluster, page, value) if page and self.cluster else value

    def render_change(self, record: AuditEntry) -> str:
        lines = _differences(record.before, record.after)
        more = [(f"and {len(lines) - MOST_FIELDS} more",)] if len(lines) > MOST_FIELDS else []
        note = format_html('<p class="muted small">{}</p>', record.note) if record.note else ""
        shown = [(line,) for line in lines[:MOST_FIELDS]] + more
        return format_html("{}{}", format_html_join(" · ", "{}", shown), note)


def _differences(before: Any, after: Any) -> list[str]:
    old, new = (side if isinstance(side, dict) else {"value": side} for side in (before, after))
    lines = []
    for name in old | new:
        if old.get(name) != new.get(name) and (old.get(name) or new.get(name)):
            sides = [_value(name, side.get(name)) for side, whole in ((old, before), (new, after)) if whole]
            lines.append(format_html('<span class="muted">{}</span> {}', name, " → ".join(sides)))
    return lines


def _value(name: str, value: Any) -> str:
    if name in text.RESOURCES and isinstance(value, int | float):
        return text.amount(name, value)
    if value is None or value == "":
        return text.UNKNOWN
    shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return Truncator(shown[: LONGEST_VALUE + 1]).chars(LONGEST_VALUE)
