"""What workers really use. None of it is in a snapshot, so none of it is written under a cluster's lock."""

import uuid

from django.db import models

from apps.clusters.leases import Leased
from apps.clusters.models import Cluster


class Arrival(models.Model):
    """One topology's readings from one request, until they are rolled up."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="arrivals", db_index=False)
    topology = models.CharField(max_length=255)  # its name
    due_at = models.DateTimeField(db_index=True)
    readings = models.BinaryField()

    class Meta:
        indexes = [models.Index(fields=["cluster", "topology"])]


class RollUp(Leased):
    """Lets one process at a time roll a cluster's arrivals up."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="roll_up")
    version = models.UUIDField(default=uuid.uuid4)  # new whenever a day changes: a cache key


class Day(models.Model):
    """A UTC day of one topology or supervisor. `rollup.days` says what the binary columns hold."""

    class Kind(models.TextChoices):
        TOPOLOGY = "topology"
        SUPERVISOR = "supervisor"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="measured_days", db_index=False)
    kind = models.CharField(max_length=16, choices=Kind)
    name = models.CharField(max_length=255)
    day = models.IntegerField()  # since 1970
    tenant = models.CharField(max_length=255, blank=True)  # the topology's, when it was last seen that day
    written_at = models.DateTimeField()
    totals = models.BinaryField()
    details = models.BinaryField()
    counted = models.BinaryField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "kind", "name", "day"], name="one_day_per_subject")
        ]


class SlotReport(models.Model):
    """The latest from a slot. Its load and its readiness may come in different samples."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="slot_reports", db_index=False)
    supervisor = models.CharField(max_length=255)
    port = models.PositiveIntegerField()

    load_at = models.DateTimeField(null=True)
    load_topology = models.CharField(max_length=255, null=True)  # noqa: DJ001
    cpu = models.FloatField(null=True)
    heap = models.FloatField(null=True)
    heap_max = models.FloatField(null=True)
    rss = models.FloatField(null=True)
    has_traffic = models.BooleanField(null=True)  # and busy time: what a poll of Storm's UI would give

    ready_at = models.DateTimeField(null=True)
    ready_topology = models.CharField(max_length=255, null=True)  # noqa: DJ001
    ready = models.BooleanField(null=True)
    ready_since = models.DateTimeField(null=True)  # since when this process has said the same
    started_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "supervisor", "port"], name="one_report_per_slot")
        ]


class WorkerStart(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="worker_starts", db_index=False)
    topology = models.CharField(max_length=255)
    supervisor = models.CharField(max_length=255)
    port = models.PositiveIntegerField()
    at = models.DateTimeField()

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "at", "supervisor", "port"], name="one_start_at_once")
        ]
