import django_tables2 as tables
from django.urls import reverse
from django.utils.html import format_html

from apps.clusters.models import Worker
from apps.dashboard import submissions, text
from apps.dashboard.tables.base import PROSE, Figure, Link, Table
from apps.engine.wording import some

MOST_COMPONENTS = 6


class WorkerTable(Table):
    host = Link("Host", "host", accessor="supervisor__host")
    rack = tables.Column("Rack", accessor="supervisor__rack")
    supervisor = tables.Column("Supervisor", accessor="supervisor__key")
    port = Figure("Port", str, initial_sort_descending=False)
    topology = Link("Topology", "topology", key="topology__key", accessor="topology__name")
    owner = Link("Tenant", "tenant", accessor="topology__owner")
    executors = tables.Column("Executors", orderable=False, attrs=PROSE)
    cpu = Figure("Cores", text.cores)
    memory = Figure("GiB", text.gib)
    free = tables.Column("", empty_values=(), orderable=False)

    def render_executors(self, value: dict[str, int]) -> str:
        counts = [
            f"{count}\N{NO-BREAK SPACE}×\N{NO-BREAK SPACE}{component}"
            for component, count in sorted(value.items())
        ]
        return some(counts, MOST_COMPONENTS)

    def render_free(self, record: Worker) -> str:
        return format_html(
            '<form id="free-{}" method="post" action="{}" data-confirm="Stop the worker on port {}? '
            'The next round places its executors again, perhaps here.">{}'
            '<input type="hidden" name="topology" value="{}">'
            '<input type="hidden" name="supervisor" value="{}"><input type="hidden" name="port" value="{}">'
            '<button class="button small">Free slot</button></form>',
            record.pk,
            reverse("dashboard:free-slot", args=[self.cluster.name]),
            record.port,
            submissions.hidden_fields(self.request),
            record.topology.key,
            record.supervisor.key,
            record.port,
        )
