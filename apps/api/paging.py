import re
from typing import TYPE_CHECKING, Any

from django.db.models import F, QuerySet
from rest_framework.exceptions import NotFound, ValidationError
from rest_framework.filters import OrderingFilter
from rest_framework.pagination import Cursor, CursorPagination, PageNumberPagination
from rest_framework.request import Request

if TYPE_CHECKING:
    from rest_framework.views import APIView


class Pages(PageNumberPagination):
    page_size = 100
    page_size_query_param = "page_size"
    max_page_size = 1000


class NewestFirst(CursorPagination):
    """For logs, which grow at the front: new rows never shift a later page."""

    page_size = Pages.page_size
    page_size_query_param = Pages.page_size_query_param
    max_page_size = Pages.max_page_size
    orderings = ("id", "-id")

    def get_ordering(self, request: Request, queryset: Any, view: "APIView | None") -> tuple[str, ...]:
        asked = request.query_params.get("ordering") or "-id"
        if asked not in self.orderings:
            raise ValidationError({"ordering": "Choose from: id (oldest first), -id (newest first)."})
        return (asked,)

    def decode_cursor(self, request: Request) -> Cursor | None:
        cursor = super().decode_cursor(request)
        if cursor and cursor.position is not None and not re.fullmatch(r"[0-9]{1,18}", str(cursor.position)):
            raise NotFound(self.invalid_cursor_message)
        return cursor

    def get_schema_operation_parameters(self, view: "APIView") -> list[dict[str, Any]]:
        schema = {"type": "string", "enum": list(self.orderings), "default": "-id"}
        ordering = {"name": "ordering", "in": "query", "description": "id is oldest first.", "schema": schema}
        return [*super().get_schema_operation_parameters(view), ordering]


class StableOrdering(OrderingFilter):
    """`?ordering=-cpu,id`, by a view's `orderings`: public name to column. Ties keep one order."""

    def filter_queryset(self, request: Request, queryset: QuerySet[Any], view: "APIView") -> QuerySet[Any]:
        asked = [term.strip() for term in request.query_params.get("ordering", "").split(",") if term.strip()]
        if not asked:
            return queryset
        columns = getattr(view, "orderings", {})
        terms = []
        for term in dict.fromkeys(asked):
            if not (column := columns.get(term.removeprefix("-"))):
                raise ValidationError({"ordering": f"Choose from: {', '.join(columns)}."})
            terms.append(
                F(column).desc(nulls_last=True) if term[0] == "-" else F(column).asc(nulls_last=True)
            )
        return queryset.order_by(*terms, "pk")

    def get_schema_operation_parameters(self, view: "APIView") -> list[dict[str, Any]]:
        if not (columns := getattr(view, "orderings", {})):
            return []
        description = f"Any of {', '.join(columns)}, separated by commas. A leading - reverses one."
        return [{"name": "ordering", "in": "query", "description": description, "schema": {"type": "string"}}]
