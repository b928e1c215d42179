"""Where alerts are sent. A route makes the server contact an address, so only a site admin sees these."""

from django.contrib import messages
from django.db import transaction
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.dashboard.access import PageRequest, page
from apps.dashboard.forms.base import form_page, posted, refusals_shown_on
from apps.dashboard.forms.paging import RouteForm
from apps.paging.addresses import SERVICES
from apps.paging.models import Route
from apps.paging.services.routes import delete_route, save_route, send_test


@page(Role.ADMIN)
def routes(request: PageRequest) -> HttpResponse:
    return render(request, "paging/routes.html", {"routes": Route.objects.defer("address")})


@page(Role.ADMIN)
@transaction.atomic
def route(request: PageRequest, pk: int | None = None) -> HttpResponse:
    stored = None if pk is None else get_object_or_404(Route.objects.select_for_update(), pk=pk)
    form = RouteForm(posted(request), stored)
    if form.is_valid():
        with refusals_shown_on(form):
            saved = save_route(route=stored, actor=request.user.actor, **form.values())
            advice = " Test it, to be sure that it arrives." if form.cleaned_data["address"] else ""
            messages.success(request, f"Saved the {saved}.{advice}")
            return redirect("dashboard:alert-routes")
    return form_page(
        request,
        form,
        title=f"Edit the {stored}" if stored else "Add a route",
        button="Save",
        back=reverse("dashboard:alert-routes"),
        template="paging/route.html",
        services=list(SERVICES),
    )


@require_POST
@page(Role.ADMIN)
def test(request: PageRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Route, pk=pk)
    if failure := send_test(route=found, actor=request.user.actor):
        messages.error(request, f"The test of {found.name} failed. {failure}")
    else:
        messages.success(request, f"{found.service} took the test message for {found.name}.")
    return redirect("dashboard:alert-routes")


@require_POST
@page(Role.ADMIN)
@transaction.atomic
def delete(request: PageRequest, pk: int) -> HttpResponse:
    found = get_object_or_404(Route.objects.select_for_update(), pk=pk)
    delete_route(route=found, actor=request.user.actor)
    messages.success(request, f"Deleted the {found}.")
    return redirect("dashboard:alert-routes")


urlpatterns = [
    path("alert-routes/", routes, name="alert-routes"),
    path("alert-routes/new/", route, name="new-alert-route"),
    path("alert-routes/<int:pk>/", route, name="alert-route"),
    path("alert-routes/<int:pk>/test/", test, name="test-alert-route"),
    path("alert-routes/<int:pk>/delete/", delete, name="delete-alert-route"),
]
