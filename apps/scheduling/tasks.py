from celery import shared_task
from django.utils import timezone

from apps.scheduling.maintenance import progress
from apps.scheduling.services import analyses, records, rounds, ticks, traffic


@shared_task(name="scheduling.run_round")
def run_round(cluster_id: int) -> None:
    rounds.run_round(cluster_id)


@shared_task(name="scheduling.tick")
def tick() -> None:
    ticks.tick(timezone.now())


@shared_task(name="scheduling.advance_maintenances")
def advance_maintenances(cluster_id: int) -> None:
    progress.advance(cluster_id)


@shared_task(name="scheduling.prune_rounds")
def prune_rounds() -> None:
    records.prune_rounds()


@shared_task(name="scheduling.analyse")
def analyse(cluster_id: int, kind: str, subject: str) -> None:
    analyses.run_analysis(cluster_id, kind, subject)


@shared_task(name="scheduling.refresh_traffic")
def refresh_traffic() -> None:
    traffic.refresh_due(timezone.now())
