"""Tells the scheduler that something has changed."""

import logging
from typing import Any

from celery import current_app
from django.db import transaction
from django.db.models import F, Value
from django.db.models.functions import Coalesce
from django.utils import timezone
from redis import RedisError

from apps.clusters.models import Cluster
from apps.clusters.outages.redis import RedisAway, asking_redis

logger = logging.getLogger(__name__)


def request_round(*, cluster: Cluster, trigger: str) -> None:
    Cluster.objects.filter(pk=cluster.pk).update(
        revision=F("revision") + 1,
        trigger=trigger[:400],
        due_since=Coalesce("due_since", Value(timezone.now())),
    )
    cluster.refresh_from_db(fields=["revision", "trigger", "due_since"])
    if not cluster.traits.fed_by_plugin:
        enqueue("scheduling.run_round", cluster.pk)


def enqueue(task: str, *args: Any) -> None:
    """Sends a task on commit. A broker that is down fails no request: a tick finds what is due."""

    def send() -> None:
        try:
            with asking_redis():
                current_app.send_task(task, args, ignore_result=True)
        except RedisAway:
            pass
        except RedisError as error:
            logger.warning("Could not enqueue %s: %s", task, error)

    transaction.on_commit(send)
