import django_tables2 as tables
from django.utils.html import format_html, format_html_join

from apps.clusters.models import AuditEntry
from apps.clusters.times import TimeRange
from apps.dashboard import markup
from apps.dashboard.audit_wording import describe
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
MOST_ITEMS = 3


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
        lines = describe(record, most_items=MOST_ITEMS)
        shown = format_html_join(" · ", '<span class="muted">{}</span> {}', lines[:MOST_FIELDS])
        more = f" · and {len(lines) - MOST_FIELDS:,} more" if len(lines) > MOST_FIELDS else ""
        note = format_html('<p class="muted small">{}</p>', record.note) if record.note else ""
        return format_html("{}{}{}", shown, more, note)


def action_label(entry: AuditEntry) -> str:
    if entry.action == "set_settings" and entry.before["hold"] != entry.after["hold"]:
        return "Lift hold" if entry.before["hold"] else "Brake" if entry.actor == "brake" else "Hold"
    return entry.action.replace("_", " ").capitalize()
