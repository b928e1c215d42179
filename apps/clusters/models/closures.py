from django.db import models

from apps.clusters.models.cluster import Cluster


class ClosedCount(models.Model):
    """How many hosts were on each list, from `at` until the cluster's next row."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="closed_counts")
    at = models.DateTimeField()
    blacklisted = models.PositiveIntegerField()
    draining = models.PositiveIntegerField()
    suspect = models.PositiveIntegerField()

    class Meta:
        ordering = ["-id"]
