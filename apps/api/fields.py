"""Serializers and fields that the routes share."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

import msgspec
from django.urls import reverse
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.api.schema import format_schema
from apps.engine.snapshot import Amount, rounded
from apps.engine.validation import decode


class StrictSerializer(serializers.Serializer[Any]):
    """For request bodies: a misspelt field is an error, not a silent no-op."""

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := sorted(data.keys() - self.fields.keys())):
            raise serializers.ValidationError({unknown[0][:80]: "Unknown field."})
        return super().to_internal_value(data)


class OptionalText(serializers.CharField):
    """Text that may be absent. We store that as empty, and the API says null."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_null=True, allow_blank=True, **options)

    def to_representation(self, value: Any) -> Any:
        return value or None

    def run_validation(self, *data: Any) -> Any:
        return super().run_validation(*data) or ""


@extend_schema_field({"anyOf": [{"type": "number", "minimum": 0}, {"type": "string"}]})
class AmountField(serializers.JSONField):
    """A number, or text with a unit."""

    def __init__(self, parse: Callable[[str], float], **options: Any) -> None:
        super().__init__(**options)
        self.parse = parse

    def to_internal_value(self, data: Any) -> Any:
        shape: Any = Amount
        if not isinstance(data, str):
            return rounded(decode(data, shape, str(self.field_name)))
        try:
            return self.parse(data)
        except ValueError as error:
            raise serializers.ValidationError(str(error)) from None


class UrlField(serializers.URLField):
    """An object's URL in the request's cluster: `UrlField("api:tenant", tenant="name")`."""

    def __init__(self, route: str | Callable[[Any], str], **attributes: str) -> None:
        super().__init__(source="*", read_only=True)
        self.route, self.attributes = route, attributes

    def to_representation(self, value: Any) -> str:
        route = self.route if isinstance(self.route, str) else self.route(value)
        arguments = {"cluster": self.context["view"].kwargs.get("cluster")}
        arguments |= {name: attrgetter(path)(value) for name, path in self.attributes.items()}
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
