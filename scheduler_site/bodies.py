"""Makes the two web servers hand over a request's body alike."""

import errno
from collections.abc import Callable

from django.core.handlers.wsgi import LimitedStream
from django.http import HttpRequest, HttpResponse

from apps.api.failures import failure
from apps.api.uploads import spooled
from scheduler_site.middleware import MAX_REQUEST

Handler = Callable[[HttpRequest], HttpResponse]


def measure_chunked_bodies(get_response: Handler) -> Handler:
    """gunicorn gives a chunked body no length, and Django would take it as empty. waitress gives one."""

    def middleware(request: HttpRequest) -> HttpResponse:
        meta = request.META
        if "HTTP_TRANSFER_ENCODING" not in meta or not meta.get("wsgi.input_terminated"):
            return get_response(request)
        try:
            body, size = spooled(meta["wsgi.input"], most=MAX_REQUEST)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise
            return failure(request, 400, "invalid", "The chunked body is malformed or cut short.")
        with body:
            meta["CONTENT_LENGTH"] = str(size)
            request._stream = LimitedStream(body, size)  # type: ignore[assignment, arg-type]
            return get_response(request)

    return middleware
