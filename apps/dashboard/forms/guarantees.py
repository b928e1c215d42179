"""Guarantees, one tenant or many. Each row carries the version that it was drawn from."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from django import forms
from django.http import QueryDict

from apps.clusters.models import Cluster, Guarantee, GuaranteeVersion
from apps.clusters.models.limits import limit_of
from apps.clusters.models.policy import GuaranteeValues
from apps.clusters.selectors import lists
from apps.dashboard.forms.amounts import CpuField, MemoryField
from apps.dashboard.forms.limits import LimitField
from apps.engine.changes import SetGuarantee, tenants_named
from apps.engine.snapshot import MAX_INTEGER, MAX_SUPERVISORS, Resources, rounded_each
from apps.engine.units import amount
from apps.engine.validation import InputError, check_name, check_resources, decode
from apps.scheduling.selectors import guarantees

ROWS = 100  # on a page
MOST_ROWS = 400  # with those edited on other pages; their fields fit DATA_UPLOAD_MAX_NUMBER_FIELDS
RESOURCE_VALUES = ("cpu", "memory", "resources")
POOL_VALUES = ("isolated_nodes", "empty_pool")
TREE_VALUES = ("parent", "limit")
VALUES = RESOURCE_VALUES + POOL_VALUES + TREE_VALUES
_RESOURCE = re.compile(r"\s*(\S.*?)\s*[=:]\s*(\d+(?:\.\d+)?)(?:\s*[,;]|\s|$)", re.ASCII)


class ResourcesField(forms.CharField):
    def clean(self, value: Any) -> dict[str, float]:
        text, found, position = super().clean(value), {}, 0
        while position < len(text):
            if not (pair := _RESOURCE.match(text, position)):
                raise forms.ValidationError("Write names and amounts, such as gpu.count=2, network=50")
            found[pair[1]], position = float(pair[2]), pair.end()
        try:
            check_resources(decode(found, Resources), "")
        except InputError as error:
            raise forms.ValidationError(error.cause) from None
        return rounded_each(found)


def empty_pool_field() -> forms.BooleanField:
    return forms.BooleanField(
        label="Isolated even with 0",
        required=False,
        help_text="If ticked, 0 starts none of its topologies. If not, 0 means the default pool.",
    )


class GuaranteeRow(forms.Form):
    """Only what differs from the version that the author saw becomes a change."""

    tenant = forms.CharField(max_length=255, required=False, strip=False, widget=forms.HiddenInput)
    version = forms.IntegerField(min_value=0, max_value=MAX_INTEGER, required=False, widget=forms.HiddenInput)
    parent = forms.CharField(
        max_length=255, required=False, empty_value=None, widget=forms.TextInput({"list": "parents"})
    )
    cpu = CpuField(label="CPU", required=False, widget=forms.TextInput({"placeholder": "8 cores"}))
    memory = MemoryField(required=False, widget=forms.TextInput({"placeholder": "16 GiB"}))
    resources = ResourcesField(
        label="Other resources",
        required=False,
        max_length=4000,
        widget=forms.TextInput({"placeholder": "gpu=2"}),
    )
    limit = LimitField(widget=forms.TextInput({"title": "Such as 12 cores, 24 GiB, gpu=2"}))
    isolated_nodes = forms.IntegerField(
        label="Isolated supervisors", min_value=0, max_value=MAX_SUPERVISORS, required=False
    )
    empty_pool = empty_pool_field()

    def __init__(
        self, editable: Collection[str], index: int, data: Any = None, shown: GuaranteeValues | None = None
    ) -> None:
        super().__init__(data, prefix=f"g{index}", initial=_texts(shown) if shown else {})
        for name in set(VALUES) - set(editable):
            del self.fields[name]
        for name in self.fields.keys() & VALUES:
            self.fields[name].show_hidden_initial = not data or self.add_initial_prefix(name) in data
        self.is_new = self["version"].value() in (None, "")
        if self.is_new:
            self.fields["tenant"].widget = forms.TextInput({"placeholder": "A new tenant"})

    def clean(self) -> None:
        tenant = self.cleaned_data.get("tenant", "")
        self.cleaned_data["tenant"] = tenant = tenant.strip() if self.is_new else tenant
        if "tenant" not in self.errors and (tenant or any(self.cleaned_data.get(name) for name in VALUES)):
            try:
                check_name(tenant, "")
            except InputError as error:
                self.add_error("tenant", error.cause if tenant else "Name the tenant.")

    @property
    def seen(self) -> tuple[str, int]:
        return self.cleaned_data["tenant"], self.cleaned_data["version"] or 0

    def edits(self, before: GuaranteeValues) -> dict[str, Any]:
        typed = {
            name: 0 if self.cleaned_data[name] is None else self.cleaned_data[name]
            for name in RESOURCE_VALUES + POOL_VALUES
            if name in self.fields
        }
        # A script that does not send these must not clear them.
        typed |= {
            name: self.cleaned_data[name]
            for name in TREE_VALUES
            if name in self.fields and self.add_prefix(name) in self.data
        }
        stored = {"parent": before.parent or None, "limit": limit_of(before.limit)}
        return {
            name: value
            for name, value in typed.items()
            if value != stored.get(name, getattr(before, name)) and not self._left_alone(name)
        }

    def _left_alone(self, name: str) -> bool:
        """Storm's own guarantee has no versions, so only the form knows what it was when it was shown."""
        return self[name].html_initial_name in self.data and name not in self.changed_data


class GuaranteesForm(forms.Form):
    note = forms.CharField(
        required=False, max_length=500, widget=forms.TextInput({"placeholder": "Why it changes"})
    )

    def __init__(
        self,
        cluster: Cluster,
        data: QueryDict | None = None,
        shown: Sequence[Guarantee | None] = (),
        *,
        divides: bool = False,
    ) -> None:
        """A None in `shown` is an empty row, for a new tenant. One who only `divides` edits only amounts."""
        super().__init__(data)
        self.cluster, self.divides = cluster, divides
        editable: tuple[str, ...] = RESOURCE_VALUES
        if not divides:
            pooled = cluster.scheduler == "multitenant"
            editable = ("parent", *POOL_VALUES) if pooled else RESOURCE_VALUES + TREE_VALUES
        if data is None:
            self.rows = [GuaranteeRow(editable, index, shown=one) for index, one in enumerate(shown)]
        else:
            self.rows = [
                GuaranteeRow(editable, index, data)
                for index in range(MOST_ROWS + 1)
                if f"g{index}-tenant" in data
            ]

    def is_valid(self) -> bool:
        return all([super().is_valid(), *(row.is_valid() for row in self.rows)])

    def edited(self) -> list[tuple[GuaranteeRow, dict[str, Any]]]:
        rows = [row for row in self.rows if row.seen[0]]
        found = self.cluster.guarantee_versions.filter(
            tenant__in={row.seen[0] for row in rows}, version__in={row.seen[1] for row in rows}
        )
        seen: dict[tuple[str, int], GuaranteeValues] = {(v.tenant, v.version): v for v in found}
        first = {row.seen[0]: 0 for row in rows if not row.is_new}
        seen |= {
            (tenant, 0): shown for tenant, shown in lists.default_guarantees(self.cluster, first).items()
        }
        pairs = ((row, row.edits(seen.get(row.seen) or GuaranteeVersion())) for row in rows)
        return [(row, edits) for row, edits in pairs if edits or row.is_new]

    def changes(self) -> list[SetGuarantee]:
        changes = [SetGuarantee(row.seen[0], **edits) for row, edits in self.edited()]
        # An owner of topologies is listed as a tenant, but needs an entry of its own to be a parent.
        parents = {change.parent for change in changes if change.parent} - tenants_named(changes)
        owners = self.cluster.tenants.filter(name__in=parents).exclude(
            name__in=self.cluster.guarantees.values("tenant")
        )
        return changes + [SetGuarantee(owner.name) for owner in owners.order_by("name")]

    def versions(self) -> dict[str, int]:
        return dict(row.seen for row, _ in self.edited())

    def rebased(self) -> "GuaranteesForm":
        """After a conflict: what the author typed, on top of the newest versions, with what changed."""
        data, notices = self.data.copy(), []  # type: ignore[attr-defined]
        newest = guarantees.newest(cluster=self.cluster, tenants=self.versions())
        for row, edits in self.edited():
            if (version := newest.get(row.seen[0])) and version.version != row.seen[1]:
                for name, text in _texts(version).items():
                    data[row.add_initial_prefix(name)] = str(text)
                    if name not in edits:
                        data[row.add_prefix(name)] = str(text)
                notices.append(_conflict_notice(version, self.cluster))
        form = GuaranteesForm(self.cluster, data, divides=self.divides)
        for notice in notices or ["A guarantee has changed meanwhile. Reload the page."]:
            form.add_error(None, notice)
        return form


def _conflict_notice(version: GuaranteeVersion, cluster: Cluster) -> str:
    return (
        f"{version.author} saved version {version.version} of {version.tenant}'s guarantee meanwhile: "
        f"{summary(version, cluster)}. Nothing of yours was saved. Save again to put your figures over it."
    )


def summary(values: GuaranteeValues, cluster: Cluster) -> str:
    under = f", under {values.parent}" if values.parent else ""
    limit = "" if values.limit is None else f"; limit {LimitField.as_typed(limit_of(values.limit))}"
    return _amounts(values, cluster) + under + limit


def _amounts(values: GuaranteeValues, cluster: Cluster) -> str:
    if cluster.scheduler == "multitenant":
        return "isolated with no supervisors" if values.empty_pool else f"{values.isolated_nodes:,} isolated"
    figures = {"cpu": values.cpu, "memory": values.memory} | values.resources
    return ", ".join(amount(name, value) for name, value in figures.items())


def _texts(values: GuaranteeValues) -> dict[str, object]:
    return {
        "tenant": values.tenant,
        "version": values.version,
        "cpu": CpuField.as_typed(values.cpu),
        "memory": MemoryField.as_typed(values.memory),
        "resources": ", ".join(f"{name}={value:.12g}" for name, value in values.resources.items()),
        "isolated_nodes": values.isolated_nodes,
        "empty_pool": values.empty_pool,
        "parent": values.parent,
        "limit": LimitField.as_typed(limit_of(values.limit)),
    }
