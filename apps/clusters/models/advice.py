"""The latest plan."""

from django.db import models

from apps.clusters.models.cluster import Cluster
from apps.clusters.models.facts import Topology


class Advice(models.Model):
    """The parts of the plan that are about the whole cluster, shaped as in the plan format."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="advice")
    planned_at = models.DateTimeField()
    evictions = models.JSONField()
    released = models.JSONField()
    stuck = models.JSONField()
    difference = models.JSONField()  # an engine Difference, from the snapshot that was planned


class Outcome(models.Model):
    """What the plan says of one topology. A topology has none until a round has seen it."""

    topology = models.OneToOneField(Topology, models.CASCADE, related_name="outcome")
    rank = models.PositiveIntegerField()  # 1 is the most entitled
    score = models.FloatField(null=True)
    state = models.CharField(max_length=16, choices=Topology.State)
    code = models.CharField(max_length=64, blank=True)
    reason = models.TextField(blank=True)
    obstacle = models.JSONField(null=True)
