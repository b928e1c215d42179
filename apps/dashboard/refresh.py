"""The server's side of static/js/refresh.js: an open page asks again, with the stamp it was drawn from."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase

from apps.clusters.models import Cluster

View = Callable[..., HttpResponseBase]

REDRAW_SECONDS = 30  # some of what a page shows depends on the clock alone
PATIENCE_SECONDS = 0.2
LONGEST_REST_SECONDS = 1


class Turns:
    """Refreshes get a process's spare time: under one GIL they would slow visits, edits and rounds.

    One is drawn at a time, and the next waits for as long as other threads worked meanwhile.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._rested_at = 0.0

    @contextmanager
    def take(self) -> Iterator[bool]:
        """Yields False if no turn comes in time."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        if not self._lock.acquire(timeout=PATIENCE_SECONDS):
            yield False
            return
        try:
            if self._rested_at > deadline:
                yield False
                return
            time.sleep(max(0, self._rested_at - time.monotonic()))
            before = _work_of_other_threads()
            yield True
            self._rested_at = time.monotonic() + min(_work_of_other_threads() - before, LONGEST_REST_SECONDS)
        finally:
            self._lock.release()


_turns = Turns()


def stamp_of(cluster: Cluster) -> str:
    seen = int(cluster.seen_at.timestamp()) if cluster.seen_at else 0
    return f"{cluster.stamp.hex}-{seen}-{period()}"


def shown_stamp(request: HttpRequest) -> str:
    """Empty unless the request is a refresh."""
    return request.headers.get("X-Stamp", "")


def unchanged() -> HttpResponse:
    return HttpResponse(status=204)


def in_turn(view: View) -> View:
    """A refresh that gets no turn keeps its copy and asks again, unless that copy is getting old."""

    @wraps(view)
    def queued(request: HttpRequest, **kwargs: Any) -> HttpResponseBase:
        if not shown_stamp(request).endswith((f"-{period()}", f"-{period() - 1}")):
            return view(request, **kwargs)
        with _turns.take() as granted:
            return view(request, **kwargs) if granted else unchanged()

    return queued


def period() -> int:
    """Rises by one every REDRAW_SECONDS."""
    return int(time.time() // REDRAW_SECONDS)


def _work_of_other_threads() -> float:
    return time.process_time() - time.thread_time()
