from celery import shared_task

from apps.paging.services.delivery import send_due


@shared_task(name="paging.send_due")
def send() -> None:
    send_due()
