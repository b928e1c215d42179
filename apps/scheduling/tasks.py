from celery import shared_task
from django.utils import timezone

from apps.scheduling.services import records, rounds, ticks


@shared_task(name="scheduling.run_round")
def run_round(cluster_id: int) -> None:
    rounds.run_round(cluster_id)


@shared_task(name="scheduling.tick")
def tick() -> None:
    ticks.tick(timezone.now())


@shared_task(name="scheduling.prune_rounds")
def prune_rounds() -> None:
    records.prune_rounds()
