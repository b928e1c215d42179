"""The Nimbus plug-in's route, and its tokens."""

import re
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role, Token
from apps.accounts.tokens import create_token, revoke_token
from apps.api.access import HasRole, is_relay, is_token_of
from apps.api.base import C, ClusterView, View
from apps.api.fields import StrictSerializer, UrlField
from apps.api.parsers import SnapshotParser, snapshot_body
from apps.api.routes.clusters import EXAMPLE
from apps.api.schema import format_schema, json_body
from apps.api.throttle import ProcessThrottle
from apps.clusters.models import Cluster
from apps.clusters.store.locking import locked
from apps.engine.snapshot import MAX_INTEGER, Snapshot
from apps.storm.managed import exchange
from apps.storm.managed.backlog import note_use_soon
from apps.storm.managed.policy_cache import CachedPolicy, last_policy, newest_policy, read_for_exchange
from apps.storm.managed.protocol import NimbusPolicy, Reply
from apps.storm.managed.selectors import plugin_tokens
from apps.storm.models.exchanges import DIGEST_LENGTH

if TYPE_CHECKING:
    from rest_framework.views import APIView

EXCHANGE_PATH = re.compile(r"/api/v1/clusters/([^/]+)/exchange/")


def is_from_plugin(request: HttpRequest) -> bool:
    """Whether this is a call that needs no database. It asks none itself."""
    return is_plugins_call(request.path_info, request.headers.get("Authorization", ""))


def is_plugins_call(path: str, authorization: str) -> bool:
    found = EXCHANGE_PATH.fullmatch(path)
    return bool(found and (cached := last_policy(found[1])) and cached.token(_secret(authorization)))


def _secret(authorization: str) -> str:
    keyword, _, secret = authorization.partition(" ")
    return secret if keyword == "Bearer" else ""


class IsThisClustersPlugin(HasRole):
    """Or else an admin, who could make such a token."""

    def has_permission(self, request: Request, view: "APIView") -> bool:
        if is_token_of(view.kwargs["cluster"], request.user) and not is_relay(request.user):
            return True
        return super().has_permission(request, view)


class FallbackSerializer(serializers.Serializer[Any]):
    fallback = serializers.CharField(
        default="",
        allow_blank=True,
        max_length=500,
        help_text="Why Nimbus's last round fell back, if it did.",
    )
    fallback_rounds = serializers.IntegerField(default=0, min_value=0, max_value=MAX_INTEGER - 1)
    applied = serializers.CharField(
        default="",
        allow_blank=True,
        max_length=DIGEST_LENGTH,
        help_text="The `digest` of the last reply whose plan Nimbus applied.",
    )


class PluginTokenSerializer(serializers.ModelSerializer[Token]):
    url = UrlField("api:plugin-token", pk="pk")

    class Meta:
        model = Token
        fields = ("url", "id", "name", "created_at", "last_used_at")


class NewPluginTokenSerializer(StrictSerializer):
    name = serializers.CharField(max_length=150)


class IssuedPluginTokenSerializer(PluginTokenSerializer):
    token = serializers.SerializerMethodField(help_text="Shown this once.")

    class Meta:
        model = Token
        fields = (*PluginTokenSerializer.Meta.fields, "token")

    def get_token(self, token: Token) -> str:
        return str(self.context["secret"])


class Exchange(View):
    # With the plug-in's token, nothing here may ask the database or Redis, which may never answer.
    throttle_classes = [ProcessThrottle]
    permission_classes = [IsThisClustersPlugin]
    parser_classes = [SnapshotParser]
    read_role = Role.ADMIN

    @cached_property
    def cached(self) -> CachedPolicy:
        name, now = self.kwargs["cluster"], timezone.now()
        if isinstance(self.principal, Token) and self.principal.cluster_id and (last := last_policy(name)):
            return last
        return read_for_exchange(get_object_or_404(Cluster, name=name), [], now)

    def perform_authentication(self, request: Request) -> None:
        cached = newest_policy(self.kwargs["cluster"])
        if cached and (token := cached.token(_secret(request.headers.get("Authorization", "")))):
            request.user = request.auth = token  # type: ignore[assignment]
            note_use_soon(token)
        else:
            super().perform_authentication(request)

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        _ = self.cached  # a missing cluster is a 404, whatever the body

    @extend_schema(responses={200: format_schema(NimbusPolicy)})
    def get(self, request: Request, cluster: str) -> HttpResponse:
        """The policy alone, for a standby Nimbus."""
        return _json(exchange.current_policy(cached=self.cached))

    @extend_schema(
        request=json_body(Snapshot),
        parameters=[FallbackSerializer],
        responses={200: format_schema(Reply)},
        examples=[OpenApiExample("One supervisor", EXAMPLE, request_only=True)],
    )
    def post(self, request: Request, cluster: str) -> HttpResponse:
        """One round of Nimbus: a snapshot in, the policy and a plan out. An observed cluster gets no plan."""
        fallback = self.valid_query(FallbackSerializer)
        return _json(exchange.answer(cached=self.cached, body=snapshot_body(request), **fallback))


class PluginTokenView(ClusterView):
    serializer_class = PluginTokenSerializer
    read_role = Role.ADMIN

    def get_queryset(self) -> QuerySet[Token]:
        return plugin_tokens(cluster=self.cluster)


class PluginTokens(PluginTokenView, generics.ListAPIView[Any]):
    orderings = {"name": "name", "created_at": "created_at"}

    @extend_schema(
        request=NewPluginTokenSerializer,
        responses={201: IssuedPluginTokenSerializer},
        examples=[OpenApiExample("For one Nimbus", {"name": "nimbus-1"}, request_only=True)],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Makes a token that is good for this cluster's exchange, and nothing else."""
        name = self.valid(NewPluginTokenSerializer)["name"]
        with locked(self.cluster):
            secret = create_token(name=name, actor=self.principal.actor, cluster=self.cluster)
            token = self.get_queryset().filter(name=name).latest("pk")
        issued = IssuedPluginTokenSerializer(
            token, context={**self.get_serializer_context(), "secret": secret}
        )
        return Response(issued.data, status=201, headers={"Cache-Control": "no-store"})


class OnePluginToken(PluginTokenView, generics.RetrieveAPIView[Any]):
    def delete(self, request: Request, cluster: str, pk: int) -> Response:
        """Revokes it. A Nimbus that still uses it falls back."""
        revoke_token(token=self.get_object(), actor=self.principal.actor)
        return Response(status=204)


def _json(value: msgspec.Struct) -> HttpResponse:
    return HttpResponse(msgspec.json.encode(value), content_type="application/json")


urlpatterns = [
    path(C + "exchange/", Exchange.as_view(), name="exchange"),
    path(C + "exchange/tokens/", PluginTokens.as_view(), name="plugin-tokens"),
    path(C + "exchange/tokens/<int:pk>/", OnePluginToken.as_view(), name="plugin-token"),
]
