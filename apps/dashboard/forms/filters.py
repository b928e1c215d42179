"""The filter bar of a list, from the FilterSet that its API route uses."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.db.models import QuerySet
from django.forms.utils import flatatt
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from apps.clusters.filters import TimeRangeForm
from apps.clusters.times import zone_names


class Menu(forms.Select):
    """Django's own renders two templates for each option, and a menu may have hundreds of racks or zones."""

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        options = format_html_join(
            "",
            '<option value="{}"{}>{}</option>',
            ((key, " selected" * (key == (value or "")), label) for key, label in self.choices),
        )
        return format_html('<select name="{}"{}>{}</select>', name, flatatt(attrs or {}), options)


def menu_field(label: str, choices: list[tuple[str, str]], given: str | None) -> forms.CharField:
    """It leaves the value unchecked and on the menu, so whatever the API takes works in a page's URL too."""
    if given and given not in dict(choices):
        choices = [*choices, (given, given)]
    return forms.CharField(label=label, required=False, strip=False, widget=Menu(choices=choices))


def zones() -> list[tuple[str, str]]:
    return [(name, name) for name in ("UTC", *(name for name in zone_names().values() if name != "UTC"))]


def range_bar(form: TimeRangeForm) -> TimeRangeForm:
    """The form as a page shows it, cleaned."""
    for name in ("from", "to"):
        form.fields[name].widget.attrs |= {"placeholder": "YYYY-MM-DD hh:mm", "size": 17}
    form.fields["tz"] = menu_field("Time zone", zones(), form.data.get("tz"))
    form.full_clean()
    return form


def filter_bar(
    filter_set: Any, request: HttpRequest, rows: QuerySet[Any, Any], **fields: Iterable[str] | None
) -> Any:
    """Only the named filters. One that is given values becomes a menu of them."""
    bar = filter_set(request.GET, rows)
    bar.filters = {name: bar.filters[name] for name in fields}
    for name, values in fields.items():
        field = bar.form.fields[name]
        if values is not None:
            choices = [("", "All"), *((value, value) for value in sorted(set(values) - {""}))]
            bar.form.fields[name] = menu_field(field.label, choices, request.GET.get(name))
        elif isinstance(field, forms.ChoiceField):
            field.widget.choices = [("", "All"), *(choice for choice in field.widget.choices if choice[0])]
    if isinstance(bar.form, TimeRangeForm):
        range_bar(bar.form)
    return bar
