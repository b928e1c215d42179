from django.db import models

from apps.clusters.models.cluster import Cluster
from apps.clusters.models.guard import Guarded


class TrafficWeights(Guarded):
    """The measured traffic that snapshots hold. It changes far less often than the measurements do."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="traffic_weights")
    weights = models.JSONField()  # by topology name: the `traffic` of a snapshot's topology
    refreshed_at = models.DateTimeField()  # when all of them last were
