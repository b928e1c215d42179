from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.http import HttpRequest, JsonResponse
from django.utils import timezone
from django.views.decorators.http import require_safe

from apps.scheduling.selectors.health import why_rounds_stopped


@login_not_required
@require_safe
def healthz(request: HttpRequest) -> JsonResponse:
    try:
        fault = why_rounds_stopped(timezone.now())
    except DatabaseError:
        fault = "The database does not answer."
    return JsonResponse(
        {"status": "failing" if fault else "ok", "detail": fault}, status=503 if fault else 200
    )
