"""Editing guarantees with a preview, their history, and rolling one back."""

from django.core.exceptions import BadRequest, PermissionDenied
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.accounts.permissions import denial
from apps.clusters.models import Cluster, Guarantee
from apps.clusters.selectors import lists
from apps.dashboard import text
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.editing import Edit, apply_changes, carry_out
from apps.dashboard.forms.base import refusals_shown_on
from apps.dashboard.forms.guarantees import MOST_ROWS, ROWS, GuaranteesForm
from apps.dashboard.markup import url_of
from apps.dashboard.previews import PreviewPanel
from apps.engine.tree import Tree
from apps.scheduling.selectors import guarantees, rollbacks
from apps.scheduling.selectors.previews import preview_in_turn
from apps.scheduling.services.changes import StaleGuarantee, check_versions

VERSIONS_SHOWN = 50
SUGGESTIONS = 500


@cluster_page(Role.ADMIN, managers=True)
def edit_guarantees(request: PageRequest, cluster: Cluster) -> HttpResponse:
    """A tenant's own page posts its one row here too."""
    if not request.may.edit_guarantees:
        raise PermissionDenied(f"{request.user.manages} has no children in this cluster.")
    page, divides = None, not request.may.administer
    if request.method == "POST":
        form = GuaranteesForm(cluster, request.POST, divides=divides)
        if form.is_valid() and _is_allowed(request, form):
            with refusals_shown_on(form):
                try:
                    return _save(request, cluster, form)
                except StaleGuarantee:
                    form = form.rebased()
    else:
        found = _in_tree_order(guarantees.guarantees(cluster=cluster))
        found = [one for one in found if not divides or one.tenant in request.may.divide_among]
        page = Paginator(found, ROWS).get_page(request.GET.get("page"))
        # static/js/drafts.js asks for the rows that were edited on other pages.
        edited = set(request.GET.getlist("also")) - {one.tenant for one in page}
        carried = [one for one in found if one.tenant in edited][: MOST_ROWS - ROWS]
        form = GuaranteesForm(cluster, shown=[*carried, *page, *([] if divides else [None])], divides=divides)
    context = {
        "cluster": cluster,
        "form": form,
        "page": page,
        "divided": lists.guarantee(cluster, request.user.manages) if divides else None,
        "parents": cluster.tenants.order_by("-children", "name").values_list("name", flat=True)[:SUGGESTIONS],
    }
    return render(request, "guarantees/edit.html", context)


def _in_tree_order(found: list[Guarantee]) -> list[Guarantee]:
    by_name = {one.tenant: one for one in found}
    return [by_name[name] for name in Tree(one.as_tenant() for one in found).in_order()]


def _is_allowed(request: PageRequest, form: GuaranteesForm) -> bool:
    """A manager who promises too much gets the form back, with the figures."""
    if form.divides and (cause := denial(request.user, form.cluster, form.changes())):
        form.add_error(None, cause)
    return not form.errors


def _save(request: PageRequest, cluster: Cluster, form: GuaranteesForm) -> HttpResponse:
    changes, back = form.changes(), reverse("dashboard:tenants", args=[cluster.name])
    if len(form.rows) == 1 and not form.rows[0].is_new:
        back = _page_of(cluster, form.rows[0].seen[0])
    saved = f"{changes[0].tenant}'s guarantee" if len(changes) == 1 else text.count(len(changes), "guarantee")
    note = form.cleaned_data["note"]
    return apply_changes(
        request, cluster, changes, done=f"Saved {saved}.", next_url=back, note=note, versions=form.versions()
    )


@require_POST
@cluster_page(Role.ADMIN, managers=True)
def preview_guarantees(request: PageRequest, cluster: Cluster) -> HttpResponse:
    form, panel = GuaranteesForm(cluster, request.POST, divides=not request.may.administer), None
    if form.is_valid() and _is_allowed(request, form) and (changes := form.changes()):
        with refusals_shown_on(form):
            panel = PreviewPanel(cluster, changes, preview_in_turn(cluster=cluster, changes=changes))
    return render(request, "guarantees/preview.html", {"cluster": cluster, "form": form, "panel": panel})


@cluster_page()
def history(request: PageRequest, cluster: Cluster) -> HttpResponse:
    versions, tenant = guarantees.versions(cluster=cluster), request.GET.get("tenant")
    page = Paginator(versions.filter(tenant=tenant) if tenant else versions, VERSIONS_SHOWN).get_page(
        request.GET.get("page")
    )
    return render(request, "guarantees/history.html", {"cluster": cluster, "page": page, "only": tenant})


@require_POST
@cluster_page(Role.ADMIN, managers=True)
def roll_back(request: PageRequest, cluster: Cluster, pk: int) -> HttpResponse:
    old = get_object_or_404(cluster.guarantee_versions, pk=pk)
    try:
        seen = int(request.POST.get("seen", ""))
    except ValueError:
        raise BadRequest("The form does not say which version it was drawn from.") from None
    check_versions(cluster=cluster, expected={old.tenant: seen})
    undo = "undo" in request.POST  # this version's own save, in place of those after it
    found = rollbacks.rollback(
        cluster=cluster,
        tenant=old.tenant,
        version=old.version - 1 if undo else old.version,
        together=undo or "together" in request.POST,
    )
    if len(found.changes) == 1 and not undo:
        done = f"Rolled {old.tenant}'s guarantee back to version {old.version}."
        note, next_url = f"Rolled back to version {old.version}", _page_of(cluster, old.tenant)
    else:
        done = f"Rolled back {text.count(len(found.changes), 'guarantee')} together."
        note, next_url = "Rolled back together", reverse("dashboard:guarantee-history", args=[cluster.name])
    versions = found.versions | {old.tenant: seen}
    edit = Edit(found.changes, done, next_url, note, versions, always_ask=len(found.changes) > 1)
    return carry_out(request, cluster, edit)


def _page_of(cluster: Cluster, tenant: str) -> str:
    if cluster.tenants.filter(name=tenant).exists():
        return url_of(cluster, "tenant", tenant)
    return reverse("dashboard:guarantee-history", args=[cluster.name])


G = "clusters/<slug:cluster>/guarantees/"
urlpatterns = [
    path(G, edit_guarantees, name="guarantees"),
    path(G + "preview/", preview_guarantees, name="preview-guarantees"),
    path(G + "history/", history, name="guarantee-history"),
    path(G + "history/<int:pk>/roll-back/", roll_back, name="roll-back"),
]
