from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import generics, serializers

from apps.api.base import C, ClusterView
from apps.api.fields import OptionalText, UrlField
from apps.api.paging import NewestFirst
from apps.api.schema import range_parameters
from apps.clusters.filters import AuditFilter
from apps.clusters.models import AuditEntry


class AuditEntrySerializer(serializers.ModelSerializer[AuditEntry]):
    url = UrlField("api:audit-entry", pk="pk")
    target = OptionalText()
    note = OptionalText()
    before = serializers.JSONField()
    after = serializers.JSONField()

    class Meta:
        model = AuditEntry
        fields = ("url", "id", "at", "actor", "action", "target", "before", "after", "note")


class AuditView(ClusterView):
    serializer_class = AuditEntrySerializer

    def get_queryset(self) -> QuerySet[AuditEntry]:
        return self.cluster.audit.all()


@extend_schema(parameters=range_parameters())
class Audit(AuditView, generics.ListAPIView[Any]):
    """Newest first."""

    filterset_class = AuditFilter
    pagination_class = NewestFirst


class OneAuditEntry(AuditView, generics.RetrieveAPIView[Any]):
    pass


urlpatterns = [
    path(C + "audit/", Audit.as_view(), name="audit"),
    path(C + "audit/<int:pk>/", OneAuditEntry.as_view(), name="audit-entry"),
]
