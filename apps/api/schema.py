"""OpenAPI: the shared error shape, and the engine's formats, generated from the types that read them."""

from collections.abc import Iterator
from typing import Any

import msgspec
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiExample, OpenApiParameter

REFERENCE = "#/components/schemas/{name}"
ERROR = {
    "type": "object",
    "required": ["code", "detail", "field"],
    "properties": {
        "code": {"type": "string"},
        "detail": {"type": "string"},
        "field": {"type": ["string", "null"]},
    },
    "examples": [{"code": "invalid", "detail": "cpu: expected a number >= 0.0", "field": "cpu"}],
}
_components: dict[str, Any] = {"Error": ERROR}


def text_parameter(name: str, description: str, example: str) -> OpenApiParameter:
    return OpenApiParameter(name, description=description, examples=[OpenApiExample(example, example)])


def range_parameters(start: str = "the oldest kept") -> list[OpenApiParameter]:
    """What `parse_range` reads. `start` is the default of `from`."""
    moment = "A date or a time, in `tz` unless it has an offset."
    return [
        text_parameter("from", f"{moment} Default: {start}.", "2026-03-01"),
        text_parameter("to", "Exclusive. Default: now.", "2026-04-01"),
        text_parameter("tz", "An IANA time zone. Default: UTC.", "Europe/Berlin"),
    ]


def format_schema(shape: Any) -> dict[str, Any]:
    """The schema of a msgspec type. No serializer may share a name with one of its structs."""
    (schema,), components = msgspec.json.schema_components([shape], ref_template=REFERENCE)
    _components.update(components)
    for name in components.keys() & _written_whole(msgspec.inspect.type_info(shape)):
        components[name]["required"] = list(components[name]["properties"])
    return schema


def _written_whole(node: object) -> Iterator[str]:
    """The types, within msgspec's description of one, that only replies hold and that leave no field out."""
    match node:
        case msgspec.inspect.DataclassType(cls=cls):
            yield cls.__name__
        case msgspec.inspect.StructType(cls=struct, forbid_unknown_fields=False):
            if not struct.__struct_config__.omit_defaults:
                yield struct.__name__
    parts = msgspec.structs.astuple(node) if isinstance(node, msgspec.Struct) else node
    for part in parts if isinstance(parts, tuple) else ():
        yield from _written_whole(part)


def json_body(shape: Any) -> dict[str, Any]:
    return {"application/json": format_schema(shape)}


def body_without(shape: type[msgspec.Struct], *names: str) -> dict[str, Any]:
    """For a route whose URL gives some of a struct's fields."""
    format_schema(shape)
    whole = _components[shape.__name__]
    properties = {name: schema for name, schema in whole["properties"].items() if name not in names}
    required = [name for name in whole["required"] if name not in names]
    return {"application/json": whole | {"properties": properties, "required": required}}


def add_format_schemas(result: dict[str, Any], **kwargs: Any) -> dict[str, Any]:
    schemas = result["components"].setdefault("schemas", {})
    if clashes := schemas.keys() & _components.keys():
        raise ValueError(f"Serializers and formats share these names: {sorted(clashes)}")
    schemas.update(_components)
    return result


class Schema(AutoSchema):
    def get_operation(self, *args: Any, **kwargs: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*args, **kwargs)
        if operation:
            content = {"application/json": {"schema": {"$ref": REFERENCE.format(name="Error")}}}
            operation["responses"]["4XX"] = {"description": "Refused; nothing changed.", "content": content}
        return operation

    def _map_basic_serializer(self, serializer: Any, direction: Any) -> dict[str, Any]:
        schema: dict[str, Any] = super()._map_basic_serializer(serializer, direction)  # type: ignore[no-untyped-call]
        if not serializer.__doc__:  # a base class's is not for callers
            schema.pop("description", None)
        if direction == "response":  # a model's default does not make a field optional in a reply
            schema["required"] = sorted(
                schema["properties"].keys() - getattr(serializer, "left_out_if_empty", ())
            )
        return schema
