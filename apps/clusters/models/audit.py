from django.db import models
from django.utils import timezone

from apps.clusters.models.cluster import Cluster


class AuditEntry(models.Model):
    """One thing that someone changed. It outlives its cluster and its actor."""

    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, related_name="audit")
    cluster_name = models.CharField(max_length=64, blank=True)
    at = models.DateTimeField(default=timezone.now)
    actor = models.CharField(max_length=300)
    action = models.CharField(max_length=64)  # a change's `op`, or a name in that style
    target = models.CharField(max_length=300, blank=True)
    before = models.JSONField(null=True)
    after = models.JSONField(null=True)
    note = models.TextField(blank=True)

    class Meta:
        ordering = ["-id"]
        indexes = [models.Index(fields=["cluster", "target"])]
