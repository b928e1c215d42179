"""Conditions of one host."""

from collections.abc import Iterator
from datetime import datetime

from apps.clusters.models import ClosedHost, Cluster, Supervisor
from apps.clusters.selectors.closures import stuck_workers
from apps.engine.collecting import grouped
from apps.engine.wording import counted
from apps.reports.models import Alert
from apps.reports.selectors.conditions.base import Condition, is_stale

LOST_SECONDS = 60  # a supervisor or Nimbus may only be restarting
STUCK_SECONDS = 300  # room may be on its way, as when a killed topology is about to go


def lost_hosts(cluster: Cluster, now: datetime) -> Iterator[Condition]:
    if not hasattr(cluster, "lookout"):
        return
    stale = is_stale(cluster, now)
    for host, missing in cluster.lookout.missing_hosts.items():
        rack = missing.last_seen.rack
        place = host if rack == "default" else f"{host} in rack {rack}"
        yield Condition(
            cluster.name,
            Alert.Kind.HOST_LOST,
            host,
            f"Storm has lost {place}: no supervisor there reports.",
            now,
            LOST_SECONDS,
            host=host,
            rack=rack,
            doubtful=stale or cluster.seen_at == missing.report_at,  # one report is not enough
        )


def stuck_drains(cluster: Cluster, now: datetime) -> Iterator[Condition]:
    """An operator's drains. A maintenance has its own alert, as has the overdue worker that pauses moves."""
    left = (worker for worker in stuck_workers(cluster) if not worker.next_batch and worker.code != "paused")
    stuck = grouped(left, lambda worker: worker.host)
    if not stuck:
        return
    drained = cluster.closed_hosts.filter(kind=ClosedHost.Kind.DRAIN).values("host")
    racks = cluster.supervisors.filter(status=Supervisor.Status.DRAINING, host__in=drained)
    for host, rack in dict(racks.values_list("host", "rack")).items():
        if workers := stuck.get(host):
            yield Condition(
                cluster.name,
                Alert.Kind.DRAIN_STUCK,
                host,
                f"{counted(len(workers), 'worker')} cannot leave {host}. {workers[0].reason.rstrip('.')}.",
                now,
                STUCK_SECONDS,
                host=host,
                rack=rack,
                doubtful=is_stale(cluster, now),
            )
