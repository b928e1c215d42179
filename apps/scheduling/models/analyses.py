from django.db import models

from apps.clusters.leases import Leased
from apps.clusters.models import Cluster


class AnalysisRun(Leased):
    """An analysis that has begun and not finished. Its results are in the cache, under `key`."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="+")
    key = models.CharField(max_length=100, unique=True)
