"""Connecting to a Storm UI, and telling Fairweather what that UI does not."""

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.clusters.models import Cluster
from apps.dashboard.access import PageRequest, cluster_page, page, saves_in_turn
from apps.dashboard.forms.base import form_page, posted, posted_by_admin, refusals_shown_on
from apps.dashboard.forms.observed import ConnectForm, ConnectionForm, MappingsForm
from apps.scheduling.selectors.previews import digest
from apps.storm.observe import connections, selectors
from apps.storm.observe.mappings import harm_of_mappings, read_mappings, set_mappings
from apps.storm.observe.polls import request_poll


@page(Role.ADMIN)
def connect(request: PageRequest) -> HttpResponse:
    form = ConnectForm(posted(request))
    if form.is_valid():
        with refusals_shown_on(form):
            cluster = connections.connect(actor=request.user.actor, **form.given())
            messages.success(request, f"Added {cluster.name}. Its figures appear with the first poll.")
            return redirect("dashboard:overview", cluster.name)
    return form_page(
        request,
        form,
        template="observed/connect.html",
        title="Connect a Storm cluster",
        lede="Fairweather reads the REST API of Storm's UI. It installs nothing, and changes nothing.",
        button="Connect",
        back=reverse("dashboard:clusters"),
    )


@cluster_page()
@saves_in_turn
def storm_ui(request: PageRequest, cluster: Cluster) -> HttpResponse:
    _refuse_a_sandbox(cluster)
    connection = selectors.connection_of(cluster=cluster)
    form = ConnectionForm(posted_by_admin(request), connection)
    if form.is_valid():
        with refusals_shown_on(form):
            connections.configure(cluster=cluster, actor=request.user.actor, by=request.user, **form.given())
            messages.success(request, "Saved.")
            return redirect(request.path)
    return render(
        request, "observed/storm_ui.html", {"cluster": cluster, "connection": connection, "form": form}
    )


@require_POST
@cluster_page(Role.OPERATOR)
def poll_now(request: PageRequest, cluster: Cluster) -> HttpResponse:
    request_poll(cluster=cluster)
    messages.success(request, "Asked for a poll.")
    return redirect("dashboard:storm-ui", cluster.name)


@cluster_page()
@saves_in_turn
def mappings(request: PageRequest, cluster: Cluster) -> HttpResponse:
    _refuse_a_sandbox(cluster)
    rules = read_mappings(cluster=cluster)
    form = MappingsForm(posted_by_admin(request), initial=rules)
    harm = shown = None
    if form.is_valid():
        with refusals_shown_on(form):
            harm = harm_of_mappings(cluster=cluster, **form.given())
            shown = digest(harm.evicted, harm.restarted_workers) if harm else None
            if not harm or request.POST.get("shown") == shown:
                set_mappings(cluster=cluster, actor=request.user.actor, **form.given())
                messages.success(request, "Saved the mappings.")
                return redirect(request.path)
    context = {"cluster": cluster, "form": form, "harm": harm, "shown": shown, **rules}
    return render(request, "observed/mappings.html", context)


def _refuse_a_sandbox(cluster: Cluster) -> None:
    if not cluster.traits.live:
        raise Http404


urlpatterns = [
    path("connect-storm/", connect, name="connect-storm"),
    path("clusters/<slug:cluster>/settings/storm/", storm_ui, name="storm-ui"),
    path("clusters/<slug:cluster>/settings/storm/poll/", poll_now, name="poll-now"),
    path("clusters/<slug:cluster>/settings/mappings/", mappings, name="mappings"),
]
