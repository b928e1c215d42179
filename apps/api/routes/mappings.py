"""Hosts to racks, and topologies to tenants, by name."""

from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.base import C, ClusterView
from apps.api.fields import StrictSerializer, UrlField
from apps.storm.observe import mappings


class RuleSerializer(StrictSerializer):
    pattern = serializers.CharField(max_length=255, help_text="Shell-style: `*`, `?` and `[a-z]`.")
    matches = serializers.IntegerField(read_only=True, help_text="Names for which this is the first match.")


class RackRuleSerializer(RuleSerializer):
    rack = serializers.CharField(max_length=255, source="target")


class TenantRuleSerializer(RuleSerializer):
    tenant = serializers.CharField(max_length=255, source="target")


class MappingsSerializer(StrictSerializer):
    url = UrlField("api:mappings")
    racks = serializers.ListField(child=RackRuleSerializer(), required=False, max_length=mappings.MAX_RULES)
    tenants = serializers.ListField(
        child=TenantRuleSerializer(), required=False, max_length=mappings.MAX_RULES
    )


class Mappings(ClusterView):
    serializer_class = MappingsSerializer

    def get(self, request: Request, cluster: str) -> Response:
        """Hosts to racks, and topology names to tenants. The first pattern that matches wins."""
        return Response(self.get_serializer(mappings.read_mappings(cluster=self.cluster)).data)

    @extend_schema(
        examples=[
            OpenApiExample(
                "Both",
                {
                    "racks": [{"pattern": "a-*", "rack": "a"}],
                    "tenants": [{"pattern": "ads-*", "tenant": "ads"}],
                },
                request_only=True,
            )
        ]
    )
    def put(self, request: Request, cluster: str) -> Response:
        """Replaces each list that is given. A mapped tenant's guarantee is for reports only."""
        given = {
            field: [(rule["pattern"], rule["target"]) for rule in rules]
            for field, rules in self.valid(MappingsSerializer).items()
        }
        mappings.set_mappings(cluster=self.cluster, actor=self.principal.actor, **given)
        return self.get(request, cluster)


urlpatterns = [path(C + "mappings/", Mappings.as_view(), name="mappings")]
