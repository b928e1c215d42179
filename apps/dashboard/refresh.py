"""The server's side of static/js/refresh.js: an open page asks again, with the stamp it was drawn from."""

import threading
import time
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from apps.clusters.models import Cluster

View = Callable[..., HttpResponseBase]

REDRAW_SECONDS = 30  # some of what a page shows depends on the clock alone
PATIENCE_SECONDS = 0.2

_drawing = threading.Lock()


def stamp_of(cluster: Cluster) -> str:
    seen = int(cluster.seen_at.timestamp()) if cluster.seen_at else 0
    return f"{cluster.stamp.hex}-{seen}-{period()}"


def shown_stamp(request: HttpRequest) -> str:
    """Empty unless the request is a refresh."""
    return request.headers.get("X-Stamp", "")


def unchanged() -> HttpResponse:
    return HttpResponse(status=204)


def in_turn(view: View) -> View:
    """A process draws one refresh at a time, and then none for as long as that one took.

    Under one GIL, open pages would otherwise crowd out visits, edits and rounds.
    A refresh that gets no turn keeps its copy and asks again, unless that copy is getting old.
    """

    @wraps(view)
    def queued(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if not shown_stamp(request).endswith((f"-{period()}", f"-{period() - 1}")):
            return view(request, **kwargs)
        if not _drawing.acquire(timeout=PATIENCE_SECONDS):
            return unchanged()
        started = time.monotonic()
        try:
            return view(request, **kwargs)
        finally:
            threading.Timer(time.monotonic() - started, _drawing.release).start()

    return queued


def period() -> int:
    """Rises by one every REDRAW_SECONDS."""
    return int(time.time() // REDRAW_SECONDS)
