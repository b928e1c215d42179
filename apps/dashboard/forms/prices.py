from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

from django import forms
from django.urls import reverse
from django.utils import timezone
from django.utils.text import capfirst

from apps.clusters.models import Cluster
from apps.clusters.times import parse_zone
from apps.dashboard import text
from apps.dashboard.forms.filters import Menu, zones
from apps.dashboard.forms.reports import date_picker
from apps.engine.validation import InputError
from apps.reports.models import RATES, Price
from apps.reports.periods import local
from apps.reports.query import Query
from apps.reports.selectors.prices import price_at
from apps.reports.selectors.timeline import Timeline
from apps.reports.services.prices import start_of_price

COPIED = ("currency", *RATES)


def _as_typed(value: str | Decimal | None) -> str:
    return f"{value.normalize():f}" if isinstance(value, Decimal) else value or ""


class PriceForm(forms.ModelForm[Price]):
    """It opens with the rates of an existing price, so that only what changes is typed."""

    starts = forms.CharField(
        label="Effective from",
        required=False,
        help_text="From that day’s midnight. Empty or today means now.",
    )
    tz = forms.ChoiceField(label="Time zone", choices=zones, initial="UTC", required=False, widget=Menu)
    copied_from = forms.IntegerField(required=False, widget=forms.HiddenInput)
    field_order = ["starts", "tz", "currency", "isolated_node_hour"]  # the other rates come in pairs

    class Meta:
        model = Price
        fields = COPIED
        labels = {name: capfirst(text.rate_label(name)) for name in RATES}
        help_texts = {"currency": "Three letters, such as EUR."}

    def __init__(self, data: Any, cluster: Cluster, copied: Price | None, *, starts: str, tz: str) -> None:
        initial: dict[str, Any] = {"starts": starts, "tz": tz or "UTC"}
        if copied:
            initial |= {name: _as_typed(getattr(copied, name)) for name in COPIED} | {
                "copied_from": copied.pk
            }
        super().__init__(data and data.copy(), initial=initial)
        self.cluster = cluster
        self.fields["starts"].widget = date_picker(data.get("starts", "") if data else starts)

    def clean(self) -> None:
        if self.errors:
            return
        values = self.cleaned_data
        values["zone"] = parse_zone(values["tz"] or "UTC")
        try:
            start = start_of_price(self.cluster, values["starts"], values["zone"], timezone.now())
        except InputError as error:
            self.refuse_start(error)
            return
        copied = self.cluster.prices.filter(pk=values["copied_from"]).first()
        if copied and (followed := price_at(self.cluster, start)):
            self._point_out_untyped_changes(copied, followed)

    def refuse_start(self, error: InputError) -> None:
        self.add_error("starts", f"This {error.cause}.")

    def _point_out_untyped_changes(self, copied: Price, followed: Price) -> None:
        """A rate that was left alone still changes, if the new price follows another than the one copied."""
        untyped = [
            name
            for name in COPIED
            if self.cleaned_data[name] == getattr(copied, name) != getattr(followed, name)
        ]
        for name in untyped:
            self.add_error(name, f"Until then it is {_as_typed(getattr(followed, name)) or 'empty'}.")
        if untyped:
            self.add_error(
                None,
                f"This would follow the price of {followed.effective_from:%Y-%m-%d %H:%M} UTC, and change "
                "rates that you left alone. Check them, then set the price again.",
            )
            self.data["copied_from"] = str(followed.pk)  # type: ignore[index]


def backdating_address(timeline: Timeline, query: Query) -> str:
    """The form, set to cover the unpriced time in this range."""
    start = local(max(query.start, timeline.history.since), query.zone)
    # With a time, since today's date alone would mean now.
    asked = urlencode({"starts": f"{start:%Y-%m-%d %H:%M}", "tz": query.zone.key})
    return f"{reverse('dashboard:prices', args=[timeline.cluster.name])}?{asked}#new-price"
