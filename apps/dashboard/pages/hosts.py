"""The map of hosts, a host's page, and edits to supervisors."""

from django import forms
from django.core.exceptions import BadRequest
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.accounts.models import Role
from apps.clusters.errors import Conflict
from apps.clusters.filters import SupervisorFilter
from apps.clusters.models import Cluster
from apps.clusters.selectors import closures, lists
from apps.clusters.selectors.hosts import loads, pool_sizes
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.addresses import previous_url
from apps.dashboard.charts import hostmap
from apps.dashboard.editing import apply_changes
from apps.dashboard.forms.base import form_page, submit
from apps.dashboard.forms.filters import filter_bar
from apps.dashboard.forms.hosts import CloseHostForm, SlotForm, SupervisorsForm
from apps.dashboard.markup import url_of
from apps.dashboard.tables.hosts import SupervisorTable
from apps.dashboard.tables.workers import WorkerTable
from apps.engine.changes import FreeSlot, RemoveSupervisor


@cluster_page()
def hosts(request: PageRequest, cluster: Cluster) -> HttpResponse:
    pools = pool_sizes(cluster)
    racks = cluster.supervisors.values_list("rack", flat=True).distinct()
    by_pool = {"pool": [pool.pool for pool in pools]} if pools else {}
    supervisors = lists.supervisors(cluster)
    bar = filter_bar(SupervisorFilter, request, supervisors, search=None, rack=racks, status=None, **by_pool)
    found, totals = bar.qs, cluster.totals
    measures = hostmap.MEASURES | ({"": "Slots", "slots": None} if pools else {})
    bar.form.fields["by"] = forms.ChoiceField(
        label="Colour by", choices=[item for item in measures.items() if item[1]], required=False
    )
    measure = request.GET.get("by", "")
    hidden = {"pool": not pools, "key": totals.supervisors == totals.hosts}
    context = {
        "cluster": cluster,
        "totals": totals,
        "filters": bar.form,
        "pools": pools,
        "map": hostmap.host_map(cluster, found, measure if measure in hostmap.MEASURES else ""),
        "legend": hostmap.LEGEND,
        "table": SupervisorTable(
            request, cluster, found, per_page=25, exclude=[name for name, hide in hidden.items() if hide]
        ),
    }
    return render(request, "hosts/index.html", context)


@cluster_page()
def host(request: PageRequest, cluster: Cluster, name: str) -> HttpResponse:
    supervisors = lists.supervisors(cluster).filter(host=name)
    load = next(iter(loads(supervisors, by="host")), None)
    closure = closures.closed_hosts(cluster).filter(host=name).first()
    suspect = next((one for one in closures.suspects(cluster) if one.host == name), None)
    if not (load or closure or suspect):
        raise Http404
    form = CloseHostForm(request, cluster, name, closure)
    if response := submit(request, form, next_url=url_of(cluster, "host", name)):
        return response
    workers = cluster.workers.filter(supervisor__in=supervisors).select_related("supervisor", "topology")
    hidden = {
        "host": True,
        "rack": True,
        "supervisor": len(supervisors) == 1,
        "free": not request.may.free_slots,
    }
    context = {
        "cluster": cluster,
        "host": name,
        "load": load,
        "supervisors": supervisors,
        "closure": closure,
        "suspect": suspect,
        "stuck": [worker for worker in closures.stuck_workers(cluster) if worker.host == name],
        "form": form,
        "workers": WorkerTable(
            request,
            cluster,
            workers.defer("topology__spec").order_by("supervisor__key", "port"),
            exclude=[column for column, hide in hidden.items() if hide],
            empty_text="No workers are on this host.",
        ),
    }
    return render(request, "hosts/host.html", context)


@require_POST
@cluster_page(Role.OPERATOR)
def free_slot(request: PageRequest, cluster: Cluster) -> HttpResponse:
    form = SlotForm(request.POST)
    if not form.is_valid():
        raise BadRequest("A slot is a supervisor and a port.")
    slot = FreeSlot(**form.cleaned_data)
    worker = cluster.workers.filter(supervisor__key=slot.supervisor, port=slot.port)
    if (shown := request.POST.get("topology")) and shown not in worker.values_list(
        "topology__key", flat=True
    ):
        raise Conflict(f"That worker has left {slot.supervisor}:{slot.port} meanwhile. Nothing was changed.")
    back = previous_url(request, default=reverse("dashboard:hosts", args=[cluster.name]))
    return apply_changes(
        request, cluster, [slot], done=f"Freed slot {slot.supervisor}:{slot.port}.", next_url=back
    )


@cluster_page(Role.OPERATOR)
def add_supervisors(request: PageRequest, cluster: Cluster) -> HttpResponse:
    form, back = SupervisorsForm(request, cluster), reverse("dashboard:hosts", args=[cluster.name])
    return submit(request, form, next_url=back) or form_page(
        request, form, cluster=cluster, title="Add supervisors", button="Add", back=back
    )


@require_POST
@cluster_page(Role.OPERATOR)
def remove_supervisor(request: PageRequest, cluster: Cluster, key: str) -> HttpResponse:
    back = reverse("dashboard:hosts", args=[cluster.name])
    return apply_changes(request, cluster, [RemoveSupervisor(key)], done=f"Removed {key}.", next_url=back)


urlpatterns = [
    path("clusters/<slug:cluster>/hosts/", hosts, name="hosts"),
    path("clusters/<slug:cluster>/hosts/<name:name>/", host, name="host"),
    path("clusters/<slug:cluster>/supervisors/add/", add_supervisors, name="add-supervisors"),
    path("clusters/<slug:cluster>/supervisors/free-slot/", free_slot, name="free-slot"),
    path(
        "clusters/<slug:cluster>/supervisors/<name:key>/remove/", remove_supervisor, name="remove-supervisor"
    ),
]
