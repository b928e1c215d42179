"""Histories of measurements, for tests of advice."""

from django.utils import timezone

from tests.support.measurements import HOUR, sample, store


def measure(cluster, topology, supervisor="n1", *, hours=26, ago=0, **figures):
    """Stores a steady worker's samples, up to the start of the hour `ago` hours back."""
    end = timezone.now().replace(minute=0, second=0, microsecond=0) - ago * HOUR
    moments = (end - n * HOUR for n in range(hours))
    store(cluster, [sample(at, supervisor, topology=topology, seconds=3600, **figures) for at in moments])


def cpus(**used):
    return {name: {"cpu": cpu} for name, cpu in used.items()}
