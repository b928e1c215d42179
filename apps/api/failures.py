"""Errors that no view answers: JSON below /api/, a page elsewhere."""

import errno
import sys

from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import BadRequest, DisallowedHost, RequestDataTooBig
from django.http import HttpRequest, HttpResponse, HttpResponsePermanentRedirect, JsonResponse
from django.template.loader import render_to_string
from django.views.decorators.csrf import csrf_exempt

from apps.api.errors import error_body
from apps.api.writes import outcome
from apps.clusters.outages.database import outage_behind

HEALTH_PATH = "/healthz"
TITLES = {
    400: "Bad request",
    404: "Not found",
    413: "Too large",
    429: "Too many attempts",
    500: "Server error",
    503: "Not answering",
}


def failure(
    request: HttpRequest, status: int, code: str, detail: str, field: str | None = None
) -> HttpResponse:
    if request.path_info == HEALTH_PATH:
        return health_reply(detail, status)
    if request.path.startswith("/api/"):
        return JsonResponse(error_body(code, detail, field), status=status)
    # Without the request: the database may be what failed.
    return HttpResponse(
        render_to_string("failure.html", {"title": TITLES[status], "detail": detail}), status=status
    )


def health_reply(fault: str | None, status: int = 503) -> HttpResponse:
    body = {"status": "failing" if fault else "ok", "detail": fault}
    response = JsonResponse(body, status=status if fault else 200)
    response["Content-Length"] = len(response.content)
    return response


def try_later(request: HttpRequest, status: int, code: str, detail: str, *, seconds: int) -> HttpResponse:
    response = failure(request, status, code, detail)
    response["Retry-After"] = seconds
    return response


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return failure(request, 400, "invalid", "This host name is not listed in FAIRWEATHER_HOSTS.")
    if isinstance(exception, RequestDataTooBig):
        return failure(request, 413, "too_large", "The form is larger than the limit of 4 MB.")
    if isinstance(exception, BadRequest):
        return failure(request, 400, "invalid", str(exception))
    return failure(request, 400, "invalid", "The request is malformed or too large.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return failure(request, 404, "not_found", "There is nothing at this address. It may have been removed.")


@csrf_exempt
@login_not_required
def add_slash(request: HttpRequest) -> HttpResponse:
    """Django's own 301 would make a client repeat its POST as a GET, which succeeds and changes nothing."""
    return HttpResponsePermanentRedirect(
        request.get_full_path(force_append_slash=True), preserve_request=True
    )


def server_error(request: HttpRequest) -> HttpResponse:
    error = sys.exception()  # Django calls this while it handles the error, from a view or any middleware
    is_full = isinstance(error, OSError) and error.errno == errno.ENOSPC
    if cause := outage_behind(error) or (is_full and "The server's disk is full."):
        return try_later(request, 503, "unavailable", f"{cause} {outcome(request, error)}", seconds=5)
    return failure(request, 500, "server_error", "The server failed. Its log has the cause.")


def locked_out(request: HttpRequest, *attempt: object) -> HttpResponse:
    return failure(request, 429, "throttled", "Too many wrong passwords. Try again in five minutes.")
