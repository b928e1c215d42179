"""Previewing changes, and making them."""

from typing import Annotated

import msgspec
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from msgspec import Meta, Struct, structs
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import C, ClusterView
from apps.api.changes import AddReservationInUnits, SetGuaranteeInUnits, SetSettingsInUnits, without_units
from apps.api.schema import format_schema, json_body
from apps.engine import changes as ops
from apps.engine.snapshot import Name
from apps.engine.validation import decode
from apps.scheduling.analysis.forecast import Preview
from apps.scheduling.selectors.previews import preview_in_turn
from apps.scheduling.services.changes import commit
from apps.storm.observe.guidance import steps_in_storm
from apps.storm.observe.selectors import missing_inputs
from apps.storm.observe.steps import Step

RAISE = {"op": "set_guarantee", "tenant": "ads", "cpu": "8 cores", "memory": 16384}
DRAIN = {"op": "close_host", "host": "n1.example", "as": "drain"}


class Proposal(Struct, forbid_unknown_fields=True):
    changes: list[
        SetGuaranteeInUnits
        | ops.RemoveGuarantee
        | AddReservationInUnits
        | ops.CancelReservation
        | ops.Submit
        | ops.EditTopology
        | ops.Kill
        | ops.FreeSlot
        | ops.PutSupervisor
        | ops.RemoveSupervisor
        | ops.CloseHost
        | ops.OpenHost
        | ops.Repack
        | SetSettingsInUnits
    ]

    def parsed(self) -> list[ops.Change]:
        return [without_units(change, f"changes[{index}]") for index, change in enumerate(self.changes)]


class Commitment(Proposal):
    note: ops.Reason = ""
    expected_evictions: Annotated[
        list[str] | None, Meta(description="The preview's `evicted`. If the victims now differ: 409.")
    ] = None
    expected_versions: Annotated[
        dict[Name, int], Meta(description="By tenant: its guarantee's `version`. If one has moved on: 409.")
    ] = {}


class PreviewAnswer(Preview, kw_only=True):
    """What the next round would do with the changes, and would not do without them."""

    missing_inputs: list[str]
    storm_steps: list[Step]


class Committed(Preview, kw_only=True):
    """What the round is expected to do. It has run once `planned_revision` reaches `revision`."""

    changed: bool
    revision: int


class Previews(ClusterView):
    write_role = Role.VIEWER  # it stores nothing

    @extend_schema(
        request=json_body(Proposal),
        responses={200: format_schema(PreviewAnswer)},
        examples=[OpenApiExample("Two changes together", {"changes": [RAISE, DRAIN]}, request_only=True)],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """What these changes would do. Any change can be previewed, whatever the cluster's mode.

        While too many previews wait their turn: 429, with `Retry-After`.
        """
        changes = decode(request.data, Proposal).parsed()
        answer = PreviewAnswer(
            **structs.asdict(preview_in_turn(cluster=self.cluster, changes=changes)),
            missing_inputs=missing_inputs(cluster=self.cluster),
            storm_steps=steps_in_storm(cluster=self.cluster, proposals=[changes])[0],
        )
        return Response(msgspec.to_builtins(answer))


class Changes(ClusterView):
    write_role = Role.OPERATOR
    tenants_write = managers_write = True

    @extend_schema(
        request=json_body(Commitment),
        responses={200: format_schema(Committed)},
        examples=[
            OpenApiExample(
                "Only if it evicts nothing",
                {"changes": [RAISE], "note": "Holiday traffic", "expected_evictions": []},
                request_only=True,
            )
        ],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Makes all of the changes or none. Each needs the role that its own route needs."""
        body = decode(request.data, Commitment)
        found, entries = commit(
            self.principal,
            cluster=self.cluster,
            changes=body.parsed(),
            note=body.note,
            expected_evictions=body.expected_evictions,
            expected_versions=body.expected_versions,
        )
        answer = Committed(**structs.asdict(found), changed=bool(entries), revision=self.cluster.revision)
        return Response(msgspec.to_builtins(answer))


urlpatterns = [
    path(C + "previews/", Previews.as_view(), name="previews"),
    path(C + "changes/", Changes.as_view(), name="changes"),
]
