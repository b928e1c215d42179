"""The blacklist, drains and suspect hosts."""

import hashlib
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.selectors import closures
from apps.dashboard import text
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.addresses import previous_url
from apps.dashboard.charts.hosts import closed_hosts_chart
from apps.dashboard.editing import apply_changes
from apps.dashboard.forms.base import submit
from apps.dashboard.forms.hosts import CloseHostsForm
from apps.engine.changes import OpenHost

ROWS = 25


@cluster_page()
def closed_hosts(request: PageRequest, cluster: Cluster) -> HttpResponse:
    form = CloseHostsForm(request, cluster)
    if response := submit(request, form, next_url=request.path):
        return response
    entries = closures.closed_hosts(cluster)
    lists: dict[str, Any] = {
        "blacklist": entries.filter(kind="blacklist"),
        "drains": entries.filter(kind="drain"),
        "stuck": closures.stuck_workers(cluster),
        "suspects": closures.suspects(cluster),
    }
    context = {
        "cluster": cluster,
        "form": form,
        "seen": {kind: _digest(_hosts_on(cluster, kind)) for kind in ("blacklist", "drain")},
        "over_time": closed_hosts_chart(cluster),
        **{
            name: Paginator(rows, ROWS).get_page(request.GET.get(f"{name}-page"))
            for name, rows in lists.items()
        },
    }
    return render(request, "hosts/closed.html", context)


@require_POST
@cluster_page(Role.OPERATOR)
def open_hosts(request: PageRequest, cluster: Cluster) -> HttpResponse:
    """Those named by `host`, or `all` of one list."""
    hosts = request.POST.getlist("host")
    if request.POST.get("all") in ("blacklist", "drain"):
        hosts = _hosts_on(cluster, request.POST["all"])
        if request.POST.get("seen", _digest(hosts)) != _digest(hosts):
            raise Conflict("The list has changed meanwhile. Nothing was opened: look at it again.")
    back = reverse("dashboard:closed-hosts", args=[cluster.name])
    # The page of a host that is not in the cluster goes with its entry.
    if len(hosts) == 1 and hosts[0].isprintable() and cluster.supervisors.filter(host=hosts[0]).exists():
        back = previous_url(request, default=back)
    done = f"Opened {hosts[0] if len(hosts) == 1 else text.count(len(hosts), 'host')}."
    return apply_changes(request, cluster, [OpenHost(host) for host in hosts], done=done, next_url=back)


def _hosts_on(cluster: Cluster, kind: str) -> list[str]:
    return sorted(cluster.closed_hosts.filter(kind=kind).values_list("host", flat=True))


def _digest(hosts: list[str]) -> str:
    return hashlib.sha256("\n".join(hosts).encode()).hexdigest()


urlpatterns = [
    path("clusters/<slug:cluster>/blacklist/", closed_hosts, name="closed-hosts"),
    path("clusters/<slug:cluster>/blacklist/open/", open_hosts, name="open-hosts"),
]
