"""Where alerts are sent. A route's address is a secret: it is written, and never read back."""

from typing import Any

from django.urls import path, reverse
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Role
from apps.api.base import View
from apps.api.fields import OptionalText, StrictSerializer
from apps.paging.addresses import LONGEST_ADDRESS
from apps.paging.models import Route
from apps.paging.services.routes import delete_route, save_route, send_test
from apps.reports.models import Alert


class RouteUrl(serializers.URLField):
    def to_representation(self, value: Any) -> str:
        return str(self.context["request"].build_absolute_uri(reverse("api:alert-route", args=[value])))


class AlertRouteSerializer(serializers.ModelSerializer[Route]):
    url = RouteUrl(source="pk", read_only=True)
    cluster = OptionalText(source="cluster_name")
    kinds = serializers.ListField(child=serializers.CharField())
    tenant = OptionalText()
    failing = serializers.BooleanField(help_text="Whether its last attempt failed.")
    failure = OptionalText(help_text="The cause of its last failure, even if it works again.")

    class Meta:
        model = Route
        fields = (
            *("url", "id", "name", "service", "cluster", "kinds", "tenant", "sandboxes"),
            *("sent_at", "failing", "failed_at", "failure"),
        )


class NewAlertRouteSerializer(StrictSerializer):
    name = serializers.CharField(max_length=100)
    address = serializers.CharField(max_length=LONGEST_ADDRESS, help_text="An Apprise URL.")
    cluster = OptionalText(source="cluster_name", required=False, max_length=64, help_text="Default: all.")
    kinds = serializers.ListField(
        child=serializers.ChoiceField(Alert.Kind.choices),
        required=False,
        max_length=100,
        help_text="Empty: all.",
    )
    tenant = OptionalText(required=False, max_length=255, help_text="Only this one, and those below it.")
    sandboxes = serializers.BooleanField(required=False, help_text="Whether it hears of sandboxes too.")


class AlertRouteEditSerializer(NewAlertRouteSerializer):
    name = serializers.CharField(max_length=100, required=False)
    address = serializers.CharField(max_length=LONGEST_ADDRESS, required=False, help_text="An Apprise URL.")


class AlertRouteTestSerializer(serializers.Serializer[Any]):
    ok = serializers.BooleanField()
    failure = OptionalText()


class RouteView(View):
    read_role = Role.ADMIN
    serializer_class = AlertRouteSerializer
    queryset = Route.objects.all()


class Routes(RouteView, generics.ListAPIView[Any]):
    """By name."""

    orderings = {"name": "name", "service": "service"}

    @extend_schema(
        request=NewAlertRouteSerializer,
        responses={201: AlertRouteSerializer},
        examples=[
            OpenApiExample(
                "A tenant's mail",
                {
                    "name": "ads",
                    "address": "mailto://mail.example?from=storm@example.com&to=ads@example.com",
                    "tenant": "ads",
                },
                request_only=True,
            )
        ],
    )
    def post(self, request: Request) -> Response:
        """It is told at once of the alerts that are active."""
        route = save_route(route=None, actor=self.principal.actor, **self.valid(NewAlertRouteSerializer))
        return Response(self.get_serializer(route).data, status=201)


class OneRoute(RouteView, generics.RetrieveAPIView[Any]):
    @extend_schema(
        request=AlertRouteEditSerializer,
        examples=[OpenApiExample("Only the brake", {"kinds": ["brake_tripped"]}, request_only=True)],
    )
    def patch(self, request: Request, pk: int) -> Response:
        stored = self.get_object()
        route = save_route(route=stored, actor=self.principal.actor, **self.valid(AlertRouteEditSerializer))
        return Response(self.get_serializer(route).data)

    def delete(self, request: Request, pk: int) -> Response:
        """Incidents that it has opened in PagerDuty stay open."""
        delete_route(route=self.get_object(), actor=self.principal.actor)
        return Response(status=204)


class RouteTest(RouteView):
    @extend_schema(request=None, responses=AlertRouteTestSerializer)
    def post(self, request: Request, pk: int) -> Response:
        """Sends a test message, and waits for the service's answer."""
        failure = send_test(route=self.get_object(), actor=self.principal.actor)
        return Response({"ok": not failure, "failure": failure or None})


urlpatterns = [
    path("alert-routes/", Routes.as_view(), name="alert-routes"),
    path("alert-routes/<int:pk>/", OneRoute.as_view(), name="alert-route"),
    path("alert-routes/<int:pk>/test/", RouteTest.as_view(), name="test-alert-route"),
]
