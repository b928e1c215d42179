import json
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


def _as_typed(value: str | Decimal | int | None) -> str:
    return f"{Decimal(value).normalize():f}" if isinstance(value, Decimal | int) else value or ""


def _texts(price: Price) -> dict[str, str]:
    return {name: _as_typed(getattr(price, name)) for name in COPIED}


class PriceForm(forms.ModelForm[Price]):
    """It opens with the rates of an existing price, so that only what changes is typed."""

    starts = forms.CharField(
        label="Effective from",
        required=False,
        help_text="A date alone means its midnight, or now if it is today. Empty means now.",
    )
    tz = forms.ChoiceField(label="Time zone", choices=zones, initial="UTC", required=False, widget=Menu)
    # The values, and not the price's id, since a price that is still to come may be replaced meanwhile.
    copied = forms.JSONField(required=False, widget=forms.HiddenInput)
    field_order = ["starts", "tz", "currency", "isolated_node_hour"]  # the other rates come in pairs

    class Meta:
        model = Price
        fields = COPIED
        labels = {name: capfirst(text.rate_label(name)) for name in RATES}
        help_texts = {"currency": "Three letters, such as EUR."}

    def __init__(self, data: Any, cluster: Cluster, copied: Price | None, *, starts: str, tz: str) -> None:
        initial: dict[str, Any] = {"starts": starts, "tz": tz or "UTC"}
        shown = _texts(copied or Price())
        initial |= shown | {"copied": shown}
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
        if isinstance(values["copied"], dict) and (present := price_at(self.cluster, start)):
            self._point_out_unseen_changes(present, is_replaced=present.effective_from == start)

    def refuse_start(self, error: InputError) -> None:
        self.add_error("starts", f"This {error.cause}.")

    def _point_out_unseen_changes(self, present: Price, *, is_replaced: bool) -> None:
        """Asks once, if the price that would hold then has other rates than the form was filled in with."""
        copied, theirs = self.cleaned_data["copied"], _texts(present)
        typed = {name: _as_typed(self.cleaned_data[name]) for name in COPIED}
        unseen = [name for name in COPIED if theirs[name] not in (copied.get(name), typed[name])]
        moment = f"{present.effective_from:%Y-%m-%d %H:%M} UTC"
        if is_replaced:
            lead, effect = (
                "That price has",
                f"replace the price of {moment}, whose rates this form did not show",
            )
        else:
            unseen = [name for name in unseen if typed[name] == copied.get(name)]
            lead, effect = (
                "Until then it is",
                f"follow the price of {moment}, and change rates that you left alone",
            )
        for name in unseen:
            self.add_error(name, f"{lead} {theirs[name] or 'empty'}.")
        if unseen:
            self.add_error(None, f"This would {effect}. Check them, then set the price again.")
            self.data["copied"] = json.dumps(theirs)  # type: ignore[index]


def backdating_address(timeline: Timeline, query: Query) -> str:
    """The form, set to cover the unpriced time in this range."""
    start = local(max(query.start, timeline.history.since), query.zone)
    # With a time, since today's date alone would mean now.
    asked = urlencode({"starts": f"{start:%Y-%m-%d %H:%M}", "tz": query.zone.key})
    return f"{reverse('dashboard:prices', args=[timeline.cluster.name])}?{asked}#new-price"
