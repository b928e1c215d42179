from typing import Any

from django import forms

from apps.accounts.permissions import denial
from apps.clusters.models import Cluster
from apps.clusters.models.cluster import DEFAULT_RESTART_TIMEOUT
from apps.clusters.models.limits import limit_of
from apps.clusters.modes import refusal
from apps.dashboard.access import PageRequest
from apps.dashboard.forms.amounts import CpuField, ShareField
from apps.dashboard.forms.base import ChangeForm, ClusterNameField
from apps.dashboard.forms.limits import LimitField
from apps.dashboard.forms.stored import StoredValuesForm
from apps.engine.changes import SetSettings
from apps.engine.snapshot import MAX_EXECUTORS, MAX_MOVES


class CopyForm(forms.Form):
    name = ClusterNameField(
        label="Name of the sandbox", help_text="Letters, digits, hyphens and underscores."
    )


class DeleteForm(forms.Form):
    name = forms.CharField(label="Type the cluster’s name to confirm")

    def __init__(self, data: Any, cluster: Cluster) -> None:
        super().__init__(data)
        self.cluster = cluster

    def clean_name(self) -> str:
        if self.cleaned_data["name"] != self.cluster.name:
            raise forms.ValidationError(f"This cluster is named {self.cluster.name}.")
        return self.cluster.name


class SettingsForm(ChangeForm):
    scheduler = forms.ChoiceField(
        choices=[("resource-aware", "Resource-aware"), ("multitenant", "Multitenant")],
        help_text="Resource-aware shares CPU and memory by guarantee, and ignores isolated supervisors. "
        "Multitenant counts only slots, and gives tenants isolated pools of supervisors.",
    )
    priority_strategy = forms.ChoiceField(
        choices=[("default", "Default"), ("fifo", "FIFO"), ("generic", "Generic resources")],
        help_text="Default puts first the tenant furthest under its guarantee. FIFO orders work above a "
        "guarantee by age instead. Generic also weighs resources such as GPUs.",
    )
    min_worker_cpu = CpuField(
        label="Least CPU charged for a worker", help_text="Write 0.5 cores, or plain 50 (percent of a core)."
    )
    default_limit = LimitField(
        help_text="Caps each tenant that has no limit and no children, and any new owner. It never cuts "
        "below a guarantee. Leave it empty for none."
    )
    drain_batch = forms.IntegerField(
        label="Workers that a drain moves in one round",
        required=False,
        min_value=1,
        max_value=MAX_EXECUTORS,
        help_text="Leave it empty to move them all at once.",
    )
    max_restarting = ShareField(
        label="Most of a topology's workers that may be restarting (%)",
        required=False,
        help_text="For drains and repacks, which then wait for each moved worker to work. It always allows "
        "one worker. Leave it empty for no limit.",
    )
    restart_timeout = forms.IntegerField(
        label="Seconds that a moved worker has to come up",
        required=False,
        min_value=1,
        max_value=86_400,
        help_text=f"Then all moves pause, with an alert. Empty means {DEFAULT_RESTART_TIMEOUT}.",
    )
    repack_moves = forms.IntegerField(
        label="Most workers that a round may move to start a waiting topology",
        required=False,
        min_value=0,
        max_value=MAX_MOVES,
        help_text="Leave it empty to repack only when an operator applies that remedy.",
    )

    def __init__(self, request: PageRequest, cluster: Cluster) -> None:
        stored = {name: getattr(cluster, name) for name in self.base_fields}
        stored["default_limit"] = limit_of(cluster.default_limit)
        super().__init__(request, cluster, stored)
        if (
            self.is_bound and "default_limit" not in self.data
        ):  # a script that does not know it leaves it alone
            del self.fields["default_limit"]
        for name, field in self.fields.items():
            change = SetSettings(**{name: stored[name]})
            field.disabled = bool(refusal(cluster, change) or denial(request.user, cluster, [change]))

    @property
    def editable(self) -> bool:
        return not all(field.disabled for field in self.fields.values())

    def changes(self) -> list[SetSettings]:
        return [SetSettings(**{name: self.cleaned_data[name] for name in self.changed_data})]

    def summary(self) -> str:
        return "Saved the settings."


class BrakeForm(StoredValuesForm):
    percent = ShareField(
        label="Most workers that one plan may restart (%)",
        required=False,
        help_text="Empty turns the brake off.",
    )
