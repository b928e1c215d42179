"""What a topology should ask for, and the Savings page."""

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from apps.accounts.permissions import denial
from apps.clusters.models import Cluster
from apps.clusters.modes import refusal
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.editing import Edit
from apps.dashboard.markup import url_of
from apps.dashboard.pages.analyses import analysis_context, is_shown
from apps.dashboard.previews import as_json
from apps.reports.selectors.savings import RANKINGS, money_saved, price_now, priced
from apps.scheduling.selectors.previews import digest
from apps.scheduling.selectors.sizing import sizing
from apps.scheduling.services import analyses
from apps.storm.observe.selectors import missing_inputs
from apps.storm.observe.steps import rebalance_command

ROWS = 50


@cluster_page()
def advice(request: PageRequest, cluster: Cluster, key: str) -> HttpResponse:
    """A part of the topology's page, which does not wait for the planner."""
    if not (topology := cluster.topologies.filter(key=key).first()):
        return HttpResponse()  # the page around it is about to say so
    found = sizing(cluster=cluster, topology=topology)
    money = money_saved(price_now(cluster), topology, found.saving)
    if (version := digest(found, money)) == request.GET.get("shown"):
        return HttpResponse(status=204)
    changes, edit = list(found.changes), None
    if changes and not (refusal(cluster, changes[0]) or denial(request.user, cluster, changes)):
        done, back = f"Right-sized {topology.name}.", url_of(cluster, "topology", key)
        edit = Edit([*changes], done, back, note="As measurements advised").signed(cluster)
    context = {
        "cluster": cluster,
        "sizing": found,
        "money": money,
        "command": rebalance_command(topology.definition, changes),
        "json": as_json(changes),
        "edit": edit,
        "version": version,
        "missing_inputs": missing_inputs(cluster=cluster),
    }
    return render(request, "sizing/advice.html", context)


@cluster_page()
def savings(request: PageRequest, cluster: Cluster) -> HttpResponse:
    return render(request, "sizing/savings.html", {"cluster": cluster, **_view(request)})


@cluster_page()
def ranking(request: PageRequest, cluster: Cluster) -> HttpResponse:
    found = analyses.savings(cluster=cluster)
    if is_shown(request, found):
        return HttpResponse(status=204)
    context, view = analysis_context(cluster, found), _view(request)
    if context["results"]:
        ranked = priced(cluster, context["results"][0], by=view["by"])
        context |= {"savings": ranked, "rows": Paginator(ranked.results, ROWS).get_page(view["number"])}
    return render(request, "sizing/ranking.html", context | view)


def _view(request: PageRequest) -> dict[str, str]:
    by = request.GET.get("by", "")
    return {"by": by if by in RANKINGS else "cpu", "number": request.GET.get("page", "1")}


urlpatterns = [
    path("clusters/<slug:cluster>/topologies/<name:key>/sizing/", advice, name="sizing"),
    path("clusters/<slug:cluster>/savings/", savings, name="savings"),
    path("clusters/<slug:cluster>/savings/ranking/", ranking, name="savings-ranking"),
]
