from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.clusters.models import Cluster
from apps.clusters.times import parse_zone
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.forms.base import posted_by_admin
from apps.dashboard.forms.reports import PriceForm
from apps.engine.accounting import USED_CLASSES
from apps.engine.validation import InputError
from apps.reports.models import RATES, Price
from apps.reports.services.prices import set_price, withdraw_price


@cluster_page()
def prices(request: PageRequest, cluster: Cluster) -> HttpResponse:
    now, found = timezone.now(), list(cluster.prices.order_by("-effective_from"))
    current = next((price for price in found if price.effective_from <= now), None)
    form = PriceForm(posted_by_admin(request), initial=_starting_from(current))
    if form.is_valid() and (price := _save(request, cluster, form)):
        messages.success(request, f"The price holds from {price.effective_from:%Y-%m-%d %H:%M} UTC.")
        return redirect("dashboard:prices", cluster.name)
    rows = [(price, price.effective_from > now, _rates(price)) for price in found]
    context = {"cluster": cluster, "prices": rows, "current": current, "form": form}
    return render(request, "reports/prices.html", context)


@require_POST
@cluster_page(Role.ADMIN)
def withdraw(request: PageRequest, cluster: Cluster, pk: int) -> HttpResponse:
    withdraw_price(cluster=cluster, price=get_object_or_404(cluster.prices, pk=pk), actor=request.user.actor)
    messages.success(request, "The price is withdrawn.")
    return redirect("dashboard:prices", cluster.name)


def _save(request: PageRequest, cluster: Cluster, form: PriceForm) -> Price | None:
    values = form.cleaned_data
    try:
        return set_price(
            cluster=cluster,
            currency=values["currency"],
            rates={name: values[name] for name in RATES},
            effective_from=values["starts"],
            zone=parse_zone(values["tz"] or "UTC"),
            actor=request.user.actor,
        )
    except InputError as error:
        form.add_error("starts", f"This {error.cause}.")
        return None


def _starting_from(price: Price | None) -> dict[str, str]:
    if not price:
        return {}
    given = {name: rate for name in RATES if (rate := getattr(price, name)) is not None}
    return {"currency": price.currency} | {name: f"{rate.normalize():f}" for name, rate in given.items()}


def _rates(price: Price) -> list[str]:
    def rate(name: str) -> str:
        return f"{price.rate(name).normalize():f}"

    pairs = [
        f"{rate(f'{name}_core_hour')} / {rate(f'{name}_gib_hour')}" for name in (*USED_CLASSES, "guarantee")
    ]
    return [*pairs, rate("isolated_node_hour")]


urlpatterns = [
    path("clusters/<slug:cluster>/reports/prices/", prices, name="prices"),
    path("clusters/<slug:cluster>/reports/prices/<int:pk>/withdraw/", withdraw, name="withdraw-price"),
]
