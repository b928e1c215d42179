"""Upload, preview, apply. The browser keeps the files and sends them twice, so the server stores none."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.utils.http import content_disposition_header
from django_htmx.http import HttpResponseClientRedirect

from apps.accounts.models import Role
from apps.api.failures import try_later
from apps.api.uploads import UploadsBusy, admit_upload
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.dashboard.access import PageRequest, cluster_page, page
from apps.dashboard.forms.imports import ImportForm, NewClusterImportForm
from apps.engine.validation import InputError
from apps.storm.files.contents import Contents
from apps.storm.files.selectors import ImportPlan, exported_guarantees, plan_import
from apps.storm.files.services import import_denial, run_import
from apps.storm.files.source import BadFileError
from apps.storm.files.uploads import read_uploads

STEPS_SHOWN = 200


@cluster_page(Role.OPERATOR, managers=True)
def import_files(request: PageRequest, cluster: Cluster) -> HttpResponse:
    if request.method == "POST":
        return _upload(request, ImportForm(request.POST, request.FILES), cluster)
    form = ImportForm()
    if cluster.traits.live:
        del form.fields["owner"]
        form.fields["uploads"].help_text = ""
    return render(request, "imports/index.html", {"cluster": cluster, "form": form})


@page(Role.ADMIN)
def import_new(request: PageRequest) -> HttpResponse:
    if request.method == "POST":
        return _upload(request, NewClusterImportForm(request.POST, request.FILES), None)
    return render(request, "imports/new.html", {"form": NewClusterImportForm()})


@cluster_page()
def export_guarantees(request: PageRequest, cluster: Cluster) -> HttpResponse:
    # Not NAME-guarantees.yaml, which is the file that is published for Storm.
    disposition = content_disposition_header(as_attachment=True, filename=f"{cluster.name}-tenants.yaml")
    text, kind = exported_guarantees(cluster=cluster), "application/yaml; charset=utf-8"
    return HttpResponse(text, content_type=kind, headers={"Content-Disposition": disposition})


def _upload(request: PageRequest, form: ImportForm, cluster: Cluster | None) -> HttpResponse:
    if not form.is_valid():
        return _preview(
            request, errors=[f"{field.label}: {error}" for field in form for error in field.errors]
        )
    try:
        admit_upload(request)
        contents = read_uploads(form.cleaned_data["uploads"])
        name = cluster.name if cluster else _new_name(form.cleaned_data["name"], contents)
        if not name:
            return _preview(request, unnamed=True)
        owner, expected = form.cleaned_data["owner"], request.POST.get("expected")
        prune = form.cleaned_data.get("prune", False)
        if not expected:
            plan = plan_import(contents=contents, name=name, owner=owner, prune=prune)
            denial = import_denial(principal=request.user, plan=plan)
            return _preview(request, plan=plan, steps=_shown_steps(plan), denial=denial)
        plan = run_import(
            contents=contents, name=name, by=request.user, owner=owner, expected=expected, prune=prune
        )
    except UploadsBusy as busy:
        return try_later(request, 429, "throttled", str(busy), seconds=busy.seconds)
    except (BadFileError, InputError, Conflict, PermissionDenied) as error:
        return _preview(request, errors=[str(error)])
    messages.success(request, f"Imported: {plan.summary}.")
    waits = plan.cluster and plan.cluster.storm_schedules
    return HttpResponseClientRedirect(
        reverse("dashboard:publishing" if waits else "dashboard:overview", args=[name])
    )


def _new_name(asked: str, contents: Contents) -> str:
    name = asked or (contents.snapshot.name if contents.snapshot else "")
    if Cluster.objects.filter(name=name).exists():
        raise Conflict(
            f"There is already a cluster named {name}. Choose another name, or import in its settings."
        )
    return name


def _shown_steps(plan: ImportPlan) -> list[Any]:
    """Removals first, so that a long list never hides them, and every guarantee that goes."""
    others = [step for step in plan.steps if (step.action, step.kind) != ("remove", "guarantee")]
    return plan.removed_guarantees + sorted(others, key=lambda step: step.action != "remove")[:STEPS_SHOWN]


def _preview(request: PageRequest, **context: Any) -> HttpResponse:
    return render(request, "imports/preview.html", context)


urlpatterns = [
    path("import/", import_new, name="import-new"),
    path("clusters/<slug:cluster>/settings/import/", import_files, name="import"),
    path("clusters/<slug:cluster>/settings/export-guarantees/", export_guarantees, name="export-guarantees"),
]
