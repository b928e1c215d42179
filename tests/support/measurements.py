"""Samples in a line, and a cluster to post them to."""

from datetime import timedelta

from django.utils import timezone

from apps.clusters.selectors.snapshots import read_snapshot
from apps.measurements.samples import parse_batch
from apps.measurements.selectors.usage import read_usage
from apps.measurements.services.rolling_up import roll_up_due
from apps.measurements.services.storing import store_samples
from tests.support import builders

MINUTE, HOUR, DAY = timedelta(minutes=1), timedelta(hours=1), timedelta(days=1)


def clicks(**fields):
    """One topology on two workers: n1 holds the spout and one executor of `count`, and n2 the other three."""
    components = [
        {"id": "read", "executors": 1, "cpu": 50},
        {"id": "count", "executors": 4, "cpu": 50, "inputs": ["read"]},
    ]
    parts = {
        "topologies": [{"id": "clicks-1", "name": "clicks", "owner": "ana", "components": components}],
        "workers": [
            builders.worker("clicks-1", "n1", read=1, count=1),
            builders.worker("clicks-1", "n2", count=3),
        ],
    }
    return builders.snapshot(**(parts | fields))


def midnight(days_ago=2):
    return timezone.now().replace(hour=0, minute=0, second=0, microsecond=0) - days_ago * DAY


def sample(at=None, supervisor="n1", count=None, **fields):
    """As JSON values. `count` is that component's CPU."""
    at = at or timezone.now()
    given = {
        "at": at.isoformat(),
        "seconds": 60,
        "topology": "clicks",
        "supervisor": supervisor,
        "port": 6700,
    }
    return given | ({} if count is None else {"components": {"count": {"cpu": count}}}) | fields


def store(cluster, samples, **options):
    return store_samples(cluster, parse_batch({"samples": samples}, timezone.now()), **options)


def roll_up():
    roll_up_due(timezone.now() + 10 * MINUTE)


def usage(cluster, **options):
    return read_usage(cluster, read_snapshot(cluster).topologies[0], **options)
