"""The filter bar of a list, from the FilterSet that its API route uses."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.http import HttpRequest


def filter_bar(
    filter_set: Any, request: HttpRequest, rows: QuerySet[Any, Any], **fields: Iterable[str] | None
) -> Any:
    """Only the named filters. One that is given values becomes a menu of them."""
    bar = filter_set(request.GET, rows)
    bar.filters = {name: bar.filters[name] for name in fields}
    for name, values in fields.items():
        field = bar.form.fields[name]
        if values is not None:
            # A value from the URL stays on the menu, so that the reader sees why the list is empty.
            offered = sorted({*values, request.GET.get(name, "")} - {""})
            field.widget = forms.Select(choices=[("", "All"), *((value, value) for value in offered)])
            field.strip = False
        elif isinstance(field, forms.ChoiceField):
            field.widget.choices = [("", "All"), *(choice for choice in field.widget.choices if choice[0])]
    return bar
