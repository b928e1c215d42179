from django.core.exceptions import TooManyFilesSent
from django.http import HttpResponse
from django.urls import path
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field
from rest_framework import serializers
from rest_framework.parsers import MultiPartParser
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.accounts.permissions import check_limit
from apps.api.base import C, FileView, View
from apps.api.fields import StrictSerializer, format_field
from apps.api.uploads import admit_upload
from apps.engine.changes import Change
from apps.engine.validation import InputError
from apps.scheduling.analysis.forecast import Preview
from apps.storm.files.selectors import ImportPlan, choose_cluster, exported_guarantees, plan_import
from apps.storm.files.services import run_import
from apps.storm.files.source import MAX_FILES, BadFileError
from apps.storm.files.steps import Action
from apps.storm.files.uploads import read_uploads

EXAMPLE = {
    "cluster": "east",
    "new": False,
    "summary": "1 changed",
    "digest": "9f2c" * 16,
    "steps": [
        {
            "action": "change",
            "kind": "guarantee",
            "name": "ads",
            "detail": "CPU 4 cores → 8 cores",
            "change": {"op": "set_guarantee", "tenant": "ads", "cpu": 800},
        }
    ],
    "warnings": ["pools.yaml, line 7: 'ads' is also on line 2; the last value counts, as in Storm"],
    "effects": None,
}


@extend_schema_field({"type": "string", "format": "binary"})
class UploadField(serializers.FileField):
    pass


class UploadSerializer(StrictSerializer):
    files = serializers.ListField(child=UploadField(allow_empty_file=True), min_length=1)
    cluster = serializers.SlugField(
        required=False,
        max_length=64,
        help_text="Made if new. By default the snapshot's, or the only cluster.",
    )
    owner = serializers.CharField(required=False, max_length=255, help_text="Owns the Flux topologies.")
    prune = serializers.BooleanField(
        default=False, help_text="Removes the guarantees that the files lack. A dry run lists them."
    )
    dry_run = serializers.BooleanField(default=False)
    expected_digest = serializers.CharField(
        required=False, help_text="A dry run's `digest`. A stale one gets 409."
    )


class ImportStepSerializer(serializers.Serializer[object]):
    action = format_field(Action)
    kind = serializers.CharField()
    name = serializers.CharField()
    detail = serializers.CharField()
    change = format_field(Change)


class ImportSerializer(serializers.Serializer[ImportPlan]):
    cluster = serializers.CharField(source="name")
    new = serializers.BooleanField(source="is_new", help_text="Whether the import makes the cluster.")
    summary = serializers.CharField()
    digest = serializers.CharField()
    steps = ImportStepSerializer(many=True)
    warnings = serializers.ListField(child=serializers.CharField())
    effects = format_field(Preview | None, help_text="What the next round would do.")


class Imports(View):
    parser_classes = [MultiPartParser]
    serializer_class = ImportSerializer
    write_role = Role.OPERATOR
    managers_write = True
    open_to_limited = True

    @extend_schema(
        request=UploadSerializer,
        examples=[OpenApiExample("A pools file", EXAMPLE, response_only=True)],
    )
    def post(self, request: Request) -> Response:
        """Imports snapshots, storm.yaml, Flux files, and guarantees in YAML or CSV: all, or none."""
        try:
            values = self.valid(UploadSerializer)
            admit_upload(request)
            contents = read_uploads(values["files"])
            name = values.get("cluster") or choose_cluster(contents=contents, among=self.principal.clusters())
            check_limit(self.principal, name)
            owner, prune = values.get("owner"), values["prune"]
            if values["dry_run"]:
                plan = plan_import(contents=contents, name=name, owner=owner, prune=prune)
            else:
                expected = values.get("expected_digest")
                plan = run_import(
                    contents=contents,
                    name=name,
                    by=self.principal,
                    owner=owner,
                    expected=expected,
                    prune=prune,
                )
        except BadFileError as error:
            raise InputError("files", str(error)) from None
        except TooManyFilesSent:
            raise InputError("files", f"one import takes at most {MAX_FILES}") from None
        return Response(self.get_serializer(plan).data)


class GuaranteeFile(FileView):
    @extend_schema(responses={(200, "application/yaml"): OpenApiTypes.OBJECT})
    def get(self, request: Request, cluster: str) -> HttpResponse:
        """The tree of tenants with its limits, as a file to keep in git and to POST to `imports/`."""
        text = exported_guarantees(cluster=self.cluster)
        return HttpResponse(text, content_type="application/yaml; charset=utf-8")


urlpatterns = [
    path("imports/", Imports.as_view(), name="imports"),
    path(C + "guarantees/file/", GuaranteeFile.as_view(), name="guarantee-file"),
]
