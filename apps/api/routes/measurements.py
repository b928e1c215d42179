"""Takes in what workers use."""

from typing import Any

from django.urls import path
from django.utils import timezone
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.access import ReportsOrHasRole, is_relay
from apps.api.base import C, ClusterView
from apps.api.parsers import BoundedBytesParser, snapshot_body
from apps.api.schema import json_body
from apps.measurements.samples import Batch, parse_batch
from apps.measurements.services.storing import Source, store_samples

EXAMPLE = {
    "at": "2026-03-01T09:00:00Z",
    "seconds": 60,
    "topology": "clicks",
    "supervisor": "n1",
    "port": 6700,
    "cpu": 62.5,
    "heap": 300,
    "components": {"count": {"cpu": 40}},
}


class StoredSamplesSerializer(serializers.Serializer[Any]):
    accepted = serializers.IntegerField(help_text="A repeated sample is accepted, and counts once.")
    ignored = serializers.IntegerField(
        help_text="Relayed samples that are over two hours old, or whose slot has no worker of that topology."
    )


class Measurements(ClusterView):
    permission_classes = [ReportsOrHasRole]
    parser_classes = [BoundedBytesParser]
    serializer_class = StoredSamplesSerializer

    @extend_schema(
        request=json_body(Batch),
        examples=[OpenApiExample("One worker's minute", {"samples": [EXAMPLE]}, request_only=True)],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Stores all of a batch of samples, or none. An admin's may be of any age, in any mode."""
        now = timezone.now()
        source = Source.RELAY if is_relay(request.user) else Source.ADMIN
        stored = store_samples(self.cluster, parse_batch(snapshot_body(request), now), source=source, now=now)
        return Response(stored._asdict())


urlpatterns = [path(C + "measurements/", Measurements.as_view(), name="measurements")]
