"""What the routes share."""

from collections.abc import Callable, Mapping
from functools import cached_property
from operator import attrgetter
from typing import Any, cast

import msgspec
from django.shortcuts import get_object_or_404
from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.generics import GenericAPIView
from rest_framework.request import Request

from apps.accounts.models import Principal, Role
from apps.accounts.permissions import edit_as
from apps.api.schema import format_schema
from apps.clusters.models import Cluster
from apps.engine.changes import Change
from apps.engine.validation import InputError, decode

C = "clusters/<slug:cluster>/"


class View(GenericAPIView[Any]):
    read_role: str = Role.VIEWER
    write_role: str = Role.ADMIN

    @property
    def principal(self) -> Principal:
        return cast(Principal, self.request.user)

    def valid(self, serializer: type[serializers.Serializer[Any]]) -> dict[str, Any]:
        """The request's body, checked."""
        checked = serializer(data=self.request.data, context=self.get_serializer_context())
        checked.is_valid(raise_exception=True)
        return dict(checked.validated_data)


class ClusterView(View):
    @cached_property
    def cluster(self) -> Cluster:
        if getattr(self, "swagger_fake_view", False):
            return Cluster(pk=0)
        return get_object_or_404(Cluster, name=self.kwargs["cluster"])

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        _ = self.cluster  # a missing cluster is a 404, whatever the body

    def change(self, change: Change, *, note: str = "") -> None:
        """Makes one change as the caller. An error names the field as this route's body has it."""
        try:
            edit_as(self.principal, cluster=self.cluster, changes=[change], note=note)
        except InputError as error:
            path = (
                error.path.removeprefix("changes[0].").removeprefix("topology.").removeprefix("supervisor.")
            )
            raise InputError(path, error.cause) from None


class StrictSerializer(serializers.Serializer[Any]):
    """For request bodies: a misspelt field is an error, not a silent no-op."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := sorted(data.keys() - self.fields.keys())):
            raise serializers.ValidationError({unknown[0][:80]: "Unknown field."})
        return super().to_internal_value(data)


class UrlField(serializers.URLField):
    """An object's URL in the request's cluster: `UrlField("api:tenant", tenant="name")`."""

    def __init__(self, route: str | Callable[[Any], str], **attributes: str) -> None:
        super().__init__(source="*", read_only=True)
        self.route, self.attributes = route, attributes

    def to_representation(self, value: Any) -> str:
        arguments = {name: attrgetter(path)(value) for name, path in self.attributes.items()}
        arguments.setdefault("cluster", self.context["view"].kwargs.get("cluster"))
        route = self.route if isinstance(self.route, str) else self.route(value)
        return str(self.context["request"].build_absolute_uri(reverse(route, kwargs=arguments)))


def format_field(shape: Any, **options: Any) -> serializers.JSONField:
    """A field that holds a msgspec type, such as `Amounts` or `Changes`."""

    @extend_schema_field(format_schema(shape))
    class FormatField(serializers.JSONField):
        def to_internal_value(self, data: Any) -> Any:
            return decode(data, shape, str(self.field_name))

        def to_representation(self, value: Any) -> Any:
            return msgspec.to_builtins(value)

    return FormatField(**options)
