from celery import shared_task
from django.utils import timezone

from apps.storm.observe import polls


@shared_task(name="storm.find_polls")
def find_polls() -> None:
    polls.enqueue_due(timezone.now())


@shared_task(name="storm.poll")
def poll(cluster_id: int) -> None:
    polls.poll(cluster_id)
