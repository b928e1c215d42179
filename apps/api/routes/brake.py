from datetime import datetime
from typing import Annotated

import msgspec
from django.urls import path, reverse
from drf_spectacular.utils import OpenApiExample, extend_schema
from msgspec import Meta, Struct
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import C, ClusterView
from apps.api.schema import format_schema, json_body
from apps.engine.validation import decode
from apps.scheduling.analysis.effects import Effects
from apps.scheduling.selectors.brake import brake_of
from apps.scheduling.selectors.previews import held_back
from apps.scheduling.services.brake import set_share
from apps.scheduling.services.changes import approve


class BrakeStatus(Struct):
    """A `share` of 1 is off. `held_back` is what the first round after the hold would do."""

    url: str
    share: float
    hold: bool
    tripped_at: Annotated[datetime, Meta(tz=True)] | None
    cause: str | None
    held_back: Effects | None


class BrakeSetting(Struct, forbid_unknown_fields=True):
    """The share of the workers that one plan may restart. 1 is off, and null is the mode's default."""

    share: Annotated[float, Meta(ge=0, le=1)] | None


class Approval(Struct, forbid_unknown_fields=True):
    """If `expected_evictions` is given and the victims now differ: 409."""

    expected_evictions: list[str] | None = None


class BrakeView(ClusterView):
    def status(self) -> Response:
        waiting, brake = held_back(cluster=self.cluster), brake_of(cluster=self.cluster)
        status = BrakeStatus(
            url=self.request.build_absolute_uri(reverse("api:brake", args=[self.cluster.name])),
            share=1 if brake.share is None else brake.share,
            hold=self.cluster.hold,
            tripped_at=brake.tripped_at if brake.tripped else None,
            cause=brake.cause if brake.tripped else None,
            held_back=waiting,
        )
        return Response(msgspec.to_builtins(status))


class OneBrake(BrakeView):
    @extend_schema(responses={200: format_schema(BrakeStatus)})
    def get(self, request: Request, cluster: str) -> Response:
        """To put the cluster on hold, PATCH `settings/` with `hold`."""
        return self.status()

    @extend_schema(
        request=json_body(BrakeSetting),
        responses={200: format_schema(BrakeStatus)},
        examples=[OpenApiExample("A tenth", {"share": 0.1}, request_only=True)],
    )
    def put(self, request: Request, cluster: str) -> Response:
        set_share(
            cluster=self.cluster, share=decode(request.data, BrakeSetting).share, actor=self.principal.actor
        )
        return self.status()


class BrakeApproval(BrakeView):
    write_role = Role.OPERATOR

    @extend_schema(
        request=json_body(Approval),
        responses={200: format_schema(BrakeStatus)},
        examples=[OpenApiExample("As shown", {"expected_evictions": ["clicks"]}, request_only=True)],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Lifts the hold, and lets the plan that it held back past the brake."""
        expected = decode(dict(request.data), Approval).expected_evictions
        approve(self.principal, cluster=self.cluster, expected_evictions=expected)
        return self.status()


urlpatterns = [
    path(C + "brake/", OneBrake.as_view(), name="brake"),
    path(C + "brake/approval/", BrakeApproval.as_view(), name="brake-approval"),
]
