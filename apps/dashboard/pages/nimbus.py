"""Installing the Nimbus plug-in, and switching between observed, shadow and managed."""

from typing import Any

from django.contrib import messages
from django.core.exceptions import BadRequest
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.accounts.tokens import create_token
from apps.clusters.models import Cluster, Mode
from apps.dashboard import refresh
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.submissions import repeatable_secret
from apps.engine.difference import Difference
from apps.scheduling.turns import Busy
from apps.storm.managed import selectors
from apps.storm.managed.handback import preview_handback
from apps.storm.managed.switching import switch_mode
from apps.storm.models import Publication

MEANINGS = {
    Mode.OBSERVED: "Storm schedules, and Fairweather polls its UI.",
    Mode.SHADOW: "Storm schedules. Nimbus asks for our plan and checks it, but applies nothing.",
    Mode.MANAGED: "Nimbus applies our plans, under our guarantees, priorities and closed hosts.",
}


@cluster_page()
def nimbus(request: PageRequest, cluster: Cluster) -> HttpResponse:
    return _page(request, cluster)


@cluster_page(Role.ADMIN)
def take_over(request: PageRequest, cluster: Cluster) -> HttpResponse:
    """Shows what the first managed round would do, and asks."""
    takeover = selectors.preview_takeover(cluster=cluster)
    if not takeover:
        return redirect("dashboard:nimbus", cluster.name)
    rounds = [("The first round", takeover.difference), ("Once an operator approves", takeover.after_hold)]
    context = {
        "cluster": cluster,
        "takeover": takeover,
        "rounds": [(title, found, _effects(cluster, found)) for title, found in rounds if found is not None],
        "obstacle": selectors.why_not(cluster=cluster, mode=Mode.MANAGED),
    }
    request.stamp = ""  # the victims that are confirmed must be the ones that were read
    return render(request, "nimbus/take_over.html", context)


@cluster_page(Role.ADMIN)
def hand_back(request: PageRequest, cluster: Cluster) -> HttpResponse:
    """Shows what Storm's first round would do, and asks. The way back is open even with no estimate."""
    if not cluster.traits.nimbus_applies:
        return redirect("dashboard:nimbus", cluster.name)
    handback, no_estimate = None, "Nimbus has sent no snapshot to estimate from."
    try:
        handback = preview_handback(cluster=cluster)
    except Busy as busy:
        no_estimate = str(busy)
    context = {
        "cluster": cluster,
        "mode": Mode.OBSERVED.value if request.GET.get("mode") == Mode.OBSERVED else Mode.SHADOW.value,
        "handback": handback,
        "no_estimate": no_estimate,
        "effects": _effects(cluster, handback.difference) if handback else [],
    }
    request.stamp = ""  # as for a take-over
    return render(request, "nimbus/hand_back.html", context)


@require_POST
@cluster_page(Role.ADMIN)
def switch(request: PageRequest, cluster: Cluster) -> HttpResponse:
    if request.POST.get("mode") not in Mode.values:
        raise BadRequest("There is no such mode.")
    mode = Mode(request.POST["mode"])
    victims = request.POST.getlist("evicted")
    switch_mode(
        cluster=cluster,
        mode=mode,
        actor=request.user.actor,
        expected_evictions=victims,
        expected_storm_evictions=victims if "estimated" in request.POST else None,
    )
    messages.success(request, f"{cluster.name} is in {mode.value} mode.")
    return redirect("dashboard:nimbus", cluster.name)


@require_POST
@cluster_page(Role.ADMIN)
def make_token(request: PageRequest, cluster: Cluster) -> HttpResponse:
    # Shown in this answer alone: a redirect would have to store it.
    name, random = f"nimbus-{cluster.name}", repeatable_secret(request)
    secret = create_token(name=name, actor=request.user.actor, cluster=cluster, random=random)
    request.stamp = refresh.stamp_of(cluster)  # its reader waits here for the plug-in's first call
    return _page(request, cluster, secret=secret)


def _effects(cluster: Cluster, difference: Difference) -> list[tuple[str, list[tuple[str, str]]]]:
    names = dict(cluster.topologies.values_list("key", "name"))
    kinds = ("evicted", "moved", "started", "repaired")
    found = ((kind, [(key, names.get(key, key)) for key in getattr(difference, kind)]) for kind in kinds)
    return [(kind, topologies) for kind, topologies in found if topologies]


def _page(request: PageRequest, cluster: Cluster, **more: Any) -> HttpResponse:
    context = {
        "cluster": cluster,
        "modes": [
            (mode, meaning, selectors.why_not(cluster=cluster, mode=mode))
            for mode, meaning in MEANINGS.items()
        ],
        "published": Publication.objects.filter(cluster=cluster).exists(),
        "exchange": selectors.last_exchange(cluster=cluster),
        "call_log": selectors.call_log(cluster=cluster),
        "token_count": selectors.plugin_tokens(cluster=cluster).count(),
        "server": request.build_absolute_uri("/").rstrip("/"),
    }
    return render(request, "nimbus/index.html", context | more)


SETTINGS = "clusters/<slug:cluster>/settings/nimbus/"
urlpatterns = [
    path(SETTINGS, nimbus, name="nimbus"),
    path(SETTINGS + "take-over/", take_over, name="take-over"),
    path(SETTINGS + "hand-back/", hand_back, name="hand-back"),
    path(SETTINGS + "mode/", switch, name="switch-mode"),
    path(SETTINGS + "token/", make_token, name="plugin-token"),
]
