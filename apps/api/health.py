from collections.abc import Callable

from django.contrib.auth.decorators import login_not_required
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from apps.api.failures import HEALTH_PATH, health_reply
from apps.clusters.outages.database import DISK_FULL, NO_ANSWER, is_disk_full, outage_behind
from apps.scheduling.selectors.health import why_rounds_stopped

Handler = Callable[[HttpRequest], HttpResponse]


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> HttpResponse:
    try:
        fault = DISK_FULL if is_disk_full() else why_rounds_stopped(timezone.now())
    except Error as error:
        fault = outage_behind(error) or NO_ANSWER
    return health_reply(fault)


def answer_probes(get_response: Handler) -> Handler:
    """Middleware that answers before the host is checked: a load balancer probes by address."""

    def middleware(request: HttpRequest) -> HttpResponse:
        return healthz(request) if request.path_info == HEALTH_PATH else get_response(request)

    return middleware
