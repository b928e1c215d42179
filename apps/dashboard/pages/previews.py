"""Previewing any list of changes, and confirming one that evicts."""

from typing import Any
from urllib.parse import urlencode

import msgspec
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse

from apps.accounts.permissions import denial
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.modes import refusal
from apps.dashboard import text
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.editing import Edit, carry_out, form_address
from apps.dashboard.forms.base import refusals_shown_on
from apps.dashboard.forms.what_if import ADDITIONS, Addition, ChangeListForm
from apps.dashboard.previews import PreviewPanel, as_json, describe
from apps.engine.changes import Change
from apps.engine.validation import InputError
from apps.scheduling.selectors import guarantees
from apps.scheduling.selectors.previews import preview_in_turn

SUGGESTIONS = 2000
CHANGES_SHOWN = 100
LONGEST_QUERY = 1500  # twice encoded on the way to sign in, it still fits gunicorn's 4,094 bytes


@cluster_page()
def what_if(request: PageRequest, cluster: Cluster) -> HttpResponse:
    """The list of changes travels in the form. Nothing is stored until it is applied."""
    listing = ChangeListForm(request.POST or request.GET or None)
    additions: list[Addition] = [
        form(cluster, request.POST if request.POST.get("add") == form.prefix else None) for form in ADDITIONS
    ]
    context: dict[str, Any] = {"cluster": cluster, "additions": additions, "known": _suggestions(cluster)}
    changes: list[Change] = []
    if listing.is_valid():
        changes = _edited(listing.cleaned_data["changes"], request.POST.get("drop"), additions)
        listing = ChangeListForm({"changes": as_json(changes)})
        with refusals_shown_on(listing):
            context |= _previewed(request, cluster, changes) if changes else {}
    # Back and reload find the list in the address, if it fits.
    query = urlencode({"changes": msgspec.json.encode(changes)})
    request.address = f"{request.path}?{query}" if changes and len(query) <= LONGEST_QUERY else request.path
    if changes:
        request.stamp = ""  # what is applied must be what was read
    context |= {
        "listing": listing,
        "json": as_json(changes),
        "sentences": [describe(change) for change in changes[:CHANGES_SHOWN]],
        "hidden": max(0, len(changes) - CHANGES_SHOWN),
    }
    return render(request, "previews/what_if.html", context)


def _edited(changes: list[Change], drop: str | None, additions: list[Addition]) -> list[Change]:
    changes = [change for index, change in enumerate(changes) if str(index) != drop]
    for index, form in enumerate(additions):
        if form.is_valid():
            with refusals_shown_on(form):
                changes += form.changes(changes)
                additions[index] = type(form)(form.cluster, None)
    return changes


def _previewed(request: PageRequest, cluster: Cluster, changes: list[Change]) -> dict[str, Any]:
    panel = PreviewPanel(cluster, changes, preview_in_turn(cluster=cluster, changes=changes))
    refused = next(filter(None, (refusal(cluster, change) for change in changes)), None)
    if cause := refused or denial(request.user, cluster, changes):
        return {"panel": panel, "refusal": cause}
    edit = Edit(
        changes,
        done=f"Made {text.count(len(changes), 'change')}.",
        next_url=reverse("dashboard:overview", args=[cluster.name]),
        versions=guarantees.versions_set_by(cluster=cluster, changes=changes),
    )
    return {"panel": panel, "edit": edit.signed(cluster)}


def _suggestions(cluster: Cluster) -> dict[str, list[str]]:
    def values(rows: Any, column: str) -> list[str]:
        return list(rows.order_by(column).values_list(column, flat=True).distinct()[:SUGGESTIONS])

    return {
        "tenants": values(cluster.tenants, "name"),
        "topologies": values(cluster.topologies, "name"),
        "places": values(cluster.supervisors, "rack") + values(cluster.supervisors, "host"),
    }


@cluster_page()
def confirm(request: PageRequest, cluster: Cluster) -> HttpResponse:
    """Takes a signed edit: from a confirmation, a remedy or a preview. The role is checked now."""
    if request.method != "POST":
        return redirect("dashboard:overview", cluster.name)
    edit = Edit.from_signed(request.POST.get("edit", ""), cluster)
    edit.note = edit.note or request.POST.get("note", "").replace("\0", "")[:500]
    try:
        return carry_out(request, cluster, edit)
    except (Conflict, InputError) as error:
        messages.error(request, str(error))
        return redirect(form_address(request, edit))


urlpatterns = [
    path("clusters/<slug:cluster>/preview/", what_if, name="preview"),
    path("clusters/<slug:cluster>/confirm/", confirm, name="confirm"),
]
