from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.base import C, ClusterView, FileView
from apps.api.fields import OptionalText, StrictSerializer, UrlField, format_field
from apps.engine.snapshot import Tenant
from apps.storm.publish.comparison import Row, State
from apps.storm.publish.selectors import Status, guarantee_path, publication_status, published_file
from apps.storm.publish.services import disable_publishing, enable_publishing


class PublishedTenantSerializer(serializers.Serializer[Row]):
    tenant = serializers.CharField()
    state = format_field(State)
    ours = format_field(Tenant | None)
    storm = format_field(Tenant | None)
    since = serializers.DateTimeField(allow_null=True, help_text="When the wait began.")
    overdue = serializers.BooleanField()
    unconfirmed = serializers.ListField(
        child=serializers.CharField(), help_text="Generic resources, which Storm cannot confirm."
    )


class PublicationSerializer(serializers.Serializer[Status]):
    url = UrlField("api:publication")
    file_url = UrlField("api:publication-file")
    enabled = serializers.BooleanField()
    path = serializers.CharField(help_text="Where the server writes the file.")
    confirmed_by = serializers.CharField(source="publication.confirmed_by", allow_null=True)
    published_at = serializers.DateTimeField(source="publication.published_at", allow_null=True)
    error = OptionalText(source="publication.error")
    digest = serializers.CharField(help_text="Send it as `expected_digest` to accept this difference.")
    tenants = PublishedTenantSerializer(source="rows", many=True)
    lost = format_field(list[str], help_text="What the file cannot hold: the tree, limits and reservations.")


class ConfirmationSerializer(StrictSerializer):
    expected_digest = serializers.CharField(max_length=64)


class OnePublication(ClusterView):
    serializer_class = PublicationSerializer

    def get(self, request: Request, cluster: str) -> Response:
        """Our guarantees beside Storm's. 409 for a sandbox."""
        return Response(self.get_serializer(publication_status(cluster=self.cluster)).data)

    @extend_schema(
        request=ConfirmationSerializer,
        examples=[
            OpenApiExample("The digest last read", {"expected_digest": "9f2c" * 16}, request_only=True)
        ],
    )
    def put(self, request: Request, cluster: str) -> Response:
        """Turns publishing on, or writes over drift. 409 if either side has changed since the digest."""
        confirmed = self.valid(ConfirmationSerializer)["expected_digest"]
        enable_publishing(cluster=self.cluster, confirmed=confirmed, actor=self.principal.actor)
        return self.get(request, cluster)

    def delete(self, request: Request, cluster: str) -> Response:
        """Turns publishing off. The file stays as it is."""
        disable_publishing(cluster=self.cluster, actor=self.principal.actor)
        return Response(status=204)


class PublishedFile(FileView):
    @extend_schema(responses={(200, "application/yaml"): OpenApiTypes.OBJECT})
    def get(self, request: Request, cluster: str) -> HttpResponse:
        """The file for `scheduler.config.loader.uri`. 409 while publishing is off."""
        disposition = f'attachment; filename="{guarantee_path(cluster=self.cluster).name}"'
        text = published_file(cluster=self.cluster)
        return HttpResponse(
            text, content_type="application/yaml", headers={"Content-Disposition": disposition}
        )


urlpatterns = [
    path(C + "publication/", OnePublication.as_view(), name="publication"),
    path(C + "publication/file/", PublishedFile.as_view(), name="publication-file"),
]
