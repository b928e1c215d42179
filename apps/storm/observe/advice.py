"""Where Fairweather's latest plan differs from what Storm did."""

from collections.abc import Iterable
from dataclasses import dataclass

from apps.clusters.models import Advice, Cluster

VERBS = {"evicted": "evict", "started": "start", "repaired": "repair", "moved": "move"}


@dataclass(frozen=True)
class Suggestion:
    topology: str
    verb: str
    new_workers: int
    stopped_workers: int
    for_name: str | None  # of the topology that an eviction makes room for


def suggestions(*, cluster: Cluster) -> list[Suggestion] | None:
    """Evictions first. None until the latest facts are planned, as older advice could contradict them."""
    advice = Advice.objects.filter(cluster=cluster).first()
    if not advice or cluster.planned_revision < cluster.revision:
        return None
    difference = advice.difference
    claimants = {eviction["topology"]: eviction["for"] for eviction in advice.evictions}
    names = dict(cluster.topologies.filter(key__in=set(claimants.values())).values_list("key", "name"))

    def suggest(keys: Iterable[str], verb: str) -> list[Suggestion]:
        new, stopped = difference["new_workers"], difference["stopped_workers"]
        return [
            Suggestion(k, verb, new.get(k, 0), stopped.get(k, 0), names.get(claimants.get(k, "")))
            for k in keys
        ]

    return [found for kind, verb in VERBS.items() for found in suggest(difference[kind], verb)]
