"""Tells the webhook when an alert starts and when it ends. The database records what is still to be sent."""

import html
import logging
import time
from datetime import datetime, timedelta
from typing import Any

import httpx
from django.conf import settings
from django.db.models import Q
from msgspec import to_builtins

from apps.reports.models import Alert, Watch

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 5
SENDING_SECONDS = 20  # well inside the lease; the rest go with the next check
RETRY = timedelta(seconds=15)


def send_unsent(now: datetime) -> None:
    unsent = Alert.objects.filter(
        Q(started_at__isnull=False, start_sent=False) | Q(ended_at__isnull=False, end_sent=False)
    )
    if not (settings.ALERT_WEBHOOK and unsent.exists()):
        Watch.objects.exclude(webhook_fault="").update(webhook_fault="")  # nothing will be tried again
    if not unsent.exists():
        return
    if not settings.ALERT_WEBHOOK:
        # So that a webhook set up later is not told of alerts that are long over.
        unsent.filter(ended_at__isnull=False).update(start_sent=True, end_sent=True)
    elif Watch.objects.exclude(
        retry_at__gt=now, retry_at__lte=now + RETRY
    ).exists():  # later: the clock went back
        if fault := _send_all(list(unsent.order_by("pk")[:1000])):
            logger.warning("%s", fault)
        Watch.objects.update(webhook_fault=fault, retry_at=now + RETRY if fault else now)


def _send_all(alerts: list[Alert]) -> str:
    """Why it stopped early, in words that leave out the URL, which is often a secret."""
    deadline = time.monotonic() + SENDING_SECONDS
    try:
        with httpx.Client(timeout=TIMEOUT_SECONDS) as client:
            for alert in alerts:
                if not alert.start_sent:
                    _send(client, alert, "started")
                    Alert.objects.filter(pk=alert.pk).update(start_sent=True)
                if alert.ended_at:
                    _send(client, alert, "ended")
                    Alert.objects.filter(pk=alert.pk).update(end_sent=True)
                if time.monotonic() > deadline:
                    break
    except httpx.HTTPStatusError as error:
        return f"The alert webhook answered {error.response.status_code}."
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"The alert webhook could not be reached ({type(error).__name__})."
    return ""


def _send(client: httpx.Client, alert: Alert, event: str) -> None:
    # Streamed, so that the reply's body is never read.
    with client.stream("POST", settings.ALERT_WEBHOOK, json=to_builtins(_message(alert, event))) as response:
        response.raise_for_status()


def _message(alert: Alert, event: str) -> dict[str, Any]:
    ended_at = alert.ended_at if event == "ended" else None
    line = f"[{alert.cluster_name or 'Fairweather'}] {'Over: ' if ended_at else ''}{alert.summary}"
    return {
        "id": alert.pk,
        "event": event,
        "kind": alert.kind,
        "cluster": alert.cluster_name or None,
        "subject": alert.subject or None,
        "summary": alert.summary,
        "since": alert.since,
        "ended_at": ended_at,
        "text": html.escape(line, quote=False),  # chat services read <…> as a link or a mention
    }
