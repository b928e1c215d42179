from datetime import datetime
from typing import Any

from django import forms
from django.http import QueryDict

from apps.dashboard.forms.base import refusals_shown_on
from apps.dashboard.forms.filters import menu_field, zones
from apps.reports.query import Query
from apps.reports.selectors.reports import Report

INTERVALS = [("total", "Whole range"), ("hour", "Hour"), ("day", "Day"), ("month", "Month")]
GROUPINGS = {
    "tenant": "Tenant",
    "subtree": "Subtree",
    "topology": "Topology",
    "tenant,class": "Tenant and class",
    "subtree,class": "Subtree and class",
    "topology,class": "Topology and class",
    "class": "Class",
    "cluster": "Whole cluster",
}


def date_picker(given: str) -> forms.Widget:
    """A text box if the URL gives a time, which a picker would drop."""
    return forms.DateInput({"type": "date"}) if len(given) in (0, 10) else forms.TextInput()


def _moment(label: str, given: str, hint: str) -> forms.CharField:
    picker = date_picker(given)
    picker.attrs["title"] = hint
    return forms.CharField(label=label, required=False, widget=picker)


class ReportForm(forms.Form):
    query: Query | None = None

    def __init__(
        self, values: QueryDict, report: Report[Any], tenants: list[str], parents: list[str], now: datetime
    ) -> None:
        super().__init__(values)
        self.report, self.now = report, now
        groups = {*report.groups} - (set() if parents else {"subtree"})
        groupings = [(key, label) for key, label in GROUPINGS.items() if {*key.split(",")} <= groups]
        self.fields = {
            "from": _moment("From", values.get("from") or "", "Seven days ago, if empty"),
            "to": _moment("To (not included)", values.get("to") or "", "Now, if empty"),
            "tz": menu_field("Time zone", zones(), values.get("tz")),
            "interval": menu_field("By", INTERVALS, values.get("interval")),
            "group_by": menu_field("Rows for each", groupings, values.get("group_by")),
            "tenant": menu_field(
                "Tenant", [("", "All"), *((name, name) for name in tenants)], values.get("tenant")
            ),
        }
        if parents or values.get("under"):
            choices = [("", "Any"), *((name, name) for name in parents)]
            self.fields["under"] = menu_field("Under", choices, values.get("under"))
        if len(groupings) == 1:
            del self.fields["group_by"]

    def clean(self) -> None:
        values = self.cleaned_data | {"cursor": self.data.get("cursor", "")}
        if self.report.priced:  # a bill's rows add up to its total
            values["guarantee_rows"] = self.data.get("guarantee_rows") or "true"
        with refusals_shown_on(self):
            self.query = self.report.query(values | {"interval": values.get("interval") or "total"}, self.now)
