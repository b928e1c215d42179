"""Which rows a list has, and in what order. A value that makes no sense is refused, never ignored."""

from collections.abc import Mapping
from typing import Any

from django.db.models import F, QuerySet
from django_filters import BooleanFilter
from django_filters.rest_framework import DjangoFilterBackend
from rest_framework.fields import BooleanField
from rest_framework.filters import BaseFilterBackend
from rest_framework.request import Request

from apps.api.paging import NewestFirst
from apps.engine.validation import InputError


class Filters(DjangoFilterBackend):  # type: ignore[misc]
    def get_filterset(self, request: Request, queryset: Any, view: Any) -> Any:
        """A form reads any word but its own two as no filter at all."""
        if filterset := super().get_filterset(request, queryset, view):
            filterset.data = filterset.data.copy()
            for name, filter_ in filterset.filters.items():
                if isinstance(filter_, BooleanFilter) and (word := filterset.data.get(name, "").lower()):
                    if word not in BooleanField.TRUE_VALUES | BooleanField.FALSE_VALUES:
                        raise InputError(name, "expected true or false")
                    filterset.data[name] = str(word in BooleanField.TRUE_VALUES)
        return filterset


class StableOrdering(BaseFilterBackend):
    """`?ordering=-cpu,id`, by a view's `orderings`: public name to column. Ties keep one order."""

    def filter_queryset(self, request: Request, queryset: Any, view: Any) -> Any:
        if isinstance(view.paginator, NewestFirst):  # its cursor orders it
            return queryset
        if not (terms := asked_order(request, getattr(view, "orderings", {}))):
            return queryset
        if isinstance(queryset, QuerySet):
            columns = ((F(name).desc if down else F(name).asc)(nulls_last=True) for name, down in terms)
            return queryset.order_by(*columns, "pk")
        for name, down in reversed(terms):
            queryset = _sorted(queryset, name, down)
        return queryset

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        if not (columns := getattr(view, "orderings", {})):
            return []
        description = f"By {', '.join(columns)}. Separate several with commas; a leading - reverses one."
        return [{"name": "ordering", "in": "query", "description": description, "schema": {"type": "string"}}]


def asked_order(request: Request, columns: Mapping[str, str]) -> list[tuple[str, bool]]:
    """Each column, and whether it descends. A list with no `columns` has one order, and refuses any."""
    asked = dict.fromkeys(filter(None, map(str.strip, request.query_params.get("ordering", "").split(","))))
    if any(term.removeprefix("-") not in columns for term in asked):
        raise InputError(
            "ordering", f"choose from: {', '.join(columns)}" if columns else "the order is fixed"
        )
    return [(columns[term.removeprefix("-")], term[0] == "-") for term in asked]


def _sorted(rows: list[Any], name: str, down: bool) -> list[Any]:
    known = [row for row in rows if getattr(row, name) is not None]
    known.sort(key=lambda row: getattr(row, name), reverse=down)
    return known + [row for row in rows if getattr(row, name) is None]
