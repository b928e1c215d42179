from datetime import timedelta
from typing import Any

from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone

from apps.accounts.models import Role
from apps.clusters.credentials import CANNOT_READ, unreadable
from apps.clusters.models import Cluster
from apps.dashboard import text
from apps.dashboard.access import PageRequest, cluster_page, saves_in_turn
from apps.dashboard.charts.revocable import revocable_chart
from apps.dashboard.forms.base import posted
from apps.dashboard.forms.filters import filter_bar
from apps.dashboard.forms.revocable import OverrideForm, SetupForm
from apps.dashboard.tables.revocable import ESTIMATORS, STATE_TONES, AgentTable, ContainerTable, notes
from apps.engine.validation import InputError
from apps.mesos import selectors
from apps.mesos.filters import AgentFilter, ContainerFilter
from apps.mesos.models import Agent
from apps.mesos.services.configuring import configure

SPANS = {"1 hour": timedelta(hours=1), "1 day": timedelta(days=1), "14 days": timedelta(days=14)}
DEFAULT_SPAN = "1 day"
REVOCATIONS_PER_PAGE = 8


@cluster_page()
def revocable(request: PageRequest, cluster: Cluster) -> HttpResponse:
    found = AgentFilter(request.GET, selectors.agents(cluster=cluster)).qs
    table = AgentTable(
        request, cluster, found, per_page=20, prefix="agents-", empty_text="No agents here yet."
    )
    return render(request, "revocable/index.html", _capacity(request, cluster) | {"agents": table})


@cluster_page()
def agent(request: PageRequest, cluster: Cluster, pk: int) -> HttpResponse:
    found = get_object_or_404(selectors.agents(cluster=cluster), pk=pk)
    context = {
        "agent": found,
        "tone": STATE_TONES[found.state],
        "notes": notes(found),
        "estimator": ESTIMATORS[found.estimator.kind],
    }
    return render(request, "revocable/agent.html", _capacity(request, cluster, found) | context)


def _capacity(request: PageRequest, cluster: Cluster, agent: Agent | None = None) -> dict[str, Any]:
    """The figures, charts, revocations and containers of one agent, or of all."""
    agent_id = agent.pk if agent else None
    span = request.GET.get("span", "")
    span = span if span in SPANS else DEFAULT_SPAN
    samples = selectors.samples(cluster=cluster, agent_id=agent_id, since=timezone.now() - SPANS[span])
    containers, revocations = selectors.containers(cluster=cluster), selectors.revocations(cluster=cluster)
    if agent:
        containers, revocations = containers.filter(agent=agent), revocations.filter(host=agent.host)
    frameworks = containers.order_by().values_list("framework", flat=True).distinct()
    bar = filter_bar(ContainerFilter, request, containers, framework=frameworks, sla=None, label=None)
    page = Paginator(revocations, REVOCATIONS_PER_PAGE).get_page(request.GET.get("revocations-page"))
    return {
        "cluster": cluster,
        "source": selectors.source(cluster=cluster),
        "totals": selectors.totals(cluster=cluster, agent_id=agent_id),
        "spans": SPANS,
        "span": span,
        "charts": [revocable_chart(samples, resource) for resource in text.RESOURCES],
        "revocations_page": page,
        "revocations": selectors.with_events(cluster=cluster, revocations=page),
        "filters": bar.form,
        "containers": ContainerTable(
            request,
            cluster,
            bar.qs,
            per_page=20,
            prefix="containers-",
            exclude=("host",) if agent else (),
            empty_text="No containers match." if bar.form.has_changed() else "No containers are running.",
        ),
    }


@cluster_page(Role.ADMIN)
@saves_in_turn
def setup(request: PageRequest, cluster: Cluster) -> HttpResponse:
    source = selectors.source(cluster=cluster)
    form = SetupForm(posted(request), source.config)
    if form.is_valid():
        try:
            configure(
                cluster=cluster,
                config=form.config(),
                actor=request.user.actor,
                by=request.user,
                **form.credentials(),
            )
        except InputError as error:
            form.refuse(error)
        else:
            messages.success(request, "The Mesos settings are saved.")
            return redirect("dashboard:revocable", cluster.name)
    context = {
        "cluster": cluster,
        "form": form,
        "has_credentials": bool(source.credentials),
        "credentials_problem": CANNOT_READ if unreadable(source.username, source.password) else "",
        "config": source.config,
    }
    return render(request, "revocable/setup.html", context)


@cluster_page(Role.ADMIN)
@saves_in_turn
def override(request: PageRequest, cluster: Cluster, hostname: str) -> HttpResponse:
    form = OverrideForm(posted(request), selectors.source(cluster=cluster).config, hostname)
    if form.is_valid():
        try:
            configure(cluster=cluster, config=form.config(), actor=request.user.actor, by=request.user)
        except InputError as error:
            form.refuse(error)
        else:
            messages.success(request, f"The settings for {hostname} are saved.")
            return redirect("dashboard:revocable", cluster.name)
    return render(
        request, "revocable/override.html", {"cluster": cluster, "form": form, "hostname": hostname}
    )


urlpatterns = [
    path("clusters/<slug:cluster>/revocable/", revocable, name="revocable"),
    path("clusters/<slug:cluster>/revocable/agents/<int:pk>/", agent, name="agent"),
    path("clusters/<slug:cluster>/revocable/setup/", setup, name="revocable-setup"),
    path("clusters/<slug:cluster>/revocable/setup/<name:hostname>/", override, name="agent-setup"),
]
