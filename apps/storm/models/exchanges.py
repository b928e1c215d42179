from django.db import models

from apps.clusters.models import Cluster, Mode


class Exchange(models.Model):
    """One call from the plug-in, waiting for a task to record it. The latest recorded one is kept."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="exchanges")
    at = models.DateTimeField()
    mode = models.CharField(max_length=16, choices=Mode)
    revision = models.BigIntegerField()
    trigger = models.CharField(max_length=400)
    seconds = models.FloatField(default=0)  # that the server took to answer
    # Why the round before this one fell back, and how many did in a row; or why we refused this one.
    failure = models.TextField(blank=True)
    failed_rounds = models.PositiveIntegerField(default=0)
    # Compressed MessagePack; null if the cluster is only observed, or the snapshot was refused.
    facts = models.BinaryField(null=True)
    plan = models.BinaryField(null=True)
    recorded = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]
