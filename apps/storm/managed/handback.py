"""What Storm's own scheduler would do in its first round, if a managed cluster were handed back to it."""

from dataclasses import replace as replace_policy

from msgspec import Struct
from msgspec.structs import replace

from apps.clusters.models import Cluster, Mode
from apps.clusters.packing import unpack
from apps.clusters.selectors.snapshots import read_policy
from apps.clusters.state import ClusterState
from apps.engine.difference import Difference, by_topology, compare, missing
from apps.engine.plans import Plan
from apps.engine.snapshot import Snapshot
from apps.engine.storm_round import storms_workers
from apps.scheduling.turns import turn
from apps.storm.publish.selectors import publication_status


class Handback(Struct):
    """An estimate: Storm places workers differently, so near the limit it may fit more or less."""

    difference: Difference
    closed_hosts: list[str]  # ours, all of which Storm would be free to use
    closed_hosts_used: list[str]  # those that would get new workers in that round
    other_guarantees: list[str]  # tenants for which Storm has another guarantee than ours
    published: bool
    lost: list[str]  # what Storm cannot be told of, such as limits


def preview_handback(*, cluster: Cluster) -> Handback | None:
    """From the latest snapshot of a managed cluster; None for any other. May raise Busy."""
    call = cluster.exchanges.exclude(facts=None).last() if cluster.traits.nimbus_applies else None
    if not call or call.facts is None or call.plan is None:
        return None
    facts, policy = unpack(call.facts, Snapshot), read_policy(cluster)
    if call.traits.nimbus_applies:
        facts = replace(facts, workers=unpack(call.plan, Plan).workers)
    # Storm has its own settings, and knows no loans and no freed slots.
    storms = replace_policy(policy, mode=Mode.SHADOW, settings=facts.settings, loans={}, freed=frozenset())
    with turn():
        workers, stopped = storms_workers(ClusterState(facts, storms).planner_input)
    kept = [worker for worker in facts.workers if worker.topology not in stopped]
    restarted = by_topology([worker for worker in facts.workers if worker.topology in stopped])
    hosts = {supervisor.id: supervisor.host for supervisor in facts.supervisors}
    status = publication_status(cluster=cluster)
    return Handback(
        difference=compare(facts.topologies, kept, workers, restarted),
        closed_hosts=sorted(policy.closures),
        closed_hosts_used=sorted(
            policy.closures.keys() & {hosts[w.supervisor] for w in missing(workers, kept)}
        ),
        other_guarantees=[
            row.tenant for row in status.rows if row.state in ("unpublished", "waiting", "drift")
        ],
        published=policy.published,
        lost=status.lost,
    )
