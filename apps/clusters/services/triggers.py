"""Keeps each change until a round has recorded what it led to. Call these under the cluster's lock."""

import msgspec

from apps.clusters.models import Cluster
from apps.clusters.packing import pack
from apps.clusters.state import ClusterState
from apps.engine.stops import Stop

STATES_KEPT = 8  # each may cost a plan; earlier changes are named together


def keep_trigger(cluster: Cluster, *, before: ClusterState, stops: list[Stop]) -> None:
    """The change that has just requested a round, with the workers that it stopped itself."""
    if cluster.storm_schedules:
        return
    live = cluster.traits.live
    # The cause is in doubt if another change is waiting, or if Storm may have changed the facts.
    in_doubt = (live or cluster.triggers.exists()) and not before.policy.traits.storm_schedules
    cluster.triggers.create(
        revision=cluster.revision,
        text=cluster.trigger,
        hold=cluster.hold,
        stops=msgspec.to_builtins(stops),
        facts=pack(before.facts) if in_doubt and not live else None,
        policy=pack(before.policy) if in_doubt else None,
    )
    _drop_oldest_state(cluster)


def _drop_oldest_state(cluster: Cluster) -> None:
    """Repeats go altogether: a loan may change at every poll of a long hold."""
    match list(cluster.triggers.defer("facts", "policy")[STATES_KEPT : STATES_KEPT + 2]):
        case [oldest, earlier] if (oldest.text, oldest.hold) == (
            earlier.text,
            earlier.hold,
        ) and not oldest.stops:
            oldest.delete()
        case [oldest, *_]:
            cluster.triggers.filter(pk=oldest.pk).update(facts=None, policy=None)


def forget_triggers(cluster: Cluster, revision: int, *, more_to_drain: bool = False) -> None:
    """A round has recorded this revision. On hold or in a drain, the changes have more to lead to."""
    planned = cluster.triggers.filter(revision__lte=revision)
    if more_to_drain or planned.values_list("hold", flat=True).first():
        planned.exclude(stops=[]).update(stops=[])
    else:
        planned.delete()
