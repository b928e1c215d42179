"""Rolling maintenance: its preview, its progress, and the workers that moves wait for."""

from collections.abc import Callable

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.clusters.models import Cluster
from apps.dashboard import text
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.addresses import previous_url
from apps.dashboard.charts.maintenance import TURNS, progress_map
from apps.dashboard.forms.base import posted, refusals_shown_on
from apps.dashboard.forms.maintenance import MaintenanceForm
from apps.engine.maintenance import Forecast
from apps.engine.validation import decode
from apps.scheduling.maintenance import jobs
from apps.scheduling.maintenance.previews import preview_maintenance
from apps.scheduling.maintenance.requests import HostNames
from apps.scheduling.maintenance.selectors import Progress, restarting_workers
from apps.scheduling.selectors.previews import digest
from apps.storm.managed.restarts.watching import count_as_working

ROWS = 25
ACTIONS: dict[str, tuple[Callable[..., None], str]] = {
    "pause": (jobs.pause, "Paused the maintenance."),
    "resume": (jobs.resume, "Resumed the maintenance."),
    "cancel": (jobs.cancel, "Cancelled the maintenance, and reopened its hosts."),
}


@cluster_page()
def maintenances(request: PageRequest, cluster: Cluster) -> HttpResponse:
    form, forecast = MaintenanceForm(posted(request), cluster), None
    if "start" in request.POST and not request.may.operate:
        raise PermissionDenied("This needs the operator role.")
    if form.is_valid():
        with refusals_shown_on(form):
            asked = form.request()
            # What was previewed is what starts: after an edit to the form, it is previewed again.
            if request.POST.get("start") == digest(asked):
                job = jobs.start(cluster=cluster, request=asked, actor=request.user.actor)
                messages.success(request, f"Started {job}.")
                return redirect("dashboard:maintenance", cluster.name, job.pk)
            forecast = _shown(preview_maintenance(cluster=cluster, request=asked), digest(asked))
    context = {
        "cluster": cluster,
        "form": form,
        "forecast": forecast,
        "jobs": Paginator(cluster.maintenances.all(), ROWS).get_page(request.GET.get("page")),
        "restarting": Paginator(restarting_workers(cluster), ROWS).get_page(request.GET.get("restarts-page")),
    }
    return render(request, "maintenance/index.html", context)


@cluster_page()
def maintenance(request: PageRequest, cluster: Cluster, pk: int) -> HttpResponse:
    progress = Progress(get_object_or_404(cluster.maintenances, pk=pk))
    order = ["ready", "returning", "draining", "stuck", "waiting", "patched"]
    hosts = [(host, TURNS[host.state]) for host in sorted(progress.hosts, key=lambda h: order.index(h.state))]
    context = {
        "cluster": cluster,
        "job": progress.job,
        "progress": progress,
        "map": progress_map(cluster, progress.hosts),
        "legend": TURNS,
        "hosts": Paginator(hosts, ROWS).get_page(request.GET.get("page")),
        "restarting": Paginator(progress.restarting, ROWS).get_page(request.GET.get("restarts-page")),
    }
    return render(request, "maintenance/job.html", context)


@require_POST
@cluster_page(Role.OPERATOR)
def act(request: PageRequest, cluster: Cluster, pk: int) -> HttpResponse:
    job = get_object_or_404(cluster.maintenances, pk=pk)
    if chosen := ACTIONS.get(request.POST.get("action", "")):
        chosen[0](job=job, actor=request.user.actor)
        messages.success(request, chosen[1])
    else:
        hosts: list[str] = decode(request.POST.getlist("host"), HostNames, "hosts")
        jobs.finish_hosts(job=job, hosts=hosts, actor=request.user.actor)
        messages.success(
            request, f"Marked {hosts[0] if len(hosts) == 1 else text.count(len(hosts), 'host')} as patched."
        )
    return redirect("dashboard:maintenance", cluster.name, pk)


@require_POST
@cluster_page(Role.OPERATOR)
def working(request: PageRequest, cluster: Cluster) -> HttpResponse:
    ids = decode(f"[{','.join(request.POST.getlist('restart'))}]".encode(), list[int], "restart")
    counted = count_as_working(cluster=cluster, actor=request.user.actor, ids=ids)
    messages.success(request, f"Counted {text.count(counted, 'worker')} as working.")
    return redirect(previous_url(request, default=reverse("dashboard:maintenances", args=[cluster.name])))


def _shown(forecast: Forecast, token: str) -> dict[str, object]:
    return {
        "token": token,
        "waves": forecast.waves,
        "hosts": sum(len(wave.hosts) for wave in forecast.waves),
        "restarts": forecast.restarts,
        "stuck": forecast.stuck,
    }


M = "clusters/<slug:cluster>/maintenances/"
urlpatterns = [
    path(M, maintenances, name="maintenances"),
    path(M + "working/", working, name="count-as-working"),
    path(M + "<int:pk>/", maintenance, name="maintenance"),
    path(M + "<int:pk>/act/", act, name="maintenance-action"),
]
