"""A topology's page, and submitting, editing and killing one."""

from collections import Counter
from typing import Any

from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import path, reverse
from django.views.decorators.http import require_POST

from apps.clusters.filters import TimeRangeForm
from apps.clusters.models import Cluster, Topology
from apps.clusters.selectors import lists
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.charts.usage import racks_chart
from apps.dashboard.editing import apply_changes
from apps.dashboard.forms.base import form_page, submit
from apps.dashboard.forms.filters import range_bar
from apps.dashboard.forms.topologies import DefinitionForm, PipelineForm, PriorityForm
from apps.dashboard.markup import url_of
from apps.dashboard.tables.workers import WorkerTable
from apps.engine.changes import Kill
from apps.engine.submission import submission_refusal
from apps.scheduling.selectors import history
from apps.storm.observe.selectors import with_storm_report

ROWS = 20


@cluster_page()
def topology(request: PageRequest, cluster: Cluster, key: str) -> HttpResponse:
    found = with_storm_report(lists.topologies(cluster), cluster=cluster).filter(key=key).first()
    filters = range_bar(TimeRangeForm(request.GET))
    moments = history.timeline(cluster, key, filters.during) if filters.during else []
    timeline = Paginator(moments, ROWS).get_page(request.GET.get("timeline-page"))
    context: dict[str, Any] = {"cluster": cluster, "key": key, "timeline": timeline, "filters": filters}
    if not found:
        if not (moments or history.timeline(cluster, key)):
            raise Http404
        return render(request, "topologies/gone.html", context)
    form = PriorityForm(request, cluster, found)
    if response := submit(request, form, next_url=url_of(cluster, "topology", key)):
        return response
    may_act = request.user.may_act_for(found.owner)
    workers = found.workers.select_related("supervisor").order_by(
        "supervisor__host", "supervisor__key", "port"
    )
    context |= {
        "topology": found,
        "definition": found.definition,
        "submission_refusal": None if cluster.traits.live else submission_refusal(found.definition),
        "components": Paginator(_components(found), ROWS).get_page(request.GET.get("components-page")),
        "workers": WorkerTable(
            request,
            cluster,
            workers,
            per_page=ROWS,
            prefix="workers-",
            exclude=("supervisor", "topology", "owner", "free"),
        ),
        "racks_chart": racks_chart(found),
        "not_isolated": found.pool == "default" and cluster.tenants.get(name=found.owner).has_pool,
        "priority_form": form if may_act and not cluster.storm_schedules else None,
        "may_edit": may_act and not cluster.traits.live,
    }
    return render(request, "topologies/topology.html", context)


def _components(topology: Topology) -> list[dict[str, Any]]:
    components = topology.definition.components
    placed = Counter({c.id: c.executors for c in components} if topology.state == "running" else {})
    if topology.degraded:
        for executors in topology.workers.values_list("executors", flat=True):
            placed.update(executors)
    return [{"spec": component, "placed": placed[component.id]} for component in components]


@cluster_page()
def submit_topology(request: PageRequest, cluster: Cluster) -> HttpResponse:
    if not (request.may.operate or request.user.tenant):
        raise PermissionDenied("This needs the operator role, or an account tied to a tenant.")
    as_json = "json" in request.GET
    form = DefinitionForm(request, cluster) if as_json else PipelineForm(request, cluster)
    queues = reverse("dashboard:queues", args=[cluster.name])
    return submit(request, form, next_url=queues) or form_page(
        request,
        form,
        cluster=cluster,
        template="form_page.html" if as_json else "topologies/submit.html",
        title="Submit a topology",
        button="Submit",
        back=queues,
    )


@cluster_page()
def edit_topology(request: PageRequest, cluster: Cluster, key: str) -> HttpResponse:
    found = get_object_or_404(cluster.topologies, key=key)
    if not request.user.may_act_for(found.owner):
        raise PermissionDenied("This needs the operator role, or an account tied to the topology's tenant.")
    form, back = DefinitionForm(request, cluster, found), url_of(cluster, "topology", key)
    return submit(request, form, next_url=back) or form_page(
        request,
        form,
        cluster=cluster,
        title=f"Edit {found.name}",
        lede="Workers that the new definition could not have started are restarted.",
        button="Save",
        back=back,
    )


@require_POST
@cluster_page()
def kill(request: PageRequest, cluster: Cluster, key: str) -> HttpResponse:
    found = get_object_or_404(cluster.topologies, key=key)
    queues = reverse("dashboard:queues", args=[cluster.name])
    return apply_changes(request, cluster, [Kill(key)], done=f"Killed {found.name}.", next_url=queues)


urlpatterns = [
    path("clusters/<slug:cluster>/queues/submit/", submit_topology, name="submit"),
    path("clusters/<slug:cluster>/topologies/<name:key>/edit/", edit_topology, name="edit-topology"),
    path("clusters/<slug:cluster>/topologies/<name:key>/kill/", kill, name="kill"),
    path("clusters/<slug:cluster>/topologies/<name:key>/", topology, name="topology"),
]
