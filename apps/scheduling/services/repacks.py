"""Ends the repacks that operators have asked for, once they are done or can no longer work."""

from datetime import datetime

from apps.clusters.models import Cluster, Topology
from apps.clusters.services.edits import edit
from apps.clusters.services.policy import store_repacks
from apps.clusters.store.locking import locked
from apps.clusters.store.writing import writing
from apps.engine.changes import Repack
from apps.engine.plans import REPACKING

GIVEN_UP = "The cluster has changed, so the moves that were agreed no longer start the topology."


def end_repacks(now: datetime) -> None:
    for cluster in Cluster.objects.exclude(repacks=[]):
        with locked(cluster):
            _end(cluster, now)


def _end(cluster: Cluster, now: datetime) -> None:
    keys = {repack["topology"] for repack in cluster.repacks}
    waiting = cluster.topologies.filter(key__in=keys).exclude(state=Topology.State.RUNNING)
    outcomes = {key: rest for key, *rest in waiting.values_list("key", "outcome__state", "outcome__code")}
    if keys - outcomes.keys():
        with writing(cluster, trigger=None, now=now) as draft:
            store_repacks(cluster, [one for one in draft.policy.repacks if one.topology in outcomes])
    if cluster.hold or cluster.planned_revision < cluster.revision:
        return  # no plan has judged them
    failed = [
        k for k, (state, code) in outcomes.items() if state != "running" and code not in (REPACKING, "held")
    ]
    if failed:
        edit(
            cluster=cluster,
            changes=[Repack(key, []) for key in failed],
            actor="repack",
            note=GIVEN_UP,
            now=now,
        )
