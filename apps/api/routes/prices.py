from typing import Any

from django.db.models import QuerySet
from django.urls import path
from drf_spectacular.utils import OpenApiExample, extend_schema
from rest_framework import generics, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.api.base import C, ClusterView
from apps.api.fields import StrictSerializer, UrlField
from apps.reports.models import RATES, Price
from apps.reports.services.prices import set_price, withdraw_price


class PriceSerializer(serializers.ModelSerializer[Price]):
    url = UrlField("api:price", pk="pk")

    class Meta:
        model = Price
        fields = ("url", "id", "effective_from", "currency", *RATES, "author")


class NewPriceSerializer(StrictSerializer, serializers.ModelSerializer[Price]):
    effective_from = serializers.CharField(
        required=False,
        help_text="A date or a time, UTC unless it has an offset. It may be past only if it is before the "
        "first price. Default, and today's date: now.",
    )

    class Meta:
        model = Price
        fields = ("effective_from", "currency", *RATES)


class PriceView(ClusterView):
    serializer_class = PriceSerializer

    def get_queryset(self) -> QuerySet[Price]:
        return self.cluster.prices.order_by("effective_from")


class Prices(PriceView, generics.ListAPIView[Any]):
    """Past, present and coming, oldest first."""

    orderings = {"effective_from": "effective_from"}

    @extend_schema(
        request=NewPriceSerializer,
        responses={201: PriceSerializer},
        examples=[
            OpenApiExample(
                "From now on",
                {"currency": "EUR", "core_hour": "0.03", "gib_hour": "0.004", "revocable_core_hour": "0.01"},
                request_only=True,
            )
        ],
    )
    def post(self, request: Request, cluster: str) -> Response:
        """A price holds until the next. It replaces one with the same `effective_from`."""
        values = self.valid(NewPriceSerializer)
        rates = {name: values.pop(name) for name in RATES if name in values}
        price = set_price(cluster=self.cluster, rates=rates, actor=self.principal.actor, **values)
        return Response(self.get_serializer(price).data, status=201)


class OnePrice(PriceView, generics.RetrieveAPIView[Any]):
    def delete(self, request: Request, cluster: str, pk: int) -> Response:
        """409 once it has taken effect."""
        withdraw_price(cluster=self.cluster, price=self.get_object(), actor=self.principal.actor)
        return Response(status=204)


urlpatterns = [
    path(C + "prices/", Prices.as_view(), name="prices"),
    path(C + "prices/<int:pk>/", OnePrice.as_view(), name="price"),
]
