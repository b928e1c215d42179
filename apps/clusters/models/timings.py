from django.db import models

from apps.clusters.models.cluster import Cluster


class Timing(models.Model):
    """One bucket of a histogram of durations. It is in the database so that all processes add to it."""

    BOUNDS = (0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="timings")
    kind = models.CharField(max_length=32)  # round, storm_poll or mesos_poll
    bucket = models.PositiveSmallIntegerField()  # index of the first bound not exceeded, or past the last
    count = models.BigIntegerField(default=0)
    seconds = models.FloatField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "kind", "bucket"], name="one_row_per_bucket")
        ]
