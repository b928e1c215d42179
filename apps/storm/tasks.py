from celery import shared_task
from django.utils import timezone

from apps.storm.managed import recording
from apps.storm.managed.restarts import watching
from apps.storm.observe import polls, sweeps
from apps.storm.publish import services as publishing


@shared_task(name="storm.tick")
def tick() -> None:
    polls.enqueue_due_polls(timezone.now())


@shared_task(name="storm.poll")
def poll(cluster_id: int) -> None:
    polls.poll(cluster_id)


@shared_task(name="storm.sweep")
def sweep() -> None:
    """Runs on the analysis queue, so that it never holds a worker that a poll needs."""
    sweeps.sweep_due()


@shared_task(name="storm.publish_due")
def publish_due() -> None:
    publishing.publish_due()


@shared_task(name="storm.record_exchanges")
def record_exchanges(cluster_id: int) -> None:
    recording.record_exchanges(cluster_id)


@shared_task(name="storm.check_restarts")
def check_restarts() -> None:
    watching.check_all()


@shared_task(name="storm.watch")
def watch() -> None:
    """Runs on the rounds queue, so that it notices when the polls queue has stopped."""
    recording.watch(timezone.now())
    polls.watch(timezone.now())
