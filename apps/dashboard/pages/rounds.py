from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.clusters.models import Cluster
from apps.clusters.services.wakeups import request_round
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.forms.filters import filter_bar
from apps.scheduling.filters import RoundFilter
from apps.scheduling.selectors import history


@cluster_page()
def rounds(request: PageRequest, cluster: Cluster) -> HttpResponse:
    tenants = cluster.tenants.values_list("name", flat=True)
    found = history.rounds(cluster, events_each=6, matching=RoundFilter(request.GET).matching)
    bar = filter_bar(RoundFilter, request, found, kind=None, tenant=tenants, topology=None)
    shown = Paginator(bar.qs, 20).get_page(request.GET.get("page"))
    return render(request, "rounds/index.html", {"cluster": cluster, "filters": bar.form, "rounds": shown})


@cluster_page()
def one_round(request: PageRequest, cluster: Cluster, pk: int) -> HttpResponse:
    found = get_object_or_404(cluster.rounds, pk=pk)
    events = Paginator(found.events.all(), 100).get_page(request.GET.get("page"))
    return render(request, "rounds/round.html", {"cluster": cluster, "round": found, "events": events})


@require_POST
@cluster_page(Role.OPERATOR)
def run(request: PageRequest, cluster: Cluster) -> HttpResponse:
    request_round(cluster=cluster, trigger=f"request by {request.user.actor}")
    messages.success(request, "Asked for a round.")
    return redirect("dashboard:rounds", cluster.name)


urlpatterns = [
    path("clusters/<slug:cluster>/rounds/", rounds, name="rounds"),
    path("clusters/<slug:cluster>/rounds/run/", run, name="run-round"),
    path("clusters/<slug:cluster>/rounds/<int:pk>/", one_round, name="round"),
]
