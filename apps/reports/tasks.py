from celery import shared_task
from django.utils import timezone

from apps.reports.services import alerts, upkeep


@shared_task(name="reports.watch")
def watch() -> None:
    alerts.watch()


@shared_task(name="reports.tidy")
def tidy() -> None:
    now = timezone.now()
    upkeep.tidy_history(now)
    alerts.prune_alerts(now)
