import django_tables2 as tables
from django.urls import reverse
from django.utils.html import format_html, format_html_join
from django.utils.http import urlencode

from apps.clusters.models import Cluster
from apps.dashboard import markup, text
from apps.dashboard.tables.base import NUMBER, PROSE, Figure, Table
from apps.mesos.amounts import Amounts
from apps.mesos.labels import RESERVED
from apps.mesos.models import Agent, Container

ESTIMATORS = {"none": "None", "fixed": "Fixed", "usage": "Usage-based"}
STATE_TONES = {"live": "good", "overloaded": "bad", "stale": "warn", "duplicate": "warn", "waiting": ""}


def agent_link(cluster: Cluster, agent: Agent) -> str:
    url = reverse("dashboard:agent", args=[cluster.name, agent.pk])
    return format_html('<a href="{}">{}</a>', url, agent.host or agent.address)


def notes(agent: Agent) -> list[str]:
    """All that keeps an agent from lending, or may soon."""
    found = [agent.reason] if agent.reason else []
    if agent.grace_ends and agent.lent:
        found.append(format_html("Its loan is withdrawn {}.", markup.age(agent.grace_ends)))
    if agent.state == Agent.State.OVERLOADED and (overload := agent.tracking.overload) and overload.low_since:
        found.append("It has fallen since, and must stay low for the recovery period.")
    if agent.seen_at and not agent.has_supervisor:
        found.append("No supervisor runs on this host.")
    return [*found, *agent.warnings]


def _pair(cpu: float | None, memory: float | None) -> str:
    return f"{text.cores(cpu)} / {text.gib(memory)}"


class Pair(Figure):
    """Cores and GiB, sorted by cores."""

    def __init__(self, name: str) -> None:
        super().__init__(name.capitalize(), self.show_amounts, order_by=(f"{name}_cpu", f"{name}_memory"))

    @staticmethod
    def show_amounts(amounts: Amounts) -> str:
        return _pair(amounts.cpu, amounts.memory)


class AgentTable(Table):
    host = tables.Column("Host", empty_values=())
    state = tables.Column("State")
    estimator = tables.Column("Estimator", accessor="estimator__kind", orderable=False)
    pool = Pair("pool")
    allocated = Pair("allocated")
    estimate = Pair("estimate")
    lent = Pair("lent")
    load_5min = Figure("Load")
    reason = tables.Column("Notes", empty_values=(), orderable=False, attrs=PROSE)

    def render_host(self, record: Agent) -> str:
        return agent_link(self.cluster, record)

    def render_state(self, record: Agent) -> str:
        return markup.badge(record.get_state_display(), STATE_TONES[record.state])

    def render_estimator(self, value: str, record: Agent) -> str:
        return value.capitalize() if record.seen_at else text.UNKNOWN

    def render_reason(self, record: Agent) -> str:
        return format_html_join(" ", "{}", ([note] for note in notes(record)))


class ContainerTable(Table):
    host = tables.Column("Host", accessor="agent__host")
    framework = tables.Column("Framework")
    task = tables.Column("Task", empty_values=(), attrs=PROSE)
    sla = tables.Column("SLA")
    allocated = Pair("allocated")
    used = tables.Column("Used", orderable=False, attrs=NUMBER)
    labels = tables.Column("Labels", empty_values=(), orderable=False, attrs=PROSE)

    def render_host(self, record: Container) -> str:
        return agent_link(self.cluster, record.agent)

    def render_task(self, record: Container) -> str:
        if record.unmatched:
            badge = markup.badge("No task", "warn")
            return format_html("{} {} Container {}", badge, record.unmatched, record.mesos_id)
        return format_html('<span title="Container {}">{}</span>', record.mesos_id, record.task)

    def render_sla(self, record: Container) -> str:
        return markup.badge(record.get_sla_display(), "info" if record.sla == Container.Sla.REVOCABLE else "")

    def render_used(self, value: dict[str, float | None]) -> str:
        return _pair(value["cpu"], value["memory"])

    def render_labels(self, record: Container) -> str:
        labels = record.labels
        shown = [f"{key}={value}" for key, value in labels.items() if key not in RESERVED]
        if labels.get("source", "") not in ("", record.task):
            shown.insert(0, f"source={labels['source']}")
        links = ((urlencode({"label": label}), label) for label in shown)
        return format_html_join(", ", '<a href="?{}#containers">{}</a>', links) or text.UNKNOWN
