from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.clusters.models import Cluster
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.forms.base import posted_by_admin
from apps.dashboard.forms.prices import PriceForm, backdating_address
from apps.engine.accounting import USED_CLASSES
from apps.engine.validation import InputError
from apps.reports.models import RATES, Price
from apps.reports.query import Query
from apps.reports.selectors.prices import price_after, price_at
from apps.reports.selectors.timeline import Timeline
from apps.reports.services.prices import UTC, set_price, withdraw_price


@cluster_page()
def prices(request: PageRequest, cluster: Cluster) -> HttpResponse:
    now, starts = timezone.now(), request.GET.get("starts", "")
    timeline = Timeline(cluster, now)
    newest_first = timeline.prices[::-1]
    # A new price most often follows the last one, and a backdated one precedes the first.
    copied = next(iter(timeline.prices if starts else newest_first), None)
    form = PriceForm(posted_by_admin(request), cluster, copied, starts=starts, tz=request.GET.get("tz", ""))
    if form.is_valid() and (price := _save(request, cluster, form)):
        messages.success(request, _saved(cluster, price))
        return redirect("dashboard:prices", cluster.name)
    all_time = Query(timeline.history.since, timeline.now, UTC)
    context = {
        "cluster": cluster,
        "prices": [(price, price.effective_from > now, _rates(price)) for price in newest_first],
        "current": price_at(cluster, now),
        "copied": copied,
        "unpriced": timeline.unpriced(all_time),
        "backdate": backdating_address(timeline, all_time),
        "form": form,
    }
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
            zone=values["zone"],
            actor=request.user.actor,
        )
    except InputError as error:
        form.refuse_start(error)
        return None


def _saved(cluster: Cluster, price: Price) -> str:
    span = f"The price holds from {price.effective_from:%Y-%m-%d %H:%M} UTC"
    if following := price_after(cluster, price.effective_from):
        span += f" until {following.effective_from:%Y-%m-%d %H:%M}, when the next one replaces all its rates"
    return f"{span}."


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
