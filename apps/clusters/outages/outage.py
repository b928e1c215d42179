import logging
import threading
import time
from collections.abc import Callable

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 0.25


class Outage:
    """Whether a server has stopped answering this process. One thread asks it until it answers again.

    While that lasts, callers should fail at once, so that they do not each wait for a time-out.
    """

    def __init__(self, server: str, answers: Callable[[], bool]) -> None:
        self.server, self._answers = server, answers
        self._thread = threading.Thread()
        self._starting = threading.Lock()
        self._confirmed = False

    @property
    def is_on(self) -> bool:
        """False for the thread that asks, and in a forked child, which has no such thread."""
        return self._confirmed and self._thread.is_alive() and self._thread is not threading.current_thread()

    def suspect(self) -> None:
        """The outage begins if the server does not answer either of two questions."""
        with self._starting:
            if not self._thread.is_alive():
                self._confirmed = False
                self._thread = threading.Thread(target=self._ask, name=f"ask {self.server}", daemon=True)
                self._thread.start()

    def begin(self, cause: str) -> None:
        self.suspect()
        if not self._confirmed:
            self._confirmed = True
            logger.warning("%s does not answer: %s", self.server, cause)

    def _ask(self) -> None:
        # One failure may only mean that this process was itself held up.
        if not self._answers():
            while not self._answers():
                self.begin("two new connections timed out")
                time.sleep(PAUSE_SECONDS)
        if self._confirmed:
            logger.warning("%s answers again.", self.server)
