from celery import shared_task
from django.utils import timezone

from apps.storm.managed import recording


@shared_task(name="storm.record_exchanges")
def record_exchanges(cluster_id: int) -> None:
    recording.record_exchanges(cluster_id)


@shared_task(name="storm.watch_plugins")
def watch_plugins() -> None:
    recording.watch(timezone.now())
