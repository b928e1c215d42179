"""A reservation for bo in the cluster east, and a clock to move."""

from datetime import timedelta

from django.utils import timezone

from apps.scheduling.services.rounds import run_round
from apps.scheduling.services.ticks import tick

C = "/api/v1/clusters/east/"


def hours(count):
    return (timezone.now() + timedelta(hours=count)).replace(microsecond=0)


def reserve(client, starts=None, ends=2, **fields):
    """Times are in hours from now. By default it is enough to start `owed` in `builders.contended`."""
    times = {"starts": starts and hours(starts).isoformat(), "ends": hours(ends).isoformat()}
    return client.post(C + "reservations/", {"tenant": "bo", "cpu": 400, "memory": 1024} | times | fields)


def settle(cluster, at=None):
    """A tick and a round. Returns the topologies that then run."""
    tick(at or timezone.now())
    run_round(cluster.pk, now=at)
    return set(cluster.topologies.filter(state="running").values_list("key", flat=True))


def guaranteed(cluster):
    return dict(cluster.tenants.values_list("name", "guarantee_cpu"))
