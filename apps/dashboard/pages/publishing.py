from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.dashboard.access import PageRequest, cluster_page
from apps.storm.publish.selectors import (
    guarantee_path,
    publication_status,
    published_file,
    publishing_effects,
)
from apps.storm.publish.services import disable_publishing, enable_publishing

URGENCY = ["drift", "waiting", "unpublished", "unreported", "confirmed", "reports_only"]


@cluster_page()
def publishing(request: PageRequest, cluster: Cluster) -> HttpResponse:
    try:
        status = publication_status(cluster=cluster)
    except Conflict as error:
        raise Http404(error) from None
    context = {
        "cluster": cluster,
        "status": status,
        "rows": sorted(status.rows, key=lambda row: URGENCY.index(row.state)),
        "adopted": {tenant.name for tenant in status.adopted},
        "effects": publishing_effects(cluster=cluster, status=status),
        "drift": status.having("drift"),
        "file_url": request.build_absolute_uri(reverse("api:publication-file", args=[cluster.name])),
    }
    return render(request, "publishing/index.html", context)


@require_POST
@cluster_page(Role.ADMIN)
def confirm(request: PageRequest, cluster: Cluster) -> HttpResponse:
    enable_publishing(cluster=cluster, confirmed=request.POST.get("confirmed", ""), actor=request.user.actor)
    messages.success(request, "The file is written. Each guarantee shows as waiting until Storm reports it.")
    return redirect("dashboard:publishing", cluster.name)


@require_POST
@cluster_page(Role.ADMIN)
def stop(request: PageRequest, cluster: Cluster) -> HttpResponse:
    disable_publishing(cluster=cluster, actor=request.user.actor)
    messages.success(request, "Publishing is off. Storm keeps the guarantees that it last read.")
    return redirect("dashboard:publishing", cluster.name)


@cluster_page()
def download(request: PageRequest, cluster: Cluster) -> HttpResponse:
    try:
        text = published_file(cluster=cluster)
    except Conflict as error:
        raise Http404(error) from None
    disposition = f'attachment; filename="{guarantee_path(cluster=cluster).name}"'
    return HttpResponse(text, content_type="application/yaml", headers={"Content-Disposition": disposition})


BASE = "clusters/<slug:cluster>/settings/publishing/"
urlpatterns = [
    path(BASE, publishing, name="publishing"),
    path(BASE + "confirm/", confirm, name="confirm-publishing"),
    path(BASE + "stop/", stop, name="stop-publishing"),
    path(BASE + "file/", download, name="published-file"),
]
