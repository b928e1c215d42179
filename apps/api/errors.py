"""Every error has one shape: `code`, `detail`, and the `field` at fault or null."""

from collections.abc import Iterator
from typing import Any

from django.core import exceptions as django
from django.http import Http404
from rest_framework import exceptions
from rest_framework.renderers import JSONRenderer
from rest_framework.response import Response

from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.engine.validation import InputError
from apps.scheduling.services.changes import StaleGuarantee, VictimsDiffer
from apps.scheduling.turns import Busy
from apps.storm.managed.exchange import PolicyTooOld


class Conflicting(exceptions.APIException):
    status_code = 409
    default_code = "conflict"


class OtherVictims(Conflicting):
    default_code = "evictions_differ"


class OtherVersion(Conflicting):
    default_code = "stale"


class Stale(exceptions.APIException):
    status_code = 412
    default_code = "stale"


class TooLarge(exceptions.APIException):
    status_code = 413
    default_code = "too_large"


class TooBusy(exceptions.APIException):
    status_code = 429
    default_code = "throttled"

    def __init__(self, busy: Busy) -> None:
        super().__init__(str(busy))
        self.wait = busy.seconds  # DRF sends it as Retry-After


class Unavailable(exceptions.APIException):
    status_code = 503
    default_code = "unavailable"


def error_body(code: str, detail: str, field: str | None = None) -> dict[str, Any]:
    return {"code": code, "detail": detail, "field": field}


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    # Imported late: that module reads the settings that name this one.
    from rest_framework.views import exception_handler

    error = _translate(error)
    response = exception_handler(error, context)
    if response is not None and isinstance(error, exceptions.APIException):
        faults = list(_flatten(error.detail, ""))
        detail = " ".join(f"{path}: {message}" if path else message for path, message in faults[:20])
        response.data = error_body(error.default_code, detail, faults[0][0] or None)
        # An error is JSON even when the caller asked for another format.
        context["request"].accepted_renderer = renderer = JSONRenderer()
        context["request"].accepted_media_type = renderer.media_type
    return response


def _translate(error: Exception) -> Exception:
    match error:
        case InputError():
            return exceptions.ValidationError({error.path: error.cause})
        case Busy():
            return TooBusy(error)
        case PolicyTooOld():
            return Unavailable(str(error))
        case VictimsDiffer():
            return OtherVictims(str(error))
        case StaleGuarantee():
            return OtherVersion(str(error))
        case Conflict():
            return Conflicting(str(error))
        case Http404() | Cluster.DoesNotExist():
            return exceptions.NotFound(str(error))
        case django.PermissionDenied():
            return exceptions.PermissionDenied(str(error) or None)
        case django.RequestDataTooBig():
            return TooLarge("The body is larger than the limit of 4 MB.")
        case django.TooManyFieldsSent():
            return exceptions.ValidationError("Too many parameters.")
        case exceptions.ParseError():
            return exceptions.ValidationError(error.detail)
    return error


def _flatten(detail: object, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(detail, dict):
        for key, inner in detail.items():
            step = f"[{key}]" if isinstance(key, int) else "" if key == "non_field_errors" else f".{key}"
            yield from _flatten(inner, (path + step).lstrip("."))
    elif isinstance(detail, list):
        for index, inner in enumerate(detail):
            yield from _flatten(inner, path if isinstance(inner, str) else f"{path}[{index}]")
    else:
        yield path, str(detail).encode(errors="replace").decode()
