from typing import Any

import msgspec
from django import forms
from msgspec.structs import asdict, replace

from apps.clusters.models import Cluster, Topology
from apps.dashboard.access import PageRequest
from apps.dashboard.forms.amounts import CpuField, MemoryField
from apps.dashboard.forms.base import ChangeForm, posted
from apps.dashboard.markup import url_of
from apps.engine import snapshot as formats
from apps.engine.changes import EditTopology, Submit
from apps.engine.validation import InputError, check_topology, decode

PRIORITY_HELP = "A lower number starts sooner, within its tenant."
BEST_EFFORT_HELP = "May use revocable capacity, and is the first to be evicted."
COMPONENT_ROWS = 5


def _priority() -> forms.IntegerField:
    return forms.IntegerField(min_value=0, max_value=formats.MAX_INTEGER, initial=29, help_text=PRIORITY_HELP)


class PriorityForm(ChangeForm):
    priority = _priority()
    best_effort = forms.BooleanField(required=False, help_text=BEST_EFFORT_HELP)

    def __init__(self, request: PageRequest, cluster: Cluster, topology: Topology) -> None:
        super().__init__(
            request, cluster, {"priority": topology.priority, "best_effort": topology.best_effort}
        )
        self.topology = topology

    def changes(self) -> list[EditTopology]:
        return [
            EditTopology(self.topology.key, **{name: self.cleaned_data[name] for name in self.changed_data})
        ]

    def summary(self) -> str:
        return f"Saved the priority of {self.topology.name}."


class ComponentForm(forms.Form):
    id = forms.CharField(label="Component", max_length=255)
    executors = forms.IntegerField(min_value=1, max_value=formats.MAX_EXECUTORS)
    cpu = CpuField(label="CPU each", required=False, widget=forms.TextInput({"placeholder": "0.1 cores"}))
    on_heap = MemoryField(
        label="Heap each", required=False, widget=forms.TextInput({"placeholder": "128 MB"})
    )


class PipelineForm(ChangeForm):
    """A topology whose components each feed the next."""

    id = forms.CharField(label="Name", max_length=255)
    owner = forms.CharField(label="Tenant", max_length=255)
    priority = _priority()
    max_heap = MemoryField(label="Max heap", initial="768 MB", help_text="The most in one worker.")
    workers = forms.IntegerField(min_value=1, max_value=formats.MAX_EXECUTORS, initial=1)
    isolated_nodes = forms.IntegerField(
        label="Isolated supervisors", min_value=1, max_value=formats.MAX_SUPERVISORS, required=False
    )
    best_effort = forms.BooleanField(required=False, help_text=BEST_EFFORT_HELP)

    def __init__(self, request: PageRequest, cluster: Cluster) -> None:
        super().__init__(request, cluster)
        self.fields["owner"].initial = request.GET.get("owner", request.user.tenant)
        self.account = request.user
        self.components = [
            ComponentForm(
                posted(request), prefix=f"c{row}", empty_permitted=row > 0, use_required_attribute=False
            )
            for row in range(COMPONENT_ROWS)
        ]
        if cluster.scheduler != "multitenant":
            del self.fields["workers"], self.fields["isolated_nodes"]

    def clean_owner(self) -> str:
        owner: str = self.cleaned_data["owner"]
        if not self.account.may_act_for(owner):
            raise forms.ValidationError("Your account may submit only for the tenant that it is tied to.")
        return owner

    def is_valid(self) -> bool:
        return all([super().is_valid(), *(row.is_valid() for row in self.components)])

    def changes(self) -> list[Submit]:
        components: list[formats.Component] = []
        for row in (row for row in self.components if row.has_changed()):
            given = {name: value for name, value in row.cleaned_data.items() if value is not None}
            components.append(formats.Component(**given, inputs=[c.id for c in components[-1:]]))
        return [Submit(formats.Topology(components=components, **self.cleaned_data))]

    def summary(self) -> str:
        return f"Submitted {self.cleaned_data['id']}."

    def destination(self) -> str:
        return url_of(self.cluster, "topology", self.cleaned_data["id"])


class DefinitionForm(ChangeForm):
    """A topology as a snapshot writes it: a new one, or an edit of `topology`."""

    definition = forms.CharField(
        widget=forms.Textarea({"rows": 22, "spellcheck": "false"}),
        help_text="JSON, as in a snapshot. CPU is in percent of a core, and memory in MB.",
    )

    def __init__(self, request: PageRequest, cluster: Cluster, topology: Topology | None = None) -> None:
        self.stored = topology.definition if topology else None
        shown = self.stored or _example(request.user.tenant or "ads")
        super().__init__(request, cluster)
        self.fields["definition"].initial = _as_json(shown)

    def on_top_of_stored(self, name: str) -> str:
        """The stored definition, with only the parts that this reader edited."""
        try:
            typed, shown = (_read(text) for text in (self[name].data or "", self.shown(name)))
        except InputError:
            return str(self[name].data)
        return _as_json(replace(self.stored or shown, **_differences(typed, shown)))

    def present_value(self, field: forms.BoundField) -> str:
        return "different: the form below has it, with your edits"

    def clean_definition(self) -> formats.Topology:
        try:
            definition = _read(self.cleaned_data["definition"])
            check_topology(definition, "")
        except InputError as error:
            raise forms.ValidationError(str(error)) from None
        if self.stored and definition.id != self.stored.id:
            raise forms.ValidationError("id: cannot change; submit a new topology instead")
        return definition

    def changes(self) -> list[Submit | EditTopology]:
        definition = self.cleaned_data["definition"]
        if not self.stored:
            return [Submit(definition)]
        return [EditTopology(**_differences(definition, self.stored) | {"id": definition.id})]

    def summary(self) -> str:
        return f"{'Saved' if self.stored else 'Submitted'} {self.cleaned_data['definition'].name}."

    def destination(self) -> str:
        return url_of(self.cluster, "topology", self.cleaned_data["definition"].id)


def _read(text: str) -> formats.Topology:
    return decode(text.encode(), formats.Topology)


def _as_json(definition: object) -> str:
    return msgspec.json.format(msgspec.json.encode(definition)).decode()


def _differences(new: formats.Topology, old: formats.Topology) -> dict[str, Any]:
    return {name: value for name, value in asdict(new).items() if value != getattr(old, name)}


def _example(owner: str) -> dict[str, Any]:
    read = {"id": "read", "executors": 2}
    count = {"id": "count", "executors": 4, "cpu": 25, "on_heap": 256, "inputs": ["read"]}
    return {"id": "clicks", "owner": owner, "components": [read, count]}
