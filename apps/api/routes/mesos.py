"""A cluster's Mesos settings."""

import json
from typing import Any

import msgspec
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.base import C, ClusterView
from apps.api.fields import OptionalText, StrictSerializer, UrlField
from apps.api.routes.agents import CapacitySerializer
from apps.mesos import selectors
from apps.mesos.config import DAY, LONGEST_URL, MOST_AGENTS, MOST_NETWORKS, Config
from apps.mesos.modules import with_modules
from apps.mesos.services.configuring import configure


@extend_schema_field({"type": ["string", "array", "object"], "items": {"type": "object"}})
class MesosTextField(serializers.CharField):
    """What Mesos takes as a flag's text. JSON may also be given as itself."""

    def to_internal_value(self, data: Any) -> str:
        return super().to_internal_value(json.dumps(data) if isinstance(data, list | dict) else data)


class EstimatorSerializer(StrictSerializer):
    kind = serializers.ChoiceField(["none", "fixed", "usage"])
    resources = MesosTextField(required=False, allow_null=True, allow_blank=True, help_text="For `fixed`.")
    cpu_threshold = serializers.FloatField(required=False, min_value=0, max_value=1, help_text="For `usage`.")
    memory_threshold = serializers.FloatField(
        required=False, min_value=0, max_value=1, help_text="For `usage`."
    )
    warmup = serializers.IntegerField(required=False, min_value=0, max_value=DAY, help_text="For `usage`.")


class QosSerializer(StrictSerializer):
    load_5min = serializers.FloatField(required=False, allow_null=True, min_value=0)
    load_15min = serializers.FloatField(required=False, allow_null=True, min_value=0)
    recovery = serializers.IntegerField(required=False, min_value=0, max_value=DAY)


class AgentOverrideSerializer(StrictSerializer):
    agent = serializers.CharField(max_length=255, help_text="The agent's host name.")
    host = OptionalText(required=False, max_length=255, help_text="Storm's name for it.")
    estimator = EstimatorSerializer(required=False, allow_null=True)
    qos = QosSerializer(required=False, allow_null=True)


class MesosTotalsSerializer(serializers.Serializer[Any]):
    pool = CapacitySerializer()
    allocated = CapacitySerializer()
    estimate = CapacitySerializer()
    lent = CapacitySerializer()
    used = CapacitySerializer()
    agents = serializers.DictField(child=serializers.IntegerField(), help_text="How many are in each state.")


class MesosSerializer(StrictSerializer):
    url = UrlField("api:mesos")
    master = serializers.CharField(required=False, allow_null=True, allow_blank=True, max_length=LONGEST_URL)
    agents = serializers.ListField(
        child=serializers.CharField(max_length=LONGEST_URL), required=False, max_length=MOST_AGENTS
    )
    allowed_networks = serializers.ListField(
        child=serializers.CharField(max_length=64), required=False, max_length=MOST_NETWORKS
    )
    username = serializers.CharField(required=False, write_only=True, allow_blank=True, max_length=255)
    password = serializers.CharField(
        required=False, write_only=True, allow_blank=True, max_length=1024, trim_whitespace=False
    )
    framework = OptionalText(required=False, max_length=255)
    estimator = EstimatorSerializer(required=False)
    qos = QosSerializer(required=False)
    modules = MesosTextField(required=False, write_only=True, allow_null=True, help_text="`--modules` JSON.")
    overrides = serializers.ListField(child=AgentOverrideSerializer(), required=False, max_length=MOST_AGENTS)
    interval = serializers.IntegerField(required=False, min_value=1, max_value=3600)
    timeout = serializers.IntegerField(required=False, min_value=1, max_value=60)
    grace = serializers.IntegerField(required=False, min_value=0, max_value=DAY)

    has_credentials = serializers.BooleanField(read_only=True)
    simulated = serializers.BooleanField(read_only=True)
    polled_at = serializers.DateTimeField(read_only=True, allow_null=True)
    poll_seconds = serializers.FloatField(read_only=True, allow_null=True)
    master_problem = OptionalText(read_only=True, help_text="Why the master did not list its agents.")
    totals = MesosTotalsSerializer(read_only=True)


EXAMPLE = {
    "master": "http://127.0.0.1:5050",
    "allowed_networks": ["127.0.0.1/32"],
    "estimator": {"kind": "fixed", "resources": "cpus:4;mem:8192"},
    "qos": {"load_5min": 24},
}


class Mesos(ClusterView):
    serializer_class = MesosSerializer

    def get(self, request: Request, cluster: str) -> Response:
        """The settings, the last poll, and the totals over all agents."""
        source = selectors.source(cluster=self.cluster)
        status = {
            "has_credentials": bool(source.credentials),
            "simulated": bool(source.simulated),
            "polled_at": source.polled_at,
            "poll_seconds": source.poll_seconds,
            "master_problem": source.master_problem,
            "totals": selectors.totals(cluster=self.cluster),
        }
        return Response(self.get_serializer(msgspec.to_builtins(source.config) | status).data)

    @extend_schema(examples=[OpenApiExample("A fixed pool", EXAMPLE, request_only=True)])
    def put(self, request: Request, cluster: str) -> Response:
        """Replaces the settings. Credentials that are left out stay; an empty `username` removes them.

        They never go to a new server. They are dropped if every address moves, and must be given again to
        add an agent to the list.
        """
        values = self.valid(MesosSerializer)
        config = msgspec.convert(values, Config)
        configure(
            cluster=self.cluster,
            config=with_modules(config, values["modules"]) if values.get("modules") else config,
            actor=self.principal.actor,
            by=self.principal,
            username=values.get("username"),
            password=values.get("password"),
        )
        return self.get(request, cluster)


urlpatterns = [path(C + "mesos/", Mesos.as_view(), name="mesos")]
