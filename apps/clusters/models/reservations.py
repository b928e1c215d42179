from django.db import models
from django.utils import timezone

from apps.clusters.models.cluster import Cluster
from apps.clusters.models.guard import Guarded
from apps.engine.reservations import Booking


class Reservation(Guarded):
    """More guarantee for a time. It is policy until it ends, and a record after that."""

    class State(models.TextChoices):
        UPCOMING = "upcoming"
        ACTIVE = "active"
        ENDED = "ended"
        CANCELLED = "cancelled"

    OPEN = (State.UPCOMING, State.ACTIVE)

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="reservations")
    tenant = models.CharField(max_length=255)
    cpu = models.FloatField()
    memory = models.FloatField()
    starts = models.DateTimeField()
    ends = models.DateTimeField()
    within_parent = models.BooleanField(default=False)
    reason = models.TextField(blank=True)
    author = models.CharField(max_length=300)
    created_at = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=16, choices=State, db_index=True)
    # When it really was in effect, which is what bills follow.
    started_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)

    @property
    def is_open(self) -> bool:
        return self.state in self.OPEN

    def as_booking(self) -> Booking:
        terms = self.tenant, self.cpu, self.memory, self.starts, self.ends, self.within_parent
        return Booking(self.pk, *terms, active=self.state == self.State.ACTIVE)
