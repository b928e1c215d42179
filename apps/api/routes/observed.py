"""A cluster's connection to a Storm UI."""

from typing import Any

from django.http import Http404
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import C, ClusterView, View
from apps.api.fields import OptionalText, StrictSerializer, UrlField
from apps.clusters.errors import Conflict
from apps.storm.models import Connection
from apps.storm.observe import connections, selectors
from apps.storm.observe.credential_files import MAX_PATH
from apps.storm.observe.polls import request_poll

UI_URL = "http://nimbus.example:8080"


def _credential(limit: int, **options: Any) -> serializers.CharField:
    return serializers.CharField(required=False, allow_blank=True, max_length=limit, **options)


class StormUiSerializer(serializers.ModelSerializer[Connection]):
    url = UrlField("api:storm-ui", cluster="cluster.name")
    cluster = serializers.CharField(source="cluster.name")
    has_basic_auth = serializers.BooleanField()
    has_header = serializers.BooleanField()
    has_ca_certificate = serializers.BooleanField()
    has_kerberos = serializers.BooleanField()
    has_client_certificate = serializers.BooleanField()
    seen_at = serializers.DateTimeField(source="cluster.seen_at", allow_null=True)
    stale_cause = OptionalText(source="cluster.stale_cause")
    version = OptionalText()
    scheduler = OptionalText()
    missing_inputs = serializers.SerializerMethodField()

    class Meta:
        model = Connection
        fields = (
            *("url", "cluster", "ui_url", "interval", "has_basic_auth", "has_header", "has_ca_certificate"),
            *("has_kerberos", "has_client_certificate"),
            *("version", "scheduler", "seen_at", "stale_cause", "missing_inputs"),
        )

    def get_missing_inputs(self, connection: Connection) -> list[str]:
        return selectors.missing_inputs(cluster=connection.cluster)


class StormUiEditSerializer(StrictSerializer):
    ui_url = serializers.CharField(max_length=connections.MAX_CREDENTIAL)
    interval = serializers.IntegerField(
        required=False,
        min_value=connections.MIN_INTERVAL,
        max_value=connections.MAX_INTERVAL,
        help_text="Seconds between polls.",
    )
    username = _credential(connections.MAX_CREDENTIAL, help_text="For Basic auth. Empty turns it off.")
    password = _credential(connections.MAX_CREDENTIAL, trim_whitespace=False)
    header_name = _credential(
        connections.MAX_CREDENTIAL, help_text="Sent with each request. Empty sends none."
    )
    header_value = _credential(connections.MAX_CREDENTIAL)
    ca_certificate = _credential(connections.MAX_CERTIFICATE, help_text="PEM text of a private CA.")
    kerberos_keytab = _credential(MAX_PATH, help_text="A path on the server. It replaces `kerberos_cache`.")
    kerberos_cache = _credential(MAX_PATH, help_text="A path on the server. It replaces `kerberos_keytab`.")
    kerberos_principal = _credential(MAX_PATH, help_text="By default the keytab's first, or the cache's own.")
    client_certificate = _credential(MAX_PATH, help_text="The path of a PEM file on the server.")
    client_key = _credential(MAX_PATH, help_text="A path, unless the certificate's file holds the key.")
    client_key_password = _credential(connections.MAX_CREDENTIAL, trim_whitespace=False)


class ObservedClusterSerializer(StormUiEditSerializer):
    name = serializers.SlugField(max_length=64)


class ObservedClusters(View):
    serializer_class = StormUiSerializer

    @extend_schema(
        request=ObservedClusterSerializer,
        responses={201: StormUiSerializer},
        examples=[
            OpenApiExample("A UI with no sign-in", {"name": "prod", "ui_url": UI_URL}, request_only=True)
        ],
    )
    def post(self, request: Request) -> Response:
        """Adds a cluster that follows a Storm UI. It is empty until `seen_at` is set."""
        cluster = connections.connect(actor=self.principal.actor, **self.valid(ObservedClusterSerializer))
        return Response(self.get_serializer(selectors.connection_of(cluster=cluster)).data, status=201)


class StormUiView(ClusterView):
    serializer_class = StormUiSerializer

    def connection(self) -> Connection:
        if connection := selectors.connection_of(cluster=self.cluster):
            return connection
        raise Http404(f"{self.cluster.name} follows no Storm UI.")


class StormUi(StormUiView):
    def get(self, request: Request, cluster: str) -> Response:
        """Credentials can be set, but never read."""
        return Response(self.get_serializer(self.connection()).data)

    @extend_schema(
        request=StormUiEditSerializer,
        examples=[
            OpenApiExample(
                "A token",
                {"ui_url": UI_URL, "header_name": "Authorization", "header_value": "Bearer abc"},
                request_only=True,
            )
        ],
    )
    def put(self, request: Request, cluster: str) -> Response:
        """A field left out stays as it is, but an address on another server drops the stored credentials."""
        values = self.valid(StormUiEditSerializer)
        connections.configure(cluster=self.cluster, actor=self.principal.actor, by=self.principal, **values)
        return self.get(request, cluster)


class Polls(StormUiView):
    write_role = Role.OPERATOR

    @extend_schema(request=None, responses={202: StormUiSerializer})
    def post(self, request: Request, cluster: str) -> Response:
        """Asks for a poll now."""
        connection = self.connection()
        if not self.cluster.traits.polled:
            raise Conflict(f"{cluster} is a {self.cluster.mode} cluster, whose facts come from the plug-in.")
        request_poll(cluster=self.cluster)
        return Response(self.get_serializer(connection).data, status=202)


urlpatterns = [
    path("observed-clusters/", ObservedClusters.as_view(), name="observed-clusters"),
    path(C + "storm/", StormUi.as_view(), name="storm-ui"),
    path(C + "storm/polls/", Polls.as_view(), name="polls"),
]
