"""Keeps previews and analyses from taking all of a process's web threads, or its interpreter's time."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from apps.clusters.errors import Conflict

AT_ONCE = 2  # more would finish no sooner under one GIL; one would make a small cluster wait for a large
IN_LINE = 8  # counting those that are being planned: half of the web threads
PATIENCE_SECONDS = 15
WAITING = 4  # requests that wait for an analysis: each holds a web thread

_turns = threading.BoundedSemaphore(AT_ONCE)
_places = threading.BoundedSemaphore(IN_LINE)
_waiters = threading.BoundedSemaphore(WAITING)


class Busy(Conflict):
    detail = "Too many previews are being worked out. Try again in a moment."
    seconds = 1  # after which to try again

    def __init__(self) -> None:
        super().__init__(self.detail)


@contextmanager
def turn() -> Iterator[None]:
    """Raises Busy at once if the line is full, or after waiting in it too long."""
    with _holding(_places, 0), _holding(_turns, PATIENCE_SECONDS):
        yield


def turn_to_wait() -> AbstractContextManager[None]:
    """Raises Busy at once if too many are waiting already."""
    return _holding(_waiters, 0)


@contextmanager
def _holding(semaphore: threading.Semaphore, patience: float) -> Iterator[None]:
    if not semaphore.acquire(timeout=patience):
        raise Busy
    try:
        yield
    finally:
        semaphore.release()
