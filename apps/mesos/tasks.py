from celery import shared_task
from django.utils import timezone

from apps.mesos.services import polls


@shared_task(name="mesos.tick")
def tick() -> None:
    polls.enqueue_due_polls(timezone.now())


@shared_task(name="mesos.poll")
def poll(cluster_id: int) -> None:
    polls.poll(cluster_id)


@shared_task(name="mesos.watch")
def watch() -> None:
    """Runs on the rounds queue, so that it notices when the polls queue has stopped."""
    polls.watch(timezone.now())
