from typing import Any, cast

from django.http import HttpResponse
from django.utils import timezone
from rest_framework.renderers import BaseRenderer, JSONRenderer
from rest_framework.request import Request
from rest_framework.views import APIView

from apps.accounts.models import Principal
from apps.reports.selectors.metrics import metrics_text

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"


class Metrics(APIView):
    """Prometheus's text format, for any token or account."""

    schema = None
    open_to_limited = True

    def perform_content_negotiation(self, request: Request, force: bool = False) -> tuple[BaseRenderer, str]:
        # Scrapers ask for many formats, and all of them read this one. Only an error is rendered.
        return JSONRenderer(), JSONRenderer.media_type

    def get(self, request: Request, **kwargs: Any) -> HttpResponse:
        principal = cast(Principal, request.user)
        only = {cluster.name for cluster in principal.clusters()} if principal.limited else None
        return HttpResponse(metrics_text(timezone.now(), only), content_type=CONTENT_TYPE)
