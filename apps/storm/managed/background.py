"""Work that may hang on the database or the broker, done by a thread so that no reply hangs with it."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import Error, close_old_connections

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 2


class BackgroundJob:
    """Runs `work` when asked, and after each pause. Until it is started, whoever asks does the work."""

    def __init__(self, name: str, work: Callable[[], None]) -> None:
        self.name, self._work = name, work
        self._thread = threading.Thread(target=self._repeat, name=name, daemon=True)
        self._changed = threading.Condition()
        self._asked = self._answered = 0
        self._busy_since: float | None = None
        self._failing = False

    @property
    def is_behind(self) -> bool:
        """Whether its last run failed, or one that was asked for has not ended."""
        return self._failing or self._answered < self._asked

    def start(self) -> None:
        self._thread.start()

    def ask(self, *, patience: float) -> None:
        """Waits this many seconds for a new run to end, unless the present run has already taken longer."""
        if not self._thread.is_alive():
            self._attempt()
            return
        with self._changed:
            self._asked = mine = self._asked + 1
            self._changed.notify_all()
            if self._busy_since is None or time.monotonic() - self._busy_since < patience:
                self._changed.wait_for(lambda: self._answered >= mine, patience)

    def _repeat(self) -> None:
        while True:
            with self._changed:
                asked, self._busy_since = self._asked, time.monotonic()
            self._attempt()
            close_old_connections()
            with self._changed:
                self._answered, self._busy_since = asked, None
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._asked > self._answered, PAUSE_SECONDS)

    def _attempt(self) -> None:
        try:
            self._work()
        except Exception as error:
            if not self._failing:  # once for each outage
                logger.warning("Could not %s: %s", self.name, error, exc_info=not isinstance(error, Error))
            self._failing = True
        else:
            self._failing = False
