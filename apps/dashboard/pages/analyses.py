"""Remedies and resilience. Celery works them out, and a part of the page asks until they are complete."""

from dataclasses import dataclass, replace
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from apps.accounts.permissions import denial
from apps.clusters.models import ClosedHost, Cluster, Topology
from apps.clusters.modes import refusal
from apps.dashboard import text
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.editing import Edit
from apps.dashboard.markup import url_of
from apps.dashboard.previews import ShownMove, as_json, moves_in, reopened_by
from apps.engine.plans import REPACKING
from apps.scheduling.analysis.effects import Effect
from apps.scheduling.analysis.losses import MOST_RACKS
from apps.scheduling.analysis.remedies.search import Remedy
from apps.scheduling.selectors import guarantees
from apps.scheduling.services import analyses
from apps.storm.observe.guidance import steps_in_storm
from apps.storm.observe.selectors import missing_inputs
from apps.storm.observe.steps import Step


@dataclass(frozen=True)
class Offer:
    remedy: Remedy
    json: str
    storm_steps: list[Step]
    reopened: list[ClosedHost]
    moves: list[ShownMove]
    edit: str | None = None  # signed, if this account may apply it here
    denial: str | None = None

    @property
    def killed(self) -> list[Effect]:
        return [effect for effect in self.remedy.details if effect.kind == "killed"]

    @property
    def question(self) -> str:
        """Asked before a remedy that kills or reopens. One that evicts has a page of its own."""
        if self.killed:
            names = ", ".join(effect.name for effect in self.killed)
            count = "1 topology" if len(self.killed) == 1 else f"{len(self.killed):,} topologies"
            return f"Kill {count}: {names}? A killed topology stops its workers and leaves the queue."
        if self.reopened:
            reasons = (f"{entry.host}: {entry.reason or 'no reason was given'}" for entry in self.reopened)
            return "\n".join([f"Reopen {text.count(len(self.reopened), 'host')}? Closed because:", *reasons])
        return ""


@cluster_page()
def remedies(request: PageRequest, cluster: Cluster, key: str) -> HttpResponse:
    topology = cluster.topologies.filter(key=key).first()
    if not topology or topology.state == Topology.State.RUNNING:
        return HttpResponse()  # the page around it is about to say so
    found = analyses.remedies(cluster=cluster, topology=topology)
    if is_shown(request, found):
        return HttpResponse(status=204)
    context = analysis_context(cluster, found)
    steps = steps_in_storm(cluster=cluster, proposals=[remedy.changes for remedy in context["results"]])
    offers = [
        _offer(request, cluster, topology, *pair) for pair in zip(context["results"], steps, strict=True)
    ]
    has_room = cluster.topologies.filter(key=key, outcome__state=Topology.State.RUNNING).exists()
    is_repacking = cluster.topologies.filter(key=key, outcome__code=REPACKING).exists()
    context |= {"offers": offers, "has_room": has_room, "is_repacking": is_repacking}
    return render(request, "previews/remedies.html", context)


def _offer(
    request: PageRequest, cluster: Cluster, topology: Topology, remedy: Remedy, steps: list[Step]
) -> Offer:
    offer = Offer(
        remedy,
        as_json(remedy.changes),
        steps,
        reopened_by(cluster, remedy.changes),
        moves_in(cluster, remedy.changes),
    )
    if any(refusal(cluster, change) for change in remedy.changes):
        return offer
    if cause := denial(request.user, cluster, remedy.changes):
        return replace(offer, denial=cause)
    edit = Edit(
        remedy.changes,
        done=f"Applied: {remedy.summary}.",
        next_url=url_of(cluster, "topology", topology.key),
        note=f"To start {topology.name}",
        versions=guarantees.versions_set_by(cluster=cluster, changes=remedy.changes),
        starts=topology.key,
    )
    return replace(offer, edit=edit.signed(cluster))


@cluster_page()
def resilience(request: PageRequest, cluster: Cluster) -> HttpResponse:
    return render(request, "resilience/index.html", {"cluster": cluster})


@cluster_page()
def losses(request: PageRequest, cluster: Cluster) -> HttpResponse:
    found = analyses.resilience(cluster=cluster)
    if is_shown(request, found):
        return HttpResponse(status=204)
    context = analysis_context(cluster, found)
    worst_first = sorted(
        context["results"], key=lambda loss: (-len(loss.broken_guarantees), -len(loss.stopped))
    )
    racks, hosts = ([loss for loss in worst_first if loss.kind == kind] for kind in ("rack", "host"))
    context |= {
        "racks": racks,
        "hosts": hosts,
        "stopping": sum(bool(loss.stopped) for loss in racks),
        "breaking": sum(bool(loss.broken_guarantees) for loss in racks),
        "stopping_hosts": sum(bool(loss.stopped) for loss in hosts),
        "only_largest": cluster.totals.racks > MOST_RACKS,
    }
    return render(request, "resilience/losses.html", context)


def analysis_context(cluster: Cluster, analysis: analyses.Analysis[Any]) -> dict[str, Any]:
    """While a changed cluster is analysed again, the last results stay, so that the page does not blink."""
    return {
        "cluster": cluster,
        "analysis": analysis,
        "results": analysis.earlier or analysis.results,
        "version": _version(analysis),
        "missing_inputs": missing_inputs(cluster=cluster),
    }


def _version(analysis: analyses.Analysis[Any]) -> str:
    return f"{analysis.basis}-{analysis.done}-{len(analysis.results)}-{analysis.complete:d}"


def is_shown(request: PageRequest, analysis: analyses.Analysis[Any]) -> bool:
    return request.GET.get("shown") == _version(analysis)


urlpatterns = [
    path("clusters/<slug:cluster>/topologies/<name:key>/remedies/", remedies, name="remedies"),
    path("clusters/<slug:cluster>/resilience/", resilience, name="resilience"),
    path("clusters/<slug:cluster>/resilience/losses/", losses, name="losses"),
]
