"""Checks the alerts from each web process too, since beat cannot report that beat is down."""

import logging
import threading
import time

from django.db import connection

from apps.reports.services.alerts import watch

logger = logging.getLogger(__name__)

PAUSE_SECONDS = 15


def start_watchdog() -> None:
    threading.Thread(target=_run, name="watchdog", daemon=True).start()


def _run() -> None:
    while True:
        time.sleep(PAUSE_SECONDS)
        try:
            watch()
        except Exception:
            logger.exception("Could not check the alerts")
        finally:
            connection.close()
