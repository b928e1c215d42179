"""More guarantee for a time."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import C, ClusterView
from apps.api.fields import AmountField, OptionalText, StrictSerializer, UrlField, format_field
from apps.clusters.errors import Conflict
from apps.clusters.filters import ReservationFilter
from apps.clusters.models import Reservation
from apps.clusters.store.locking import locked
from apps.clusters.times import parse_time, parse_zone
from apps.engine import units
from apps.engine.changes import LONGEST_REASON, AddReservation, CancelReservation
from apps.engine.validation import InputError
from apps.scheduling.analysis.forecast import Preview
from apps.scheduling.services.changes import commit

WEEKEND = {"tenant": "ads", "cpu": "200 cores", "memory": "400 GiB"} | {
    "starts": "2099-03-06 18:00",
    "ends": "2099-03-09",
    "tz": "Europe/Berlin",
}


class TermsSerializer(StrictSerializer):
    """What a reservation and a request for one share."""

    tenant = serializers.CharField(max_length=255)
    cpu = AmountField(
        units.parse_cpu, required=False, help_text='Percent of a core, or text such as "8 cores".'
    )
    memory = AmountField(units.parse_memory, required=False, help_text='MB, or text such as "16 GiB".')
    starts = OptionalText(required=False, max_length=64, help_text="A date or a time. At once, if left out.")
    ends = serializers.CharField(max_length=64, help_text="A date is its first midnight.")
    tz = OptionalText(required=False, max_length=64, help_text="For times with no offset. UTC by default.")

    def validate(self, values: dict[str, Any]) -> dict[str, Any]:
        zone = parse_zone(values.pop("tz", "") or "UTC")
        times: dict[str, datetime | None] = {
            name: parse_time(values[name], zone, name) if values.get(name) else None
            for name in ("starts", "ends")
        }
        return values | times


class NewReservationSerializer(TermsSerializer):
    within_parent = serializers.BooleanField(
        default=False, help_text="Take it out of the parent's guarantee, and not add to that too."
    )
    reason = OptionalText(required=False, max_length=LONGEST_REASON)
    expected_evictions = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="The preview's `evicted`. If the victims now differ: 409.",
    )


class ReservationSerializer(serializers.ModelSerializer[Reservation]):
    url = UrlField("api:reservation", id="pk")
    reason = OptionalText()

    class Meta:
        model = Reservation
        fields: tuple[str, ...] = (
            *("url", "id", "tenant", "cpu", "memory", "starts", "ends", "within_parent", "state"),
            *("started_at", "ended_at", "reason", "author", "created_at"),
        )


class MadeReservationSerializer(ReservationSerializer):
    warnings = serializers.ListField(child=serializers.CharField(), source="preview.warnings")
    preview = format_field(Preview)

    class Meta(ReservationSerializer.Meta):
        fields = (*ReservationSerializer.Meta.fields, "warnings", "preview")


class ReservationView(ClusterView):
    serializer_class = ReservationSerializer
    write_role = Role.ADMIN
    managers_write = True

    def get_queryset(self) -> QuerySet[Reservation]:
        return self.cluster.reservations.order_by("starts", "pk")


class Reservations(ReservationView, generics.ListAPIView[Any]):
    """Those to come, active, ended and cancelled."""

    filterset_class = ReservationFilter
    orderings = {name: name for name in ("starts", "ends", "tenant", "created_at")}

    @extend_schema(
        request=NewReservationSerializer,
        responses={201: MadeReservationSerializer},
        examples=[OpenApiExample("A weekend", WEEKEND, request_only=True)],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """Adds to a tenant's guarantee for a time. To look first, preview the change `add_reservation`."""
        given = self.valid(NewReservationSerializer)
        expected = given.pop("expected_evictions", None)
        try:
            found, [entry] = commit(
                self.principal,
                cluster=self.cluster,
                changes=[AddReservation(**given)],
                expected_evictions=expected,
            )
        except InputError as error:
            raise error.within_change() from None
        made: Any = self.get_queryset().get(pk=entry.after["reservation"])
        made.preview = found
        return Response(
            MadeReservationSerializer(made, context=self.get_serializer_context()).data, status=201
        )


class OneReservation(ReservationView, generics.RetrieveAPIView[Any]):
    lookup_url_kwarg = "id"

    def delete(self, request: Request, cluster: str, id: int) -> Response:
        """Cancels it. It stays in the list as `cancelled`, and the time that it has had stays on the bill."""
        with locked(self.cluster):
            if not (found := self.get_object()).is_open:
                raise Conflict(f"This reservation is already {found.state}.")
            self.change(CancelReservation(found.pk))
        return Response(status=204)


urlpatterns = [
    path(C + "reservations/", Reservations.as_view(), name="reservations"),
    path(C + "reservations/<int:id>/", OneReservation.as_view(), name="reservation"),
]
