"""Checks the alerts from each web process too, since beat cannot report that beat is down."""

import logging
import threading
import time
from collections.abc import Callable

from django.db import connection

from apps.reports.services.alerts import watch

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 15


def start_watchdog(*others: Callable[[], object]) -> None:
    """The other jobs get a thread each too, so that a slow webhook delays none of them."""
    for job in (watch, *others):
        threading.Thread(target=_run, args=[job], name=f"watchdog-{job.__name__}", daemon=True).start()


def _run(job: Callable[[], object]) -> None:
    while True:
        time.sleep(PAUSE_SECONDS)
        try:
            job()
        except Exception:
            logger.exception("Could not check or send the alerts")
        finally:
            connection.close()
