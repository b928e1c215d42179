"""The lease under which a cluster's outside system is polled by one worker at a time."""

import uuid
from datetime import datetime, timedelta
from typing import Any, Self

from django.apps import apps
from django.db import models
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.clusters.models import Cluster

# A poll this far behind its time is not merely slow.
OVERDUE = timedelta(seconds=30)
NOT_POLLED = "Polls have stopped: see the workers of the polls queue."


class Superseded(Exception):
    """The settings changed, or the lease passed to another worker, during this poll."""


class Polled(models.Model):
    """A subclass has one row for a cluster, with the fields `cluster` and `next_poll_at`."""

    lease = models.UUIDField(null=True)
    lease_expires = models.DateTimeField(null=True)

    class Meta:
        abstract = True

    @classmethod
    def due(cls, now: datetime) -> QuerySet[Self]:
        """Those whose poll is due, and is being made by nobody."""
        return cls._default_manager.filter(
            Q(lease=None) | Q(lease_expires__lte=now), Q(next_poll_at__lte=now)
        )

    @classmethod
    def claim(cls, cluster_id: int, length: timedelta) -> Self | None:
        now, lease = timezone.now(), uuid.uuid4()
        # No join here: PostgreSQL rechecks the conditions of a waiting UPDATE only on the table it changes.
        if not cls.due(now).filter(Q(cluster_id=cluster_id)).update(lease=lease, lease_expires=now + length):
            return None
        return cls._default_manager.select_related("cluster").filter(lease=lease).first()

    def held(self) -> QuerySet[Self]:
        """This row, unless its lease has been taken."""
        return type(self)._default_manager.filter(pk=self.pk, lease=self.lease)

    def renew(self, length: timedelta) -> None:
        """Raises Superseded. Call it under the cluster's lock, before each write."""
        if not self.held().update(lease_expires=timezone.now() + length):
            raise Superseded

    def release(self, **values: Any) -> None:
        self.held().update(lease=None, lease_expires=None, **values)


def release_every_lease() -> None:
    """Those of rounds too. It is for a process that knows that no other is running."""
    for model in apps.get_models():
        if issubclass(model, Cluster | Polled):
            model._default_manager.update(lease=None, lease_expires=None)
