"""Keeps each change until a round has recorded what it led to. Call these under the cluster's lock."""

import msgspec

from apps.clusters.models import Cluster
from apps.clusters.packing import pack
from apps.clusters.state import ClusterState
from apps.engine.snapshot import Snapshot
from apps.engine.stops import stops_between

STATES_KEPT = 8  # each may cost a plan; earlier changes are named together


def keep_trigger(cluster: Cluster, *, before: ClusterState, facts: Snapshot) -> None:
    """The change that has just requested a round. `facts` are those after it."""
    if cluster.storm_schedules:
        return
    live = cluster.traits.live
    stops = [] if live else stops_between(before.facts, facts, if_changed="edited", otherwise="slot_freed")
    # A change has a rival for the blame if another is waiting, or if Storm may have changed the facts.
    has_rival = (live or cluster.triggers.exists()) and not before.policy.traits.storm_schedules
    cluster.triggers.create(
        revision=cluster.revision,
        text=cluster.trigger,
        hold=cluster.hold,
        stops=msgspec.to_builtins(stops),
        facts=pack(before.facts) if has_rival and not live else None,
        policy=pack(before.policy) if has_rival else None,
    )
    for pk in cluster.triggers.values_list("pk", flat=True)[STATES_KEPT : STATES_KEPT + 1]:
        cluster.triggers.filter(pk=pk).update(facts=None, policy=None)


def forget_triggers(cluster: Cluster, revision: int) -> None:
    """A round has recorded this revision. On hold, what the changes will lead to has yet to happen."""
    planned = cluster.triggers.filter(revision__lte=revision)
    if planned.values_list("hold", flat=True).first():
        planned.exclude(stops=[]).update(stops=[])
    else:
        planned.delete()
