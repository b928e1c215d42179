from datetime import datetime

from apps.clusters.models import Cluster
from apps.reports.models import Price


def price_at(cluster: Cluster, moment: datetime) -> Price | None:
    return cluster.prices.filter(effective_from__lte=moment).order_by("effective_from").last()


def price_after(cluster: Cluster, moment: datetime) -> Price | None:
    return cluster.prices.filter(effective_from__gt=moment).order_by("effective_from").first()
