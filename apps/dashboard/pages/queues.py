from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from apps.clusters.filters import TopologyFilter
from apps.clusters.models import Cluster
from apps.clusters.selectors import lists
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.forms.filters import filter_bar
from apps.dashboard.tables.queues import queue_context


@cluster_page()
def queues(request: PageRequest, cluster: Cluster) -> HttpResponse:
    owners = cluster.tenants.values_list("name", flat=True)
    bar = filter_bar(TopologyFilter, request, lists.topologies(cluster), search=None, owner=owners)
    bar.form.fields["owner"].label = "Tenant"
    context = {"cluster": cluster, "filters": bar.form, **queue_context(request, cluster, bar.qs)}
    return render(request, "queues/index.html", context)


urlpatterns = [path("clusters/<slug:cluster>/queues/", queues, name="queues")]
