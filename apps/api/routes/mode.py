from typing import Any

from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.base import C, ClusterView
from apps.api.fields import OptionalText, StrictSerializer, UrlField, format_field
from apps.clusters.models import Mode
from apps.engine.snapshot import Name
from apps.storm.managed.handback import Handback, preview_handback
from apps.storm.managed.selectors import Takeover, last_exchange, mode_in_nimbus, preview_takeover
from apps.storm.managed.switching import switch_mode


class LastExchangeSerializer(serializers.Serializer[Any]):
    at = serializers.DateTimeField()
    seconds = serializers.FloatField(help_text="That the server took to answer.")
    policy_age = serializers.FloatField(
        help_text="Seconds since the server had read the policy that it used."
    )
    failure = OptionalText()
    failed_rounds = serializers.IntegerField()


class ClusterModeSerializer(serializers.Serializer[Any]):
    url = UrlField("api:mode")
    mode = serializers.ChoiceField(Mode.choices)
    mode_in_nimbus = serializers.ChoiceField(
        Mode.choices, allow_null=True, help_text="After a switch, the earlier mode, until Nimbus has heard."
    )
    last_exchange = LastExchangeSerializer(allow_null=True)
    takeover = format_field(
        Takeover | None, help_text="In shadow mode: what the first managed round would do."
    )


class ModeSwitchSerializer(StrictSerializer):
    mode = serializers.ChoiceField(Mode.choices)
    expected_evictions = format_field(
        list[Name],
        required=False,
        allow_null=True,
        help_text="A switch to managed gets 409 if its victims differ.",
    )
    expected_storm_evictions = format_field(
        list[Name],
        required=False,
        allow_null=True,
        help_text="A switch from managed gets 409 if the victims in `mode/hand-back/` differ.",
    )


class HandbackReplySerializer(serializers.Serializer[Any]):
    handback = format_field(Handback | None, help_text="Null unless the cluster is managed.")


class ClusterHandback(ClusterView):
    """An estimate of Storm's first round, if the cluster were handed back to it now."""

    serializer_class = HandbackReplySerializer

    def get(self, request: Request, cluster: str) -> Response:
        return Response(self.get_serializer({"handback": preview_handback(cluster=self.cluster)}).data)


class ClusterMode(ClusterView):
    serializer_class = ClusterModeSerializer

    def get(self, request: Request, cluster: str) -> Response:
        state = {
            "mode": self.cluster.mode,
            "mode_in_nimbus": mode_in_nimbus(cluster=self.cluster),
            "last_exchange": last_exchange(cluster=self.cluster),
            "takeover": preview_takeover(cluster=self.cluster),
        }
        return Response(self.get_serializer(state).data)

    @extend_schema(
        request=ModeSwitchSerializer,
        examples=[OpenApiExample("Rehearse", {"mode": "shadow"}, request_only=True)],
    )
    def put(self, request: Request, cluster: str) -> Response:
        """Observed, then shadow, then managed; or back. 409 says why the cluster is not ready."""
        values = self.valid(ModeSwitchSerializer)
        switch_mode(cluster=self.cluster, mode=Mode(values.pop("mode")), actor=self.principal.actor, **values)
        return self.get(request, cluster)


urlpatterns = [
    path(C + "mode/", ClusterMode.as_view(), name="mode"),
    path(C + "mode/hand-back/", ClusterHandback.as_view(), name="hand-back"),
]
