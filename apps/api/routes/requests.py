"""A tenant's members ask, and an admin or whoever manages its parent answers."""

from typing import Any

import msgspec
from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import C, ClusterView
from apps.api.fields import OptionalText, StrictSerializer, UrlField, format_field
from apps.api.routes.reservations import TermsSerializer
from apps.api.schema import format_schema
from apps.clusters.errors import Conflict
from apps.engine.changes import LONGEST_REASON
from apps.engine.snapshot import Resources
from apps.engine.validation import InputError
from apps.scheduling.analysis.forecast import Preview
from apps.scheduling.filters import RequestFilter
from apps.scheduling.models import TenantRequest
from apps.scheduling.selectors import requests as selectors
from apps.scheduling.selectors.previews import preview_in_turn
from apps.scheduling.services import requests

MORE = {"tenant": "ads", "kind": "guarantee", "cpu": "12 cores", "reason": "A new region"}


class NewRequestSerializer(TermsSerializer):
    tenant = serializers.CharField(max_length=255, required=False, help_text="The caller's own, by default.")
    kind = serializers.ChoiceField(TenantRequest.Kind.choices)
    resources = format_field(Resources, required=False)
    ends = OptionalText(required=False, max_length=64, help_text="Needed for a reservation.")
    reason = serializers.CharField(max_length=LONGEST_REASON)


class RequestSerializer(serializers.ModelSerializer[TenantRequest]):
    url = UrlField("api:request", id="pk")
    resources = format_field(Resources)
    had = format_field(Resources, help_text="The guarantee or the limit when it was asked.")
    stale = serializers.SerializerMethodField(help_text="A sentence, if that has changed while it waits.")
    decided_by = OptionalText()
    answer = OptionalText()

    class Meta:
        model = TenantRequest
        fields = (
            *("url", "id", "tenant", "kind", "cpu", "memory", "resources", "starts", "ends", "reason"),
            *("author", "created_at", "had", "stale", "state", "decided_by", "decided_at", "answer"),
            "reservation",
        )

    def get_stale(self, asked: TenantRequest) -> str | None:
        return selectors.staleness(asked)


class AnswerSerializer(StrictSerializer):
    answer = OptionalText(required=False, max_length=LONGEST_REASON)


class ApprovalSerializer(AnswerSerializer):
    expected_evictions = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="The preview's `evicted`. If the victims now differ: 409.",
    )
    expected_version = serializers.IntegerField(
        required=False, min_value=0, help_text="The guarantee's `version`. A stale request needs it."
    )


class RequestView(ClusterView):
    serializer_class = RequestSerializer
    lookup_url_kwarg = "id"

    def get_queryset(self) -> QuerySet[TenantRequest]:
        return selectors.requests(cluster=self.cluster)

    def shown(self, asked: TenantRequest, status: int = 200) -> Response:
        return Response(self.get_serializer(asked).data, status=status)


class Requests(RequestView, generics.ListAPIView[Any]):
    """The newest first."""

    filterset_class = RequestFilter
    orderings = {name: name for name in ("created_at", "tenant")}
    write_role = Role.OPERATOR
    tenants_write = True

    def get_queryset(self) -> QuerySet[TenantRequest]:
        return super().get_queryset().order_by("-id")

    @extend_schema(
        request=NewRequestSerializer,
        responses={201: RequestSerializer},
        examples=[OpenApiExample("A larger guarantee", MORE, request_only=True)],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Asks for a guarantee, a limit or a reservation. For the first two, amounts are the new totals."""
        given = {"tenant": self.principal.tenant} | self.valid(NewRequestSerializer)
        if not given["tenant"]:
            raise InputError("tenant", "is needed, as the caller is tied to none")
        return self.shown(requests.ask(self.principal, TenantRequest(cluster=self.cluster, **given)), 201)


class OneRequest(RequestView, generics.RetrieveAPIView[Any]):
    """A request, and what became of it."""


class RequestPreview(RequestView):
    @extend_schema(responses={200: format_schema(Preview)})
    def get(self, request: Request, cluster: str, id: int) -> Response:
        """What the caller's approval would do. 409 once it is answered, or if it cannot be granted."""
        if not (asked := self.get_object()).is_pending:
            raise Conflict(f"This request is {asked.state}.")
        try:
            found = preview_in_turn(cluster=self.cluster, changes=selectors.granting(asked, self.principal))
        except InputError as error:
            raise requests.no_longer(error) from None
        return Response(msgspec.to_builtins(found))


class Approval(RequestView):
    managers_write = True

    @extend_schema(
        request=ApprovalSerializer,
        examples=[OpenApiExample("If it evicts nothing", {"expected_evictions": []}, request_only=True)],
    )
    def post(self, request: Request, cluster: str, id: int) -> Response:
        """Grants it. 409 if it has been answered, or is stale."""
        requests.approve(self.principal, asked := self.get_object(), **self.valid(ApprovalSerializer))
        return self.shown(asked)


class Refusal(RequestView):
    managers_write = True

    @extend_schema(
        request=AnswerSerializer,
        examples=[OpenApiExample("Not yet", {"answer": "Ask again in April"}, request_only=True)],
    )
    def post(self, request: Request, cluster: str, id: int) -> Response:
        """Declines it. 409 if it has been answered."""
        requests.decline(self.principal, asked := self.get_object(), **self.valid(AnswerSerializer))
        return self.shown(asked)


class Withdrawal(RequestView):
    write_role = Role.OPERATOR
    tenants_write = True

    @extend_schema(request=None)
    def post(self, request: Request, cluster: str, id: int) -> Response:
        """For its author, or a member of its tenant. 409 if it has been answered."""
        requests.withdraw(self.principal, asked := self.get_object())
        return self.shown(asked)


urlpatterns = [
    path(C + "requests/", Requests.as_view(), name="requests"),
    path(C + "requests/<int:id>/", OneRequest.as_view(), name="request"),
    path(C + "requests/<int:id>/preview/", RequestPreview.as_view(), name="request-preview"),
    path(C + "requests/<int:id>/approve/", Approval.as_view(), name="approve-request"),
    path(C + "requests/<int:id>/decline/", Refusal.as_view(), name="decline-request"),
    path(C + "requests/<int:id>/withdraw/", Withdrawal.as_view(), name="withdraw-request"),
]
