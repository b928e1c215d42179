from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path

from apps.clusters.models import Cluster
from apps.clusters.selectors.fragmentation import fragmentation
from apps.dashboard import text
from apps.dashboard.access import PageRequest, cluster_page
from apps.dashboard.charts.hosts import stranded_chart
from apps.dashboard.forms.hosts import ExecutorForm
from apps.engine import units


@cluster_page()
def fragmentation_page(request: PageRequest, cluster: Cluster) -> HttpResponse:
    form = ExecutorForm(request.GET)
    form.is_valid()
    found = fragmentation(cluster, **form.cleaned_data)
    for resource, field in form.fields.items():
        field.widget.attrs["placeholder"] = units.amount(resource, getattr(found.executor, resource))
    context = {
        "cluster": cluster,
        "filters": form,
        "found": found,
        "charts": [stranded_chart(found.racks, resource) for resource in text.RESOURCES],
    }
    return render(request, "hosts/fragmentation.html", context)


urlpatterns = [path("clusters/<slug:cluster>/fragmentation/", fragmentation_page, name="fragmentation")]
