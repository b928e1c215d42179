"""The Celery app: which queue runs each task, and what beat ticks."""

import os
from typing import Any

from celery import Celery
from celery.signals import worker_init

from scheduler_site import postgresql
from scheduler_site.collector import calm_collector

# Every entry point imports this package first.
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "scheduler_site.settings")

app = Celery("fairweather")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()


@worker_init.connect
def on_worker_init(**_: Any) -> None:
    calm_collector()
    postgresql.serving.set()


def every(seconds: float, task: str) -> dict[str, Any]:
    # A tick that waited long is dropped: the next one finds the same work.
    return {task: {"task": task, "schedule": seconds, "options": {"expires": max(10, seconds)}}}


app.conf.task_default_queue = "analysis"
app.conf.task_routes = {
    "scheduling.tick": {"queue": "rounds"},
    "scheduling.run_round": {"queue": "rounds"},
    "scheduling.advance_maintenances": {"queue": "rounds"},
    "storm.record_exchanges": {"queue": "rounds"},
    "storm.watch": {"queue": "rounds"},
    "mesos.watch": {"queue": "rounds"},
    "storm.sweep": {"queue": "analysis"},
    "storm.*": {"queue": "polls"},
    "mesos.*": {"queue": "polls"},
}
app.conf.beat_schedule = {
    **every(1, "scheduling.tick"),
    **every(1, "mesos.tick"),
    **every(1, "storm.tick"),
    **every(2, "storm.publish_due"),
    **every(2, "storm.check_restarts"),
    **every(5, "storm.watch"),
    **every(5, "storm.sweep"),
    **every(5, "mesos.watch"),
    **every(5, "reports.watch"),
    **every(5, "paging.send_due"),
    **every(5, "measurements.roll_up"),
    **every(3600, "measurements.expire"),
    **every(60, "scheduling.refresh_traffic"),
    **every(3600, "reports.tidy"),
    **every(3600, "scheduling.prune_rounds"),
    **every(3600, "accounts.prune_sessions"),
}
