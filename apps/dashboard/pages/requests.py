"""Asking for a guarantee, a limit or a reservation, and answering."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest, PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.accounts.permissions import denial
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.selectors import lists
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.forms.base import form_page, refusals_shown_on
from apps.dashboard.forms.filters import filter_bar
from apps.dashboard.forms.reservations import AnswerForm, RequestForm, tenant_names
from apps.dashboard.previews import PreviewPanel
from apps.engine.validation import InputError
from apps.scheduling.analysis.forecast import Preview
from apps.scheduling.filters import RequestFilter
from apps.scheduling.models import TenantRequest
from apps.scheduling.selectors import requests as selectors
from apps.scheduling.selectors.previews import digest, preview
from apps.scheduling.services import requests as services
from apps.scheduling.services.changes import StaleGuarantee, VictimsDiffer

ROWS = 50
LEDES = {
    "guarantee": "Give the new totals. What you leave empty stays as it is.",
    "limit": "Give the most that the tenant is to run. What you leave empty stays as it is.",
    "reservation": "Give what is to be added to the guarantee, and for how long.",
}
CHANGED = "The cluster changed meanwhile, and so did the result. Nothing was approved: look again."


@cluster_page()
def requests(request: PageRequest, cluster: Cluster) -> HttpResponse:
    tenants = cluster.requests.values_list("tenant", flat=True).distinct()
    bar = filter_bar(RequestFilter, request, selectors.requests(cluster=cluster), tenant=tenants, state=None)
    page = Paginator(bar.qs, ROWS).get_page(request.GET.get("page"))
    return render(request, "requests/index.html", {"cluster": cluster, "filters": bar.form, "requests": page})


@cluster_page()
def ask(request: PageRequest, cluster: Cluster) -> HttpResponse:
    if not selectors.may_ask(request.user, request.user.tenant):
        raise PermissionDenied("This needs an account tied to a tenant, or the operator role.")
    kind = request.GET["kind"] if request.GET.get("kind") in LEDES else "guarantee"
    form = RequestForm(request, cluster, kind)
    if form.is_valid():
        with refusals_shown_on(form):
            asked = services.ask(request.user, form.asked())
            messages.success(request, "Your request is waiting for an answer.")
            return redirect("dashboard:request", cluster.name, asked.pk)
    own = TenantRequest(cluster=cluster, tenant=request.user.tenant, kind=kind)
    return form_page(
        request,
        form,
        title=f"Ask for a {kind}",
        lede=LEDES[kind],
        button="Ask",
        back=reverse("dashboard:requests", args=[cluster.name]),
        cluster=cluster,
        tenants=tenant_names(cluster),
        kinds=TenantRequest.Kind.choices,
        kind=kind,
        present=selectors.in_words(selectors.present(own)) if own.tenant and not form.timed else None,
        template="requests/form.html",
    )


@cluster_page()
def one_request(request: PageRequest, cluster: Cluster, id: int) -> HttpResponse:
    asked = get_object_or_404(cluster.requests, pk=id)
    context = {
        "cluster": cluster,
        "asked": asked,
        "stale": selectors.staleness(asked),
        "may_withdraw": asked.is_pending and selectors.may_withdraw(request.user, asked),
    }
    if asked.is_pending and selectors.may_decide(request.user, asked):
        context |= _decision(request, asked)
    return render(request, "requests/request.html", context)


def _decision(request: PageRequest, asked: TenantRequest) -> dict[str, Any]:
    cluster, version = asked.cluster, lists.guarantee(asked.cluster, asked.tenant).version
    changes = selectors.granting(asked, request.user)
    try:
        found = preview(cluster=cluster, changes=changes)
    except InputError as error:
        return {"form": AnswerForm(), "obstacle": str(services.no_longer(error))}
    return {
        "form": AnswerForm(initial={"version": version, "harm": _harm(found)}),
        "panel": PreviewPanel(cluster, changes, found),
        "obstacle": denial(request.user, cluster, changes),
    }


def _harm(found: Preview) -> str:
    later = [start.evicted for start in found.reservation_starts]
    return digest(found.evicted, found.restarted_workers, bool(found.brake), later)


@require_POST
@cluster_page()
def answer(request: PageRequest, cluster: Cluster, id: int) -> HttpResponse:
    asked, form = get_object_or_404(cluster.requests, pk=id), AnswerForm(request.POST)
    if not form.is_valid():
        raise InputError("", "The note is too long, or cannot be read. Nothing was changed.")
    match request.POST.get("verdict"):
        case "approve":
            _approve(request, asked, form.cleaned_data)
        case "decline":
            services.decline(request.user, asked, answer=form.cleaned_data["answer"])
        case "withdraw":
            services.withdraw(request.user, asked)
        case _:
            raise BadRequest("Say whether to approve, decline or withdraw it.")
    messages.success(request, f"The request is {asked.state}.")
    return redirect("dashboard:request", cluster.name, id)


def _approve(request: PageRequest, asked: TenantRequest, given: dict[str, Any]) -> None:
    found = services.preview_approval(request.user, asked)
    if given["harm"] != _harm(found):
        raise Conflict(CHANGED)
    try:
        services.approve(
            request.user,
            asked,
            answer=given["answer"],
            expected_evictions=found.evicted,
            expected_version=given["version"],
        )
    except (VictimsDiffer, StaleGuarantee):
        raise Conflict(CHANGED) from None


urlpatterns = [
    path("clusters/<slug:cluster>/requests/", requests, name="requests"),
    path("clusters/<slug:cluster>/requests/new/", ask, name="ask"),
    path("clusters/<slug:cluster>/requests/<int:id>/", one_request, name="request"),
    path("clusters/<slug:cluster>/requests/<int:id>/answer/", answer, name="answer-request"),
]
