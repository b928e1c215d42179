"""Rolling maintenance. Its closures are its own, and leave an operator's entries as they are."""

from django.db import models
from django.utils import timezone

from apps.clusters.models.cluster import Cluster
from apps.clusters.models.guard import Guarded


class Maintenance(Guarded):
    class State(models.TextChoices):
        RUNNING = "running"
        PAUSED = "paused"
        STUCK = "stuck"  # no host that is left can be emptied; it goes on when one can
        DONE = "done"
        CANCELLED = "cancelled"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="maintenances")
    reason = models.TextField(blank=True)
    author = models.CharField(max_length=300)
    max_hosts = models.PositiveIntegerField()
    max_restarting = models.FloatField()
    state = models.CharField(max_length=16, choices=State, default=State.RUNNING)
    pause_cause = models.TextField(blank=True)  # empty unless it paused itself
    shortage = models.JSONField(null=True)  # while stuck: the room that is lacking, and remedies
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"maintenance {self.pk}"


class MaintenanceHost(Guarded):
    class State(models.TextChoices):
        WAITING = "waiting"
        DRAINING = "draining"
        READY = "ready"
        RETURNING = "returning"  # patched, and closed until its supervisors are present
        PATCHED = "patched"

    OUT = (State.DRAINING, State.READY, State.RETURNING)

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="maintenance_hosts")
    maintenance = models.ForeignKey(Maintenance, models.CASCADE, related_name="hosts")
    host = models.CharField(max_length=255)
    rack = models.CharField(max_length=255)
    supervisors = models.JSONField()  # their ids at the start; it reopens once it has as many
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    closed_in = models.BigIntegerField(default=0)  # the cluster's revision that closed it
    was_ready = models.BooleanField(default=False)
    passed_over_at = models.DateTimeField(null=True)  # when its drain last ran out of room
    obstacle = models.TextField(blank=True)  # why it did
    trusted_until = models.DateTimeField(null=True, db_index=True)  # Storm's suspicion is set aside till then

    class Meta:
        ordering = ["rack", "host"]
        constraints = [models.UniqueConstraint(fields=["maintenance", "host"], name="one_turn_per_host")]
