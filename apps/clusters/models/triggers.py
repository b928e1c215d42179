from django.db import models

from apps.clusters.models.cluster import Cluster


class Trigger(models.Model):
    """A change that asked for a round. It is kept until a round has recorded all that it led to."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="triggers")
    revision = models.BigIntegerField()
    text = models.CharField(max_length=400)
    hold = models.BooleanField()  # after the change
    stops = models.JSONField(default=list)  # engine Stops: the workers that the change itself stopped
    # The packed state before it, to plan without it. Facts are kept only where changes can alter them.
    facts = models.BinaryField(null=True)
    policy = models.BinaryField(null=True)

    class Meta:
        ordering = ["-id"]
