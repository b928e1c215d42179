from django.db import models

from apps.clusters.leases import Leased
from apps.clusters.models.cluster import Cluster


class Restart(models.Model):
    """A managed cluster's worker that replaced another, and has not been seen to work.

    Make it, delete it and change `overdue` inside `writing`. The other columns are in no snapshot.
    """

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="restarts")
    topology = models.CharField(max_length=255)
    topology_name = models.CharField(max_length=255)
    supervisor = models.CharField(max_length=255)
    host = models.CharField(max_length=255)
    port = models.PositiveIntegerField()
    executors = models.JSONField()
    left = models.JSONField(
        default=list
    )  # the hosts that wait for it; empty unless we moved it under a limit
    placed_at = models.DateTimeField()  # a process that started earlier is not this worker
    timed_from = models.DateTimeField()
    overdue = models.BooleanField(default=False)
    sign = models.TextField(blank=True)  # what was last seen of it
    counts = models.JSONField(null=True)  # its last heartbeat, from Storm's UI
    counted_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["-overdue", "id"]

    def __str__(self) -> str:
        return f"{self.topology_name} on {self.host}, port {self.port}"

    @property
    def slot(self) -> tuple[str, str, int]:
        return self.topology, self.supervisor, self.port


class RestartWatch(Leased):
    """Claimed by whichever process next looks whether a cluster's restarting workers work."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="restart_watch")
    checked_at = models.DateTimeField(null=True)
