"""Putting a cluster on hold, approving the plan that waits, and setting the brake."""

import json

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.accounts.permissions import edit_as
from apps.clusters.models import Cluster
from apps.dashboard.access import PageRequest, cluster_page, saves_in_turn
from apps.dashboard.addresses import previous_url
from apps.dashboard.forms.base import posted_by_admin
from apps.dashboard.forms.clusters import BrakeForm
from apps.engine.changes import SetSettings
from apps.engine.validation import decode
from apps.scheduling.models.brake import OFF
from apps.scheduling.selectors.brake import brake_of
from apps.scheduling.selectors.previews import held_back
from apps.scheduling.services import changes
from apps.scheduling.services.brake import set_share


@cluster_page()
@saves_in_turn
def brake(request: PageRequest, cluster: Cluster) -> HttpResponse:
    found = brake_of(cluster=cluster)
    form = BrakeForm(posted_by_admin(request), initial={"percent": found.share})
    if form.is_valid():
        share = form.cleaned_data["percent"]
        # Left alone, a default stays a default, and goes on following the cluster's mode.
        chosen = (OFF if share is None else share) if form.has_changed() else found.chosen_share
        set_share(cluster=cluster, share=chosen, actor=request.user.actor)
        messages.success(request, "Saved the brake.")
        return redirect(request.path)
    waiting = held_back(cluster=cluster)
    context = {"cluster": cluster, "brake": found, "form": form, "waiting": waiting}
    return render(
        request, "brake/index.html", context | {"victims": json.dumps(waiting.evicted if waiting else [])}
    )


@require_POST
@cluster_page(Role.OPERATOR)
def hold(request: PageRequest, cluster: Cluster) -> HttpResponse:
    """It asks nothing and plans nothing: whoever holds a cluster is in a hurry."""
    edit_as(request.user, cluster=cluster, changes=[SetSettings(hold=True)])
    page = reverse("dashboard:brake", args=[cluster.name])
    # The answer to a form, such as a confirmation, has no address to go back to.
    return redirect(previous_url(request, default=page) if "back" in request.POST else page)


@require_POST
@cluster_page(Role.OPERATOR)
def approve(request: PageRequest, cluster: Cluster) -> HttpResponse:
    victims = decode(request.POST.get("victims", "").encode(), list[str], "victims")
    try:
        changes.approve(request.user, cluster=cluster, expected_evictions=victims)
    except changes.VictimsDiffer:
        messages.warning(
            request, "The cluster changed meanwhile, and the victims differ. It is still on hold: look again."
        )
    else:
        messages.success(request, "Lifted the hold.")
    return redirect("dashboard:brake", cluster.name)


B = "clusters/<slug:cluster>/settings/brake/"
urlpatterns = [
    path(B, brake, name="brake"),
    path(B + "hold/", hold, name="hold"),
    path(B + "approve/", approve, name="approve"),
]
