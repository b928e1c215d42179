import itertools
import re
from datetime import datetime, timedelta

from django import forms
from django.utils import timezone
from msgspec import UNSET, UnsetType

from apps.clusters.models import ClosedHost, Cluster
from apps.clusters.selectors.hosts import hosts_in_rack
from apps.clusters.services.closing import without_weakening
from apps.dashboard import text
from apps.dashboard.access import PageRequest
from apps.dashboard.forms.amounts import CpuField, MemoryField
from apps.dashboard.forms.base import ChangeForm
from apps.engine.changes import CloseHost, PutSupervisor
from apps.engine.snapshot import Supervisor
from apps.engine.units import exact_amount
from apps.engine.wording import some

FIRST_PORT = 6700
KEEP = "keep"
EXPIRIES = {
    "": "By hand",
    "1": "In 1 hour",
    "8": "In 8 hours",
    "24": "In 1 day",
    "168": "In 1 week",
    "720": "In 30 days",
}


class CloseHostForm(ChangeForm):
    """Blacklists or drains the host whose page it is on."""

    kind = forms.ChoiceField(
        label="Action",
        choices=[("blacklist", "Blacklist: no new work"), ("drain", "Drain: also move its workers away")],
        initial="blacklist",
        widget=forms.RadioSelect,
    )
    reason = forms.CharField(max_length=500)
    hours = forms.ChoiceField(label="Open again", choices=EXPIRIES.items(), required=False)

    def __init__(
        self, request: PageRequest, cluster: Cluster, host: str = "", entry: ClosedHost | None = None
    ) -> None:
        super().__init__(request, cluster, {"kind": entry.kind, "reason": entry.reason} if entry else {})
        self.named = [host]
        if entry and entry.expires:
            self.fields["hours"] = forms.ChoiceField(
                label="Open again",
                choices=({KEEP: "As it is now"} | EXPIRIES).items(),
                initial=KEEP,
                required=False,
            )

    def changes(self) -> list[CloseHost]:
        values = self.cleaned_data
        expires = _expiry(values["hours"])
        return [CloseHost(host, values["kind"], values["reason"], expires) for host in self.named]

    def summary(self) -> str:
        hosts = self.named[0] if len(self.named) == 1 else text.count(len(self.named), "host")
        return f"{'Draining' if self.cleaned_data['kind'] == 'drain' else 'Blacklisted'} {hosts}."


class CloseHostsForm(CloseHostForm):
    """Many hosts at once, or a whole rack."""

    hosts = forms.CharField(
        required=False,
        max_length=1_000_000,
        widget=forms.Textarea({"rows": 3, "spellcheck": "false"}),
        help_text="One on each line, or with commas or spaces between.",
    )
    rack = forms.ChoiceField(label="Or every host of a rack", required=False)
    absent = forms.BooleanField(label="Allow hosts that are not in the cluster now", required=False)
    field_order = ["hosts", "rack", "kind", "reason", "hours", "absent"]

    def __init__(self, request: PageRequest, cluster: Cluster) -> None:
        super().__init__(request, cluster)
        self.kept: list[str] = []
        self.fields["rack"].initial = request.GET.get("rack")
        racks = cluster.supervisors.values_list("rack", flat=True).distinct()
        self.fields["rack"].choices = [("", "No rack"), *((rack, rack) for rack in sorted(racks))]  # type: ignore[attr-defined]

    def clean(self) -> None:
        if self.has_error("hosts") or self.has_error("rack"):
            return
        known = set(self.cluster.supervisors.values_list("host", flat=True))
        typed = _hosts_in(self.cleaned_data["hosts"], known)
        self.named = sorted(typed | hosts_in_rack(self.cluster, self.cleaned_data["rack"]))
        if not self.named:
            self.add_error("hosts", "Name at least one host, or choose a rack.")
        elif (unknown := sorted(typed - known)) and not self.cleaned_data["absent"]:
            self.add_error("hosts", f"Not in the cluster: {some(unknown, 5)}.")

    def changes(self) -> list[CloseHost]:
        changes, self.kept = without_weakening(self.cluster, super().changes())
        return changes

    def summary(self) -> str:
        if not self.kept:
            return super().summary()
        return f"{super().summary()} Left draining, or closed for longer, as before: {some(self.kept, 5)}."


def _expiry(hours: str) -> datetime | UnsetType | None:
    if hours == KEEP:
        return UNSET
    return timezone.now() + timedelta(hours=int(hours)) if hours else None


def _hosts_in(typed: str, known: set[str]) -> set[str]:
    """Host names ignore case, and one may hold a space or a comma."""
    spellings = {host.casefold(): host for host in known}
    names: set[str] = set()
    for line in map(str.strip, typed.splitlines()):
        names.update([line] if line.casefold() in spellings else re.findall(r"[^\s,;]+", line))
    return {name if name in known else spellings.get(name.casefold(), name) for name in names}


class SupervisorsForm(ChangeForm):
    """Identical supervisors, each on a new host."""

    stem = forms.CharField(
        label="Name",
        max_length=200,
        initial="extra",
        help_text="They are numbered: extra-1, extra-2 and so on.",
    )
    count = forms.IntegerField(label="How many", min_value=1, max_value=1000, initial=1)
    rack = forms.CharField(max_length=255, initial="default")
    cpu = CpuField(label="CPU of each", initial="16 cores")
    memory = MemoryField(label="Memory of each", initial="64 GiB")
    slots = forms.IntegerField(label="Slots of each", min_value=1, max_value=1000, initial=8)

    def changes(self) -> list[PutSupervisor]:
        values = self.cleaned_data
        taken = {name for names in self.cluster.supervisors.values_list("key", "host") for name in names}
        numbered = (f"{values['stem']}-{number}" for number in itertools.count(1))
        ports = list(range(FIRST_PORT, FIRST_PORT + values["slots"]))
        return [
            PutSupervisor(Supervisor(name, name, ports, values["cpu"], values["memory"], values["rack"]))
            for name in itertools.islice((name for name in numbered if name not in taken), values["count"])
        ]

    def summary(self) -> str:
        each = " and ".join(exact_amount(name, self.cleaned_data[name]) for name in ("cpu", "memory"))
        return f"Added {text.count(self.cleaned_data['count'], 'supervisor')} of {each}."


class SlotForm(forms.Form):
    supervisor = forms.CharField(max_length=255, strip=False)
    port = forms.IntegerField(min_value=1, max_value=65535)


class ExecutorForm(forms.Form):
    cpu = CpuField(label="An executor’s CPU", required=False)
    memory = MemoryField(label="Its memory", required=False)
