from datetime import timedelta
from typing import Any

from django import forms
from django.utils import timezone

from apps.clusters.models import Cluster
from apps.dashboard.forms.stored import StoredValuesForm
from apps.engine.changes import LONGEST_REASON
from apps.paging.addresses import LONGEST_ADDRESS
from apps.paging.messages import kind_label
from apps.paging.models import Route
from apps.reports.models import Alert

KINDS = dict(sorted(((kind, kind_label(kind)) for kind in Alert.Kind.values), key=lambda pair: pair[1]))
HOURS = {1: "1 hour", 2: "2 hours", 4: "4 hours", 8: "8 hours", 24: "1 day", 168: "1 week", 720: "30 days"}


class RouteForm(StoredValuesForm):
    """Each kind of alert is a field of its own, so that two people's edits of different kinds both hold."""

    name = forms.CharField(max_length=100, help_text="Who is listening, such as “On call”.")
    address = forms.CharField(
        max_length=LONGEST_ADDRESS,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="An Apprise URL. It is never shown again.",
    )
    cluster = forms.ChoiceField(required=False)
    sandboxes = forms.BooleanField(label="Also hear of sandboxes", required=False)
    tenant = forms.CharField(
        max_length=255,
        required=False,
        help_text="Optional. The route then hears only of this tenant and those below it.",
    )

    def __init__(self, data: Any, route: Route | None) -> None:
        super().__init__(data)
        names = set(Cluster.objects.values_list("name", flat=True))
        self.fields |= {
            kind: forms.BooleanField(label=label, required=False) for kind, label in KINDS.items()
        }
        if route:
            self.initial = {name: getattr(route, name) for name in ("name", "sandboxes", "tenant")}
            self.initial |= {"cluster": route.cluster_name} | {kind: kind in route.kinds for kind in KINDS}
            self.fields["address"].required = False
            self.fields["address"].help_text = f"Leave it empty to keep the present one, for {route.service}."
            names |= {route.cluster_name} - {""}
        self.fields["cluster"].choices = [("", "Every cluster"), *((name, name) for name in sorted(names))]  # type: ignore[attr-defined]

    def general(self) -> list[forms.BoundField]:
        return [field for field in self if field.name not in KINDS]

    def kinds(self) -> list[forms.BoundField]:
        return [self[kind] for kind in KINDS]

    def values(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        kinds = [kind for kind in KINDS if values.pop(kind)]
        cluster_name = values.pop("cluster")
        return values | {"kinds": kinds, "cluster_name": cluster_name}


class SilenceForm(forms.Form):
    kind = forms.ChoiceField(choices=[("", "Every kind"), *KINDS.items()], required=False)
    tenant = forms.CharField(max_length=255, required=False, help_text="Optional. With those below it.")
    host = forms.CharField(max_length=255, required=False, help_text="Optional.")
    hours = forms.TypedChoiceField(label="For", choices=HOURS.items(), coerce=int, initial=2)
    reason = forms.CharField(max_length=LONGEST_REASON)

    def values(self) -> dict[str, Any]:
        values = dict(self.cleaned_data)
        ends = timezone.now().replace(microsecond=0) + timedelta(hours=values.pop("hours"))
        return values | {"ends": ends}
