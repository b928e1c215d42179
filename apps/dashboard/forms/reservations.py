"""Making a reservation, and asking for one, or for a guarantee or a limit."""

from typing import Any

from django import forms

from apps.clusters.models import Cluster
from apps.clusters.times import parse_time, parse_zone
from apps.dashboard.access import PageRequest
from apps.dashboard.forms.amounts import CpuField, MemoryField
from apps.dashboard.forms.base import posted, refusals_shown_on
from apps.dashboard.forms.filters import menu_field, zones
from apps.engine.changes import LONGEST_REASON, AddReservation
from apps.scheduling.models import TenantRequest

TIME = {"placeholder": "YYYY-MM-DD hh:mm"}


class TermsForm(forms.Form):
    """With `timed`, it is for a reservation."""

    tenant = forms.CharField(max_length=255, widget=forms.TextInput({"list": "tenant-names"}))
    cpu = CpuField(label="CPU", required=False, widget=forms.TextInput({"placeholder": "8 cores"}))
    memory = MemoryField(required=False, widget=forms.TextInput({"placeholder": "16 GiB"}))
    starts = forms.CharField(required=False, widget=forms.TextInput(TIME), help_text="At once, if empty.")
    ends = forms.CharField(widget=forms.TextInput(TIME), help_text="A date alone is the start of that day.")
    tz = forms.CharField()
    reason = forms.CharField(max_length=LONGEST_REASON)

    def __init__(self, request: PageRequest, cluster: Cluster, *, timed: bool) -> None:
        super().__init__(posted(request), initial={"tenant": request.GET.get("tenant", request.user.tenant)})
        self.cluster, self.timed = cluster, timed
        self.fields["tz"] = menu_field("Time zone", zones(), None)
        for name in () if timed else ("starts", "ends", "tz"):
            del self.fields[name]

    def clean(self) -> None:
        values = self.cleaned_data
        if self.timed:
            with refusals_shown_on(self):
                zone = parse_zone(values.pop("tz", "") or "UTC")
                for name in ("starts", "ends"):
                    values[name] = parse_time(values[name], zone, name) if values.get(name) else None


class ReservationForm(TermsForm):
    within_parent = forms.BooleanField(
        label="Take it out of the parent’s guarantee",
        required=False,
        help_text="Otherwise it also adds to the guarantee of each tenant above.",
    )

    def __init__(self, request: PageRequest, cluster: Cluster) -> None:
        super().__init__(request, cluster, timed=True)
        self.fields["reason"].required = False
        if not request.may.administer:
            self.fields["within_parent"].disabled = self.initial["within_parent"] = True
        elif not cluster.guarantees.exclude(parent="").exists():
            del self.fields["within_parent"]

    def change(self) -> AddReservation:
        return AddReservation(**{name: value for name, value in self.cleaned_data.items() if value})


class RequestForm(TermsForm):
    def __init__(self, request: PageRequest, cluster: Cluster, kind: str) -> None:
        super().__init__(request, cluster, timed=kind == TenantRequest.Kind.RESERVATION)
        self.kind = kind
        self.fields["tenant"].disabled = not request.may.operate
        if not request.may.operate:
            self.initial["tenant"] = request.user.tenant

    def asked(self) -> TenantRequest:
        return TenantRequest(cluster=self.cluster, kind=self.kind, **self.cleaned_data)


class AnswerForm(forms.Form):
    """It carries what the approver was shown, so that an approval is of just that."""

    answer = forms.CharField(label="Note to the requester", required=False, max_length=LONGEST_REASON)
    version = forms.IntegerField(required=False, widget=forms.HiddenInput)
    harm = forms.CharField(required=False, widget=forms.HiddenInput)


def tenant_names(cluster: Cluster) -> Any:
    return cluster.tenants.order_by("name").values_list("name", flat=True)[:1000]
