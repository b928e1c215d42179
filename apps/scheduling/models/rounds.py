from django.db import models

from apps.clusters.models import Cluster


class Round(models.Model):
    """A round, or a run of rounds with one trigger that changed nothing."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="rounds")
    at = models.DateTimeField()  # of the last in a run
    first_at = models.DateTimeField(null=True)  # null in rows from before it was kept
    repeats = models.PositiveIntegerField(default=1)
    revision = models.BigIntegerField()
    trigger = models.CharField(max_length=400)
    seconds = models.FloatField()  # of planning
    restarted_workers = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["-id"]


class Event(models.Model):
    """What a round did to one topology. It names the topology, since it outlives it."""

    class Kind(models.TextChoices):
        STARTED = "started"
        REPAIRED = "repaired"
        MOVED = "moved"
        EVICTED = "evicted"
        REVOKED = "revoked"
        WAITING = "waiting"
        KILLED = "killed"
        STOPPED = "stopped"  # it lost workers in Storm, and was not evicted
        REBALANCED = "rebalanced"  # it runs again after a rebalance

    round = models.ForeignKey(Round, models.CASCADE, related_name="events")
    kind = models.CharField(max_length=16, choices=Kind)
    topology = models.CharField(max_length=255, db_index=True)
    topology_name = models.CharField(max_length=255)
    tenant = models.CharField(max_length=255)
    for_topology = models.CharField(max_length=255, blank=True)
    entitlement = models.CharField(max_length=100, blank=True)  # why that one had the better claim
    code = models.CharField(max_length=64, blank=True)
    reason = models.TextField(blank=True)
    cause = models.CharField(
        max_length=400, blank=True
    )  # the change that led to it, if not the round's trigger
    new_workers = models.PositiveIntegerField(default=0)
    stopped_workers = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["id"]


class Heartbeat(models.Model):
    """One row: when beat, the broker and a worker of the rounds queue were last seen to work together."""

    at = models.DateTimeField()
