from celery import shared_task

from apps.storm.publish import services


@shared_task(name="storm.publish_due")
def publish_due() -> None:
    services.publish_due()
