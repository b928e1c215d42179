from celery import shared_task
from django.utils import timezone

from apps.measurements.services import rolling_up


@shared_task(name="measurements.roll_up")
def roll_up() -> None:
    rolling_up.roll_up_due(timezone.now())


@shared_task(name="measurements.expire")
def expire() -> None:
    rolling_up.expire(timezone.now())
