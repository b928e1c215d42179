"""What polls of Storm and of Mesos share: when one is due, and who is making it."""

from datetime import datetime, timedelta
from typing import Self

from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.clusters import leases
from apps.clusters.store.stamps import unshown

# A poll this far behind its time is not merely slow.
OVERDUE = timedelta(seconds=30)
NOT_POLLED = "Polls have stopped: see the workers of the polls queue."


class Superseded(Exception):
    """The settings changed, or the lease passed to another worker, during this poll."""


class Polled(leases.Leased):
    """A subclass has one row for a cluster, with the fields `cluster` and `next_poll_at`."""

    class Meta:
        abstract = True

    @classmethod
    def due(cls, now: datetime) -> QuerySet[Self]:
        """Those whose poll is due, and is being made by nobody."""
        return cls._default_manager.filter(leases.is_free(now), Q(next_poll_at__lte=now))

    @classmethod
    def claim(cls, cluster_id: int, length: timedelta) -> Self | None:
        now = timezone.now()
        held = leases.claim(cls.due(now).filter(Q(cluster_id=cluster_id)), length, now)
        return None if held is None else held.select_related("cluster").first()

    def held(self) -> QuerySet[Self]:
        """This row, unless its lease has been taken."""
        return type(self)._default_manager.filter(pk=self.pk, lease=self.lease)

    def renew(self, length: timedelta) -> None:
        """Raises Superseded. Call it under the cluster's lock, before each write."""
        with unshown():
            if not leases.renew(self.held(), length):
                raise Superseded

    def supersede(self) -> None:
        """Saves new settings, under the cluster's lock, and stops any poll that began with the old."""
        self.save()
        leases.release(type(self)._default_manager.filter(pk=self.pk))
