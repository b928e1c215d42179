from typing import Any

from django import forms

from apps.dashboard.forms.base import ClusterNameField


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.FileField):
    widget = FilesInput

    def clean(self, data: Any, initial: Any = None) -> list[Any]:
        clean_one = super().clean
        return [clean_one(file, initial) for file in data or [None]]


class ImportForm(forms.Form):
    uploads = FilesField(
        label="Files",
        allow_empty_file=True,
        help_text="Choose a Flux file together with its includes and its .properties file.",
    )
    owner = forms.CharField(
        label="Tenant for Flux topologies",
        required=False,
        max_length=255,
        help_text="If empty: topology.submitter.user, or the topology’s present owner.",
    )
    prune = forms.BooleanField(label="Remove the guarantees that the files lack", required=False)


class NewClusterImportForm(ImportForm):
    prune = None  # type: ignore[assignment]
    name = ClusterNameField(label="Cluster name", required=False, help_text="A snapshot brings its own.")
    field_order = ["uploads", "name", "owner"]
