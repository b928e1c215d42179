"""Pages by number, and by cursor for logs."""

import re
from typing import TYPE_CHECKING, Any

from rest_framework.exceptions import NotFound
from rest_framework.pagination import Cursor, CursorPagination, PageNumberPagination
from rest_framework.request import Request

from apps.engine.validation import InputError

if TYPE_CHECKING:
    from rest_framework.views import APIView

PAGE_SIZE, MAX_PAGE_SIZE = 100, 1000
_COUNT = re.compile(r"[1-9][0-9]{0,17}")
_LINK = {"type": ["string", "null"], "format": "uri"}


def page_size(request: Request) -> int:
    return min(_count(request, "page_size", PAGE_SIZE), MAX_PAGE_SIZE)


def _count(request: Request, name: str, default: int) -> int:
    text = request.query_params.get(name) or str(default)
    if not _COUNT.fullmatch(text):
        raise InputError(name, "expected a whole number >= 1")
    return int(text)


def _page_schema(results: Any, **more: Any) -> dict[str, Any]:
    """DRF's own says `nullable`, which means nothing in OpenAPI 3.1."""
    properties = more | {"next": _LINK, "previous": _LINK, "results": results}
    return {"type": "object", "required": list(properties), "properties": properties}


class Pages(PageNumberPagination):
    page_size_query_param = "page_size"
    page_size_query_description = f"{PAGE_SIZE} by default, and at most {MAX_PAGE_SIZE}."

    def get_page_size(self, request: Request) -> int:
        return page_size(request)

    def get_page_number(self, request: Request, paginator: Any) -> int:
        return _count(request, "page", 1)

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        return _page_schema(schema, count={"type": "integer"})


class NewestFirst(CursorPagination):
    """For logs, which grow at the front: new rows never shift a later page."""

    page_size_query_param = Pages.page_size_query_param
    page_size_query_description = Pages.page_size_query_description
    cursor_query_description = "From `next`."
    orderings = ("id", "-id")

    def get_page_size(self, request: Request) -> int:
        return page_size(request)

    def get_ordering(self, request: Request, queryset: Any, view: "APIView | None") -> tuple[str, ...]:
        asked = request.query_params.get("ordering") or "-id"
        if asked not in self.orderings:
            raise InputError("ordering", "choose from: id (oldest first), -id (newest first)")
        return (asked,)

    def decode_cursor(self, request: Request) -> Cursor | None:
        refusal = InputError("cursor", "is not one that `next` gave")
        try:
            cursor = super().decode_cursor(request)
        except NotFound:
            raise refusal from None
        if cursor and cursor.position is not None and not _COUNT.fullmatch(str(cursor.position)):
            raise refusal
        return cursor

    def get_paginated_response_schema(self, schema: Any) -> dict[str, Any]:
        return _page_schema(schema)

    def get_schema_operation_parameters(self, view: "APIView") -> list[dict[str, Any]]:
        schema = {"type": "string", "enum": list(self.orderings), "default": "-id"}
        ordering = {"name": "ordering", "in": "query", "description": "id is oldest first.", "schema": schema}
        return [*super().get_schema_operation_parameters(view), ordering]
