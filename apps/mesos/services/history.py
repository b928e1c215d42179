"""Keeps the figures over time, thinner as they age."""

from datetime import datetime, timedelta

from apps.clusters.models import Cluster
from apps.mesos.models import Sample

CLOSEST = timedelta(seconds=10)
# The first sample in each period of so many seconds is kept for this long.
TIERS = ((3600, timedelta(days=14)), (300, timedelta(days=1)))
SHORTEST_KEPT = timedelta(hours=1)


def record_samples(*, cluster: Cluster, now: datetime) -> None:
    agents = list(cluster.agents.exclude(seen_at=None).defer("stored_tracking"))
    last = cluster.mesos_samples.filter(agent=None).order_by("-at").first()
    if not agents and not last:
        return
    expires = now + _kept(last.at if last else None, now)
    total = Sample(cluster=cluster, at=now, expires=expires)
    total.sum_figures(agents)
    if last and now - last.at < CLOSEST and total.lent == last.lent:
        return
    samples = [total]
    for agent in agents:
        samples.append(Sample(cluster=cluster, agent=agent, at=now, expires=expires))
        samples[-1].sum_figures([agent])
    Sample.objects.bulk_create(samples)
    cluster.mesos_samples.filter(expires__lt=now).delete()


def _kept(last: datetime | None, now: datetime) -> timedelta:
    for period, kept in TIERS:
        if last is None or last.timestamp() // period != now.timestamp() // period:
            return kept
    return SHORTEST_KEPT
