import re

import msgspec
from django import forms
from django.http import QueryDict

from apps.clusters.models import Cluster
from apps.dashboard.forms.amounts import ShareField
from apps.engine.changes import LONGEST_REASON
from apps.engine.snapshot import MAX_SUPERVISORS
from apps.engine.validation import decode
from apps.scheduling.maintenance.requests import DEFAULT_MAX_RESTARTING, MaintenanceRequest


class MaintenanceForm(forms.Form):
    hosts = forms.CharField(
        required=False,
        max_length=1_000_000,
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
        help_text="One on each line, or with commas or spaces between.",
    )
    rack = forms.ChoiceField(label="Or a rack", required=False)
    everything = forms.BooleanField(label="Or every host", required=False)
    max_hosts = forms.IntegerField(
        label="Hosts out at once", min_value=1, max_value=MAX_SUPERVISORS, initial=1
    )
    max_restarting = ShareField(
        label="Most of a topology's workers restarting (%)",
        initial=DEFAULT_MAX_RESTARTING,
        help_text="It always allows one worker. 100 lifts the limit.",
    )
    reason = forms.CharField(max_length=LONGEST_REASON)

    def __init__(self, data: QueryDict | None, cluster: Cluster) -> None:
        super().__init__(data)
        self.cluster = cluster
        racks = cluster.supervisors.order_by("rack").values_list("rack", flat=True).distinct()
        self.fields["rack"] = forms.ChoiceField(
            label="Or a rack", required=False, choices=[("", "None"), *((rack, rack) for rack in racks)]
        )

    def clean(self) -> None:
        if sum(bool(self.cleaned_data.get(name)) for name in ("hosts", "rack", "everything")) != 1:
            self.add_error("hosts", "Name some hosts, or choose a rack or every host, but only one of these.")

    def request(self) -> MaintenanceRequest:
        """Raises InputError."""
        values = self.cleaned_data
        hosts = re.findall(r"[^\s,;]+", values["hosts"])
        if values["everything"]:
            hosts = list(self.cluster.supervisors.values_list("host", flat=True))
        asked = MaintenanceRequest(
            hosts or None,
            values["rack"] or None,
            values["max_hosts"],
            values["reason"],
            values["max_restarting"],
        )
        return decode(msgspec.to_builtins(asked), MaintenanceRequest)
