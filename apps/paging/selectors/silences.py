from datetime import datetime

from django.db.models import BooleanField, ExpressionWrapper, Q, QuerySet

from apps.clusters.models import Cluster
from apps.paging.models import Silence


def in_effect(now: datetime) -> Q:
    return Q(ends__gt=now, ended_by="")


def silences(cluster: Cluster, now: datetime) -> QuerySet[Silence]:
    """Newest first, those that have ended included. Each has `active`."""
    return cluster.silences.annotate(active=ExpressionWrapper(in_effect(now), BooleanField()))
