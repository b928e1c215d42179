"""The list of clusters, and making, copying, exporting, setting up and deleting one."""

import msgspec
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils.http import content_disposition_header

from apps.accounts.models import Role
from apps.accounts.permissions import check_unlimited
from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import export_snapshot
from apps.clusters.services.lifecycle import delete_cluster
from apps.dashboard.access import LAST_CLUSTER_COOKIE, PageRequest, cluster_page, page
from apps.dashboard.forms.base import form_page, posted, refusals_shown_on, submit
from apps.dashboard.forms.clusters import CopyForm, DeleteForm, SettingsForm
from apps.scheduling.services.copies import copy_to_sandbox


@page(open_to_limited=True)
def home(request: PageRequest) -> HttpResponse:
    names = list(request.user.clusters().values_list("name", flat=True))
    last = names[0] if len(names) == 1 else request.COOKIES.get(LAST_CLUSTER_COOKIE)
    return redirect("dashboard:overview", last) if last in names else redirect("dashboard:clusters")


@page(open_to_limited=True)
def clusters(request: PageRequest) -> HttpResponse:
    return render(request, "clusters/index.html", {"clusters": request.user.clusters()})


@cluster_page()
def settings(request: PageRequest, cluster: Cluster) -> HttpResponse:
    form = SettingsForm(request, cluster)
    context = {"cluster": cluster, "form": form}
    return submit(request, form, next_url=request.path) or render(request, "settings/general.html", context)


@cluster_page()
def export(request: PageRequest, cluster: Cluster) -> HttpResponse:
    disposition = content_disposition_header(as_attachment=True, filename=f"{cluster.name}.json")
    body = msgspec.json.encode(export_snapshot(cluster))
    return HttpResponse(body, content_type="application/json", headers={"Content-Disposition": disposition})


@cluster_page(Role.ADMIN)
def copy(request: PageRequest, cluster: Cluster) -> HttpResponse:
    check_unlimited(request.user)
    form = CopyForm(posted(request), initial={"name": f"{cluster.name[:59]}-copy"})
    if form.is_valid():
        with refusals_shown_on(form):
            made = copy_to_sandbox(cluster=cluster, name=form.cleaned_data["name"], actor=request.user.actor)
            messages.success(request, f"This is a copy of {cluster.name}. Changes here do not reach it.")
            return redirect("dashboard:overview", made.name)
    return form_page(
        request,
        form,
        cluster=cluster,
        title=f"Copy {cluster.name} to a sandbox",
        lede="The copy has the same supervisors, topologies, workers, guarantees, closed hosts and brake, "
        "but no history.",
        button="Copy",
        back=reverse("dashboard:settings", args=[cluster.name]),
    )


@cluster_page(Role.ADMIN)
def delete(request: PageRequest, cluster: Cluster) -> HttpResponse:
    form = DeleteForm(posted(request), cluster)
    if form.is_valid():
        delete_cluster(cluster=cluster, actor=request.user.actor)
        messages.success(request, f"Deleted {cluster.name}.")
        return redirect("dashboard:clusters")
    return form_page(
        request,
        form,
        cluster=cluster,
        title=f"Delete {cluster.name}",
        lede="Its guarantees and history go for good. Its audit stays. Nothing in Storm is stopped.",
        button="Delete cluster",
        tone="danger",
        back=reverse("dashboard:settings", args=[cluster.name]),
    )


urlpatterns = [
    path("", home, name="home"),
    path("clusters/", clusters, name="clusters"),
    path("clusters/<slug:cluster>/settings/", settings, name="settings"),
    path("clusters/<slug:cluster>/settings/export/", export, name="export"),
    path("clusters/<slug:cluster>/settings/copy/", copy, name="copy-cluster"),
    path("clusters/<slug:cluster>/settings/delete/", delete, name="delete-cluster"),
]
