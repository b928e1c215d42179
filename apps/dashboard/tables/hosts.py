from urllib.parse import urlencode

import django_tables2 as tables
from django.utils.html import format_html

from apps.clusters.models import Supervisor
from apps.dashboard import markup, text
from apps.dashboard.tables.base import Link, Table


class SupervisorTable(Table):
    host = Link("Host", "host")
    key = tables.Column("Supervisor")
    rack = tables.Column("Rack")
    status = tables.Column("Status")
    pool = tables.Column("Pool")
    used_cpu = tables.Column("Cores used", initial_sort_descending=True)
    used_memory = tables.Column("GiB used", initial_sort_descending=True)
    used_slots = tables.Column("Slots used", initial_sort_descending=True)

    def render_rack(self, value: str) -> str:
        return format_html('<a href="?{}">{}</a>', urlencode({"rack": value}), value)

    def render_status(self, record: Supervisor) -> str:
        return markup.status_badge(record.status)

    def render_pool(self, record: Supervisor) -> str:
        if record.pool_tenant:
            return format_html("Isolated: {}", markup.link(self.cluster, "tenant", record.pool_tenant))
        return record.pool.capitalize()

    def render_used_cpu(self, value: float, record: Supervisor) -> str:
        lent = f" + {text.cores(record.revocable_cpu)}" if record.revocable_cpu else ""
        label = f"{text.cores(value)} of {text.cores(record.cpu)}{lent}"
        return markup.gauge(label, markup.meter(value, record.cpu + record.revocable_cpu))

    def render_used_memory(self, value: float, record: Supervisor) -> str:
        lent = f" + {text.gib(record.revocable_memory)}" if record.revocable_memory else ""
        label = f"{text.gib(value)} of {text.gib(record.memory)}{lent}"
        return markup.gauge(label, markup.meter(value, record.memory + record.revocable_memory))

    def render_used_slots(self, value: int, record: Supervisor) -> str:
        return markup.gauge(f"{value:,} of {record.total_slots:,}", markup.meter(value, record.total_slots))
