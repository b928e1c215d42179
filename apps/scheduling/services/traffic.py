"""Copies measured traffic into the snapshot: hourly, and for a topology that has just been submitted."""

from collections.abc import Collection
from contextlib import suppress
from datetime import datetime, timedelta

from django.db.models import Exists, OuterRef, Q

from apps.clusters.models import Cluster, TrafficWeights
from apps.clusters.store.writing import writing
from apps.engine.snapshot import MAX_AMOUNT, Traffic
from apps.measurements.models import Day
from apps.measurements.selectors.usage import traffic_rates

INTERVAL = timedelta(hours=1)
REMEMBERED = timedelta(days=7)  # for so long, a topology that was killed has weights when it comes back


def refresh_due(now: datetime) -> None:
    days = Day.objects.filter(kind=Day.Kind.TOPOLOGY, written_at__gte=now - REMEMBERED)
    first = Q(traffic_weights=None) & Exists(days.filter(cluster=OuterRef("pk")))
    due = Cluster.objects.filter(first | Q(traffic_weights__refreshed_at__lte=now - INTERVAL))
    # Writing to a cluster that has no facts yet would begin its history.
    for cluster in due.exclude(seen_at=None, revision=0):
        weights = _weights(cluster, set(days.filter(cluster=cluster).values_list("name", flat=True)))
        with suppress(Cluster.DoesNotExist), writing(cluster, trigger=None):
            values = {"weights": weights, "refreshed_at": now}
            TrafficWeights.objects.update_or_create(cluster=cluster, defaults=values)


def refresh_submitted(cluster: Cluster, now: datetime | None = None) -> None:
    """For the topologies that no round has seen yet."""
    names = set(cluster.topologies.filter(outcome=None).values_list("name", flat=True))
    if not (weights := _weights(cluster, names)):
        return
    with writing(cluster, trigger=None, now=now) as draft:
        values = {"weights": draft.policy.traffic | weights}
        first = values | {"refreshed_at": draft.now}
        TrafficWeights.objects.update_or_create(cluster=cluster, defaults=values, create_defaults=first)


def _weights(cluster: Cluster, names: Collection[str]) -> dict[str, Traffic]:
    """With two significant digits, so that steady traffic leaves the snapshot as it is."""
    weights: dict[str, Traffic] = {}
    for name, rates in traffic_rates(cluster, names).items():
        for (source, target), rate in sorted(rates.items()):
            weight = round(min(float(f"{rate:.2g}"), MAX_AMOUNT), 3)
            weights.setdefault(name, {}).setdefault(source, {})[target] = weight
    return weights
