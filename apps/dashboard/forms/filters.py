"""The filter bar of a list, from the FilterSet that its API route uses."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.forms.utils import flatatt
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString


class Menu(forms.Select):
    """Django's own renders two templates for each option, and a cluster has hundreds of racks or tenants."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        options = format_html_join(
            "",
            '<option value="{}"{}>{}</option>',
            ((key, " selected" * (key == (value or "")), label) for key, label in self.choices),
        )
        return format_html('<select name="{}"{}>{}</select>', name, flatatt(attrs or {}), options)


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
            field.widget = Menu(choices=[("", "All"), *((value, value) for value in offered)])
            field.strip = False
        elif isinstance(field, forms.ChoiceField):
            field.widget.choices = [("", "All"), *(choice for choice in field.widget.choices if choice[0])]
    return bar
