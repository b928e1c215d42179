"""Notes what the present state does not show: hosts that have gone, and evictions that may be over."""

from datetime import datetime, timedelta

import msgspec
from django.db.models import OuterRef, Subquery

from apps.clusters import clock
from apps.clusters.models import ClosedHost, Cluster, MaintenanceHost, Topology
from apps.engine.collecting import grouped
from apps.engine.plans import OVER_LIMIT
from apps.engine.wording import counted
from apps.reports.models import Lookout
from apps.reports.sightings import MissingHost, RecentEviction, SeenHost
from apps.scheduling.models import Event, Round

FIRST_LOOK = timedelta(minutes=1)  # evictions before that are history, not news
EVICTION_KEPT = timedelta(minutes=5)  # so that a topology that is evicted again and again is one alert
MISSING_KEPT = timedelta(days=1)  # then the host is taken to have been retired

# An event's own reason names the topology that got the room, which may be another tenant's.
EVICTED_FOR = {
    "displaced": " for work with a better claim to its room",
    "isolated": " for an isolated pool that needed its supervisor",
    OVER_LIMIT: " to keep within a tenant's limit",
}


def look_out(now: datetime) -> None:
    newest = Round.objects.filter(cluster=OuterRef("pk")).order_by("-pk").values("pk")[:1]
    newest_rounds = dict(Cluster.objects.values_list("pk", Subquery(newest)))
    for cluster in Cluster.objects.select_related("lookout").defer("lookout__hosts"):
        known = hasattr(cluster, "lookout")
        lookout = cluster.lookout if known else Lookout(cluster=cluster)
        news = _evictions(cluster, lookout, newest_rounds.get(cluster.pk) or 0, now)
        if cluster.traits.live:  # only an operator takes a host from a sandbox
            news |= _hosts(cluster, lookout, now)
        if not known:
            Lookout.objects.get_or_create(cluster=cluster, defaults=news)
        elif news:
            Lookout.objects.filter(pk=lookout.pk).update(**news)


def _evictions(cluster: Cluster, lookout: Lookout, newest: int, now: datetime) -> dict[str, object]:
    """The columns that change. Rounds are recorded under the cluster's lock, so their ids come in order."""
    recent = dict(lookout.recent_evictions)
    over = [key for key, one in recent.items() if _is_older(one.noticed_at, EVICTION_KEPT, now)]
    if over:
        waiting = set(cluster.topologies.filter(state=Topology.State.PENDING).values_list("key", flat=True))
        for key in set(over) - waiting:
            del recent[key]
    if newest != lookout.last_round:
        rounds = cluster.rounds.filter(pk__gt=lookout.last_round, pk__lte=newest)
        if not lookout.pk:
            rounds = rounds.filter(at__gte=now - FIRST_LOOK)
        for event in Event.objects.filter(round__in=rounds, kind=Event.Kind.EVICTED).select_related("round"):
            summary = _told_to_tenant(cluster, event)
            recent[event.topology] = RecentEviction(event.tenant, summary, event.round.at, now)
    if (newest, recent) == (lookout.last_round, lookout.recent_evictions):
        return {}
    return {"last_round": newest, "evictions": msgspec.to_builtins(recent)}


def _told_to_tenant(cluster: Cluster, event: Event) -> str:
    topology, workers = f"{event.topology_name} of {event.tenant}", counted(event.stopped_workers, "worker")
    if event.code in EVICTED_FOR:
        return f"{topology} was evicted{EVICTED_FOR[event.code]}, and lost {workers}."
    if cluster.traits.live:
        return f"{topology} lost {workers} in Storm, and was left waiting. That counts as an eviction."
    return f"{topology} lost {workers} to a change, and found no other room."


def _hosts(cluster: Cluster, lookout: Lookout, now: datetime) -> dict[str, object]:
    """The columns that change."""
    news: dict[str, object] = {}
    missing = {
        host: one
        for host, one in lookout.missing_hosts.items()
        if not _is_older(one.noticed_at, MISSING_KEPT, now)
    }
    if lookout.state_id != cluster.state_id:
        before = msgspec.convert(lookout.hosts, dict[str, SeenHost])
        known = before | {host: one.last_seen for host, one in missing.items()}
        present = _present(cluster, known)
        reporting = {key for host in present.values() for key in host.supervisors}
        gone = {
            host: missing.get(host) or MissingHost(seen, cluster.seen_at, now)
            for host, seen in known.items()
            if host not in present and reporting.isdisjoint(seen.supervisors)  # or it has a new name
        }
        missing = _unexplained(cluster, gone) if gone else {}
        news["state_id"] = cluster.state_id
        if present != before:
            news["hosts"] = msgspec.to_builtins(present)
    if missing != lookout.missing_hosts:
        news["missing"] = msgspec.to_builtins(missing)
    return news


def _present(cluster: Cluster, known: dict[str, SeenHost]) -> dict[str, SeenHost]:
    """Workers outlive their supervisor. The plug-in then says so, and a poll lists it with no capacity."""
    rows = cluster.supervisors.order_by("key").values_list(
        "host", "rack", "key", "cpu", "memory", "used_slots"
    )
    present, lost = {}, set(cluster.lost_hosts)
    for host, own in grouped(rows, lambda row: row[0]).items():
        _, racks, keys, cpu, memory, workers = zip(*own, strict=True)
        seen = SeenHost(racks[0], list(keys), any(cpu + memory), any(workers))
        silent = (
            cluster.traits.polled and not seen.has_capacity and host in known and known[host].has_capacity
        )
        if host not in lost and not silent:
            present[host] = seen
    return present


def _unexplained(cluster: Cluster, gone: dict[str, MissingHost]) -> dict[str, MissingHost]:
    """Without those that an operator took out. A blacklisted host is still relied on for its workers."""
    out = cluster.maintenance_hosts.filter(maintenance__ended_at=None, state__in=MaintenanceHost.OUT)
    explained = set(out.values_list("host", flat=True))
    for host, kind, closed_at in cluster.closed_hosts.values_list("host", "kind", "created_at"):
        if one := gone.get(host):
            relied_on = kind == ClosedHost.Kind.BLACKLIST and one.last_seen.has_workers
            if not relied_on or closed_at > one.noticed_at:
                explained.add(host)
    return {host: one for host, one in gone.items() if host not in explained}


def _is_older(moment: datetime, span: timedelta, now: datetime) -> bool:
    """A moment that far ahead is from before the clock went back."""
    return clock.elapsed(moment, now) >= span or moment - now >= span
