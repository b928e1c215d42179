"""A web process's threads, of which two are kept for Nimbus."""

import threading
import time

PLACES = 16  # previews may hold 8, and waits for remedies 4
WEB_THREADS = PLACES + 2
STALLED_SECONDS = 1


class Places:
    """Lets PLACES requests run at once. Others wait for as long as those keep finishing."""

    def __init__(self) -> None:
        self._free = threading.Semaphore(PLACES)
        self._moved_at = time.monotonic()

    def take(self) -> bool:
        while not self._free.acquire(timeout=self._patience()):
            if not self._patience():
                return False
        self._moved_at = time.monotonic()
        return True

    def give_back(self) -> None:
        self._moved_at = time.monotonic()
        self._free.release()

    def _patience(self) -> float:
        return max(0, self._moved_at + STALLED_SECONDS - time.monotonic())
