"""Making and ending silences. The alerts page lists them."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.clusters.models import Cluster
from apps.clusters.times import in_utc
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.forms.base import form_page, posted, refusals_shown_on
from apps.dashboard.forms.paging import SilenceForm
from apps.engine.wording import counted
from apps.paging.selectors.matching import Matcher
from apps.paging.services.silences import add_silence, end_silence
from apps.reports.selectors.alerts import alerts

LEDE = "No route hears of an alert that matches all of this. Name nothing to silence the whole cluster."


@cluster_page(Role.OPERATOR)
def new_silence(request: PageRequest, cluster: Cluster) -> HttpResponse:
    form = SilenceForm(posted(request), initial={k: request.GET.get(k) for k in ("kind", "tenant", "host")})
    back = reverse("dashboard:alerts", args=[cluster.name])
    if form.is_valid():
        with refusals_shown_on(form):
            silence = add_silence(cluster=cluster, actor=request.user.actor, **form.values())
            matcher = Matcher(silence.created_at)
            matched = sum(matcher.matches(silence, alert) for alert in alerts(cluster).filter(ended_at=None))
            covered = counted(matched, "active alert")
            messages.success(request, f"Silenced until {in_utc(silence.ends)}. It matches {covered}.")
            return redirect(back)
    return form_page(
        request, form, title="Silence alerts", button="Silence", back=back, cluster=cluster, lede=LEDE
    )


@require_POST
@cluster_page(Role.OPERATOR)
def end(request: PageRequest, cluster: Cluster, pk: int) -> HttpResponse:
    end_silence(silence=get_object_or_404(cluster.silences, pk=pk), actor=request.user.actor)
    messages.success(
        request, "The silence has ended. Routes will hear of what it held back and is still wrong."
    )
    return redirect("dashboard:alerts", cluster.name)


urlpatterns = [
    path("clusters/<slug:cluster>/reports/alerts/silences/new/", new_silence, name="new-silence"),
    path("clusters/<slug:cluster>/reports/alerts/silences/<int:pk>/end/", end, name="end-silence"),
]
