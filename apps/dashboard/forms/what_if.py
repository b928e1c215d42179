"""The small forms that each add a change to a preview."""

from typing import Any

from django import forms
from msgspec.structs import replace

from apps.clusters.models import Cluster, Supervisor, Topology
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.closing import without_weakening
from apps.dashboard.forms.amounts import CpuField, MemoryField
from apps.dashboard.forms.guarantees import POOL_VALUES, empty_pool_field
from apps.dashboard.forms.limits import LimitField
from apps.engine import changes as ops
from apps.engine.editing import apply_changes
from apps.engine.snapshot import MAX_INTEGER, MAX_SUPERVISORS
from apps.engine.validation import InputError
from apps.scheduling.analysis.remedies.supply import more_like

MOST_ADDED = 1000


def _name(label: str, suggestions: str) -> forms.CharField:
    return forms.CharField(
        label=label, max_length=255, widget=forms.TextInput({"list": f"known-{suggestions}"})
    )


class ChangeListForm(forms.Form):
    changes = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 8, "spellcheck": "false"}),
        help_text="A list of changes, as in the API. CPU is in percent of a core, and memory in MB.",
    )

    def clean_changes(self) -> list[ops.Change]:
        try:
            return ops.parse_changes((self.cleaned_data["changes"] or "[]").encode())
        except InputError as error:
            raise forms.ValidationError(str(error)) from None


class Addition(forms.Form):
    """`changes` raises InputError, naming a field, if the cluster has no such thing."""

    title: str

    def __init__(self, cluster: Cluster, data: Any) -> None:
        super().__init__(data)
        self.cluster = cluster

    def changes(self, earlier: list[ops.Change]) -> list[ops.Change]:
        raise NotImplementedError

    def named_topology(self) -> Topology:
        name = self.cleaned_data["topology"]
        found = list(self.cluster.topologies.filter(key=name) or self.cluster.topologies.filter(name=name))
        if len(found) != 1:
            raise InputError(
                "topology", "several have this name: give its id" if found else "there is no such topology"
            )
        return found[0]

    def supervisors(self) -> list[Supervisor]:
        place, supervisors = self.cleaned_data["place"], self.cluster.supervisors.order_by("key")
        if found := list(supervisors.filter(host=place) or supervisors.filter(rack=place)):
            return found
        raise InputError("place", "there is no such host or rack")


class GuaranteeAddition(Addition):
    prefix, title = "guarantee", "Set a guarantee"
    tenant = _name("Tenant", "tenants")
    cpu = CpuField(label="CPU", required=False, widget=forms.TextInput({"placeholder": "8 cores"}))
    memory = MemoryField(required=False, widget=forms.TextInput({"placeholder": "16 GiB"}))
    isolated_nodes = forms.IntegerField(
        label="Isolated supervisors", min_value=0, max_value=MAX_SUPERVISORS, required=False
    )
    empty_pool = empty_pool_field()
    parent = forms.CharField(
        max_length=255, required=False, empty_value=None, widget=forms.TextInput({"list": "known-tenants"})
    )
    limit = LimitField()

    def __init__(self, cluster: Cluster, data: Any) -> None:
        super().__init__(cluster, data)
        for name in ("cpu", "memory", "limit") if cluster.scheduler == "multitenant" else POOL_VALUES:
            del self.fields[name]

    def changes(self, earlier: list[ops.Change]) -> list[ops.Change]:
        given = {name: value for name, value in self.cleaned_data.items() if value is not None}
        if given.get("empty_pool"):
            given.setdefault("isolated_nodes", 0)
        elif given.get("isolated_nodes") != 0:
            given.pop("empty_pool", None)  # an empty box says nothing, unless it is beside a 0
        return [ops.SetGuarantee(**given)]


class PriorityAddition(Addition):
    prefix, title = "priority", "Change a priority"
    topology = _name("Topology", "topologies")
    priority = forms.IntegerField(min_value=0, max_value=MAX_INTEGER)

    def changes(self, earlier: list[ops.Change]) -> list[ops.Change]:
        return [ops.EditTopology(self.named_topology().key, priority=self.cleaned_data["priority"])]


class KillAddition(Addition):
    prefix, title = "kill", "Kill a topology"
    topology = _name("Topology", "topologies")

    def changes(self, earlier: list[ops.Change]) -> list[ops.Change]:
        return [ops.Kill(self.named_topology().key)]


class CopyAddition(Addition):
    prefix, title = "copy", "Submit a topology like another"
    topology = _name("Like", "topologies")
    id = forms.CharField(label="Name", max_length=255)

    def changes(self, earlier: list[ops.Change]) -> list[ops.Change]:
        return [
            ops.Submit(
                replace(self.named_topology().definition, id=self.cleaned_data["id"], name="", uptime=0)
            )
        ]


class HostAddition(Addition):
    prefix, title = "host", "Drain, blacklist, reopen or lose hosts"
    place = _name("Host or rack", "places")
    action = forms.ChoiceField(
        choices=[("drain", "Drain"), ("blacklist", "Blacklist"), ("open", "Reopen"), ("remove", "Remove")]
    )

    def changes(self, earlier: list[ops.Change]) -> list[ops.Change]:
        action, supervisors = self.cleaned_data["action"], self.supervisors()
        if action == "remove":
            return [ops.RemoveSupervisor(supervisor.key) for supervisor in supervisors]
        hosts = sorted({supervisor.host for supervisor in supervisors})
        if action == "open":
            return [ops.OpenHost(host) for host in hosts]
        closures = [ops.CloseHost(host, action) for host in hosts]
        if hosts == [self.cleaned_data["place"]]:
            return [*closures]
        return [*without_weakening(self.cluster, closures).changes]


class SupervisorsAddition(Addition):
    prefix, title = "supervisors", "Add supervisors"
    place = _name("Like those of host or rack", "places")
    number = forms.IntegerField(min_value=1, max_value=MOST_ADDED, initial=1)

    def changes(self, earlier: list[ops.Change]) -> list[ops.Change]:
        snapshot, key = read_snapshot(self.cluster), self.supervisors()[0].key
        if not (model := next((s for s in snapshot.supervisors if s.id == key), None)):
            raise InputError("place", "it has only just joined the cluster: try again")
        # After the earlier changes, so that two additions do not pick the same names.
        return more_like(apply_changes(snapshot, earlier), model, self.cleaned_data["number"])


ADDITIONS = (
    GuaranteeAddition,
    PriorityAddition,
    KillAddition,
    CopyAddition,
    HostAddition,
    SupervisorsAddition,
)
