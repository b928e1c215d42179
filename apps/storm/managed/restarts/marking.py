from collections.abc import Iterator
from datetime import datetime

from apps.clusters.database import batches
from apps.clusters.models import Cluster, Restart
from apps.clusters.selectors.snapshots import read_policy
from apps.clusters.store.writing import writing
from apps.engine.collecting import grouped
from apps.engine.difference import in_both, missing
from apps.engine.snapshot import Worker
from apps.storm.managed.reports import Report


def mark_restarts(cluster: Cluster, before: Report, report: Report, now: datetime) -> None:
    """Call it in the transaction that stores the report's workers: no reader may see one without its mark."""
    if not cluster.traits.nimbus_applies:
        return
    new = grouped(missing(report.facts.workers, before.facts.workers), lambda worker: worker.topology)
    # A replacement may get the very slot of the worker that it replaces.
    gone = _gone(list(cluster.restarts.all()), in_both(report.facts.workers, before.facts.workers))
    # A worker that Nimbus gave up on keeps its mark for one round, for its replacement to take over.
    unplanned = {restart.pk for restart in _gone(gone, before.expected)} if gone else set()
    alive = {topology.id for topology in report.facts.topologies}
    ended = [r for r in gone if r.topology in new or r.pk in unplanned or r.topology not in alive]
    marks = list(_marks(cluster, before, report, new, ended, now)) if new else []
    if ended or marks:
        with writing(cluster, trigger=None, now=now):
            for pks in batches(restart.pk for restart in ended):
                Restart.objects.filter(pk__in=pks).delete()
            Restart.objects.bulk_create(marks, batch_size=500)


def _gone(restarts: list[Restart], workers: list[Worker]) -> list[Restart]:
    held = {(w.topology, w.supervisor, w.port): w.executors for w in workers} if restarts else {}
    return [restart for restart in restarts if held.get(restart.slot) != restart.executors]


def _marks(
    cluster: Cluster,
    before: Report,
    report: Report,
    new: dict[str, list[Worker]],
    ended: list[Restart],
    now: datetime,
) -> Iterator[Restart]:
    hosts = {supervisor.id: supervisor.host for supervisor in report.facts.supervisors}
    names = {topology.id: topology.name for topology in report.facts.topologies}
    replaced = grouped(ended, lambda restart: restart.topology)
    ran = {worker.topology for worker in before.facts.workers} | replaced.keys()
    left = _hosts_left(cluster, before, report)
    for key in new.keys() & ran:
        earlier = replaced.get(key, [])
        waiting = sorted(left.get(key, set()).union(*(restart.left for restart in earlier)))
        # A worker that was lost passes its time only to its own replacement.
        if waiting or len(new[key]) > len(earlier):
            earlier = [restart for restart in earlier if restart.left]
        for worker in new[key]:
            yield Restart(
                cluster=cluster,
                topology=key,
                topology_name=names[key],
                supervisor=worker.supervisor,
                host=hosts[worker.supervisor],
                port=worker.port,
                executors=worker.executors,
                left=waiting,
                placed_at=before.call.at,
                # A worker that keeps failing must not get more time with each new slot.
                timed_from=min((restart.timed_from for restart in earlier), default=now),
                overdue=any(restart.overdue for restart in earlier),
            )


def _hosts_left(cluster: Cluster, before: Report, report: Report) -> dict[str, set[str]]:
    """By topology: where we took its workers from, by our own choice and under a limit."""
    policy = read_policy(cluster)
    if not policy.watches_restarts:
        return {}
    hosts = {supervisor.id: supervisor.host for supervisor in before.facts.supervisors}
    chosen = {(move.supervisor, move.port) for move in before.plan.moves or []}
    closures, left = policy.closures, dict[str, set[str]]()
    for worker in missing(before.facts.workers, report.facts.workers):
        host = hosts[worker.supervisor]
        # The call that carried the move may have been lost.
        if (worker.supervisor, worker.port) in chosen or closures.get(host) == "drain":
            left.setdefault(worker.topology, set()).add(host)
    return left
