from bisect import bisect_left

from django.db.models import F

from apps.clusters.models import Cluster, Timing


def record_timing(*, cluster: Cluster, kind: str, seconds: float) -> None:
    bucket, _ = cluster.timings.get_or_create(kind=kind, bucket=bisect_left(Timing.BOUNDS, seconds))
    Timing.objects.filter(pk=bucket.pk).update(count=F("count") + 1, seconds=F("seconds") + seconds)
