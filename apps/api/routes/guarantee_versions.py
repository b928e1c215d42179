"""The history of a guarantee, and going back in it."""

from typing import Any

import msgspec
from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema, extend_schema_field
from msgspec import Struct
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.base import C
from apps.api.fields import OptionalText, UrlField, format_field
from apps.api.routes.guarantees import IF_MATCH, GuaranteeSerializer, GuaranteeView
from apps.api.schema import format_schema, json_body
from apps.clusters.models import GuaranteeVersion
from apps.clusters.selectors import lists
from apps.engine.changes import Reason
from apps.engine.snapshot import Limit, Resources
from apps.engine.validation import InputError, decode
from apps.scheduling.selectors import guarantees, rollbacks
from apps.scheduling.services.changes import commit


class GuaranteeVersionSerializer(serializers.ModelSerializer[GuaranteeVersion]):
    url = UrlField("api:guarantee-version", tenant="tenant", version="version")
    resources = format_field(Resources)
    parent = OptionalText()  # type: ignore[assignment]
    limit = format_field(Limit | None)
    note = OptionalText()
    diff = serializers.SerializerMethodField(help_text="From the version before.")
    tree_diff = serializers.SerializerMethodField(help_text="The same for `parent` and `limit`.")

    class Meta:
        model = GuaranteeVersion
        fields = (*GuaranteeSerializer.Meta.fields, "author", "note", "created_at", "diff", "tree_diff")

    @extend_schema_field(format_schema(list[guarantees.FieldChange]))
    def get_diff(self, version: GuaranteeVersion) -> Any:
        return msgspec.to_builtins(guarantees.diff(version))

    @extend_schema_field(format_schema(list[guarantees.TreeChange]))
    def get_tree_diff(self, version: GuaranteeVersion) -> Any:
        return msgspec.to_builtins(guarantees.tree_diff(version))


class Rollback(Struct, forbid_unknown_fields=True):
    note: Reason = ""
    expected_evictions: list[str] | None = None
    together: bool = False


class VersionView(GuaranteeView):
    serializer_class = GuaranteeVersionSerializer
    lookup_field = "version"

    def get_queryset(self) -> QuerySet[GuaranteeVersion]:
        return guarantees.versions(cluster=self.cluster).filter(tenant=self.kwargs.get("tenant"))


class Versions(VersionView, generics.ListAPIView[Any]):
    """Newest first. A removal is a version of zeros."""

    orderings = {"version": "version"}

    def list(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        if not self.get_queryset().exists():
            self.existing(self.kwargs["tenant"])
        return super().list(request)


class OneVersion(VersionView, generics.RetrieveAPIView[Any]):
    pass


class RollBack(VersionView):
    @extend_schema(
        request=json_body(Rollback),
        parameters=[IF_MATCH],
        responses=GuaranteeSerializer,
        examples=[OpenApiExample("If it evicts nothing", {"expected_evictions": []}, request_only=True)],
    )
    def post(self, request: Request, cluster: str, tenant: str, version: int) -> Response:
        """Saves this version's values as a new version.

        With `together`, the saves that this undoes are undone for every tenant in them, as one change.
        """
        body, old = decode(dict(request.data), Rollback), self.get_object()
        seen = lists.guarantee(self.cluster, tenant).version
        self.check_version(tenant)
        found = rollbacks.rollback(
            cluster=self.cluster, tenant=tenant, version=old.version, together=body.together
        )
        note = "Rolled back together" if len(found.changes) > 1 else f"Rolled back to version {version}"
        try:
            commit(
                self.principal,
                cluster=self.cluster,
                changes=found.changes,
                note=body.note or note,
                expected_evictions=body.expected_evictions,
                expected_versions=found.versions | {tenant: seen},
            )
        except InputError as error:  # its parent has gone since, for one
            raise error.within_change() from None
        return Response(
            GuaranteeSerializer(self.existing(tenant), context=self.get_serializer_context()).data
        )


VERSIONS = C + "tenants/<name:tenant>/guarantee/versions/"
urlpatterns = [
    path(VERSIONS, Versions.as_view(), name="guarantee-versions"),
    path(VERSIONS + "<int:version>/", OneVersion.as_view(), name="guarantee-version"),
    path(VERSIONS + "<int:version>/rollback/", RollBack.as_view(), name="guarantee-rollback"),
]
