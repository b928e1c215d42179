from django.http import HttpResponse
from django.urls import path
from django.utils.html import escape

from apps.dashboard.access import PageRequest, page
from apps.dashboard.forms.amounts import CpuField, MemoryField


@page(open_to_limited=True)
def echo(request: PageRequest) -> HttpResponse:
    """How what is being typed into the input named by `field` is read."""
    field = CpuField() if request.GET.get("resource") == "cpu" else MemoryField()
    return HttpResponse(escape(field.echo(request.GET.get(request.GET.get("field", "")))))


urlpatterns = [path("amount/", echo, name="amount")]
