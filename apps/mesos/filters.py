"""Filters that the Revocable page and the API share."""

import django_filters as filters
from django.db.models import QuerySet, Value
from django.db.models.functions import StrIndex

from apps.mesos.models import Agent, Container, Revocation


class AgentFilter(filters.FilterSet):  # type: ignore[misc]
    class Meta:
        model = Agent
        fields = ["host", "state"]


class ContainerFilter(filters.FilterSet):  # type: ignore[misc]
    host = filters.CharFilter("agent__host", label="Host")
    sla = filters.ChoiceFilter(choices=Container.Sla.choices, label="SLA", empty_label="Any")
    label = filters.CharFilter(method="with_label", label="Label (key or key=value)")
    matched = filters.BooleanFilter(method="with_task", label="Matches a task")

    class Meta:
        model = Container
        fields = ["host", "framework", "sla", "label", "matched"]

    def with_label(self, containers: QuerySet[Container], name: str, text: str) -> QuerySet[Container]:
        key, equals, value = text.partition("=")
        line = Container.label_line(key.strip(), value.strip() if equals else None)
        # SQLite's LIKE ignores letter case; this does not, on either database.
        return containers.alias(position=StrIndex("label_lines", Value(line))).filter(position__gt=0)

    def with_task(self, containers: QuerySet[Container], name: str, matched: bool) -> QuerySet[Container]:
        return containers.filter(unmatched="") if matched else containers.exclude(unmatched="")


class RevocationFilter(filters.FilterSet):  # type: ignore[misc]
    class Meta:
        model = Revocation
        fields = ["host", "cause"]
