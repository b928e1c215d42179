"""The calendar of reservations, and making and cancelling one."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from django import forms
from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster, Reservation
from apps.clusters.times import parse_zone
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.charts.calendar import calendar_charts
from apps.dashboard.editing import Edit, apply_changes, carry_out
from apps.dashboard.forms.base import form_page, refusals_shown_on
from apps.dashboard.forms.filters import menu_field, zones
from apps.dashboard.forms.reservations import ReservationForm, tenant_names
from apps.engine.changes import CancelReservation
from apps.scheduling.selectors.reservations import Calendar, calendar

ROWS = 25
SPANS = {"": "To the last one’s end", "1": "1 day", "7": "1 week", "31": "1 month", "366": "1 year"}


class CalendarBar(forms.Form):
    zone = ZoneInfo("UTC")

    def __init__(self, request: PageRequest) -> None:
        super().__init__(request.GET)
        self.fields["days"] = forms.ChoiceField(label="Show", choices=SPANS.items(), required=False)
        self.fields["tz"] = menu_field("Time zone", zones(), request.GET.get("tz"))
        self.full_clean()

    def clean(self) -> None:
        with refusals_shown_on(self):
            self.zone = parse_zone(self.cleaned_data.get("tz") or "UTC")

    def until(self, found: Calendar, now: datetime) -> datetime:
        if days := self.cleaned_data.get("days"):
            return now + timedelta(int(days))
        last = max((one.ends for one in found.bookings), default=now + timedelta(7))
        return now + min(max((last - now) * 1.1, timedelta(hours=1)), timedelta(366))


@cluster_page()
def reservations(request: PageRequest, cluster: Cluster) -> HttpResponse:
    now, bar = timezone.now(), CalendarBar(request)
    found = calendar(cluster=cluster, now=now)
    lists = {
        "open": cluster.reservations.filter(state__in=Reservation.OPEN).order_by("starts", "pk"),
        "past": cluster.reservations.exclude(state__in=Reservation.OPEN).order_by("-ended_at", "-pk"),
    }
    context = {
        "cluster": cluster,
        "calendar": found,
        "bar": bar,
        "zone": bar.zone,
        "known": set(
            cluster.tenants.filter(name__in=cluster.reservations.values("tenant")).values_list(
                "name", flat=True
            )
        ),
        "charts": calendar_charts(found, now, bar.until(found, now), bar.zone),
        **{
            name: Paginator(rows, ROWS).get_page(request.GET.get(f"{name}-page"))
            for name, rows in lists.items()
        },
    }
    return render(request, "reservations/index.html", context)


@cluster_page(Role.ADMIN, managers=True)
def reserve(request: PageRequest, cluster: Cluster) -> HttpResponse:
    form, back = ReservationForm(request, cluster), reverse("dashboard:reservations", args=[cluster.name])
    if form.is_valid():
        with refusals_shown_on(form):
            change = form.change()
            edit = Edit([change], f"Reserved for {change.tenant}.", back, always_ask=True)
            return carry_out(request, cluster, edit)
    return form_page(
        request,
        form,
        title="Make a reservation",
        lede="It adds to a tenant’s guarantee for a time, and starts and ends by itself.",
        button="Preview",
        back=back,
        cluster=cluster,
        tenants=tenant_names(cluster),
        template="reservations/form.html",
    )


@require_POST
@cluster_page(Role.ADMIN, managers=True)
def cancel(request: PageRequest, cluster: Cluster, id: int) -> HttpResponse:
    if not (found := get_object_or_404(cluster.reservations, pk=id)).is_open:
        raise Conflict(f"This reservation is already {found.state}.")
    back = reverse("dashboard:reservations", args=[cluster.name])
    done = f"Cancelled the reservation for {found.tenant}."
    return apply_changes(request, cluster, [CancelReservation(id)], done=done, next_url=back)


urlpatterns = [
    path("clusters/<slug:cluster>/reservations/", reservations, name="reservations"),
    path("clusters/<slug:cluster>/reservations/new/", reserve, name="reserve"),
    path("clusters/<slug:cluster>/reservations/<int:id>/cancel/", cancel, name="cancel-reservation"),
]
