"""Which change led to what, when several came between two rounds or waited behind a hold.

Going back from the newest, plan the cluster as it was before each change, with no hold. What the round did
to a topology, and that plan does not, is that change's doing. What is left would have happened anyway.
"""

from collections import Counter
from itertools import pairwise

import msgspec

from apps.clusters.merging import Policy
from apps.clusters.models import Cluster, Trigger
from apps.clusters.packing import unpack
from apps.clusters.state import ClusterState
from apps.engine.difference import Difference, compare
from apps.engine.snapshot import Snapshot
from apps.engine.stops import Stop
from apps.scheduling.analysis.braking import plan_without_hold
from apps.scheduling.analysis.freeing import without_freed_workers


class Triggers:
    """The changes up to a revision whose results no round has yet recorded, newest first."""

    def __init__(self, cluster: Cluster, revision: int) -> None:
        self.triggers = list(cluster.triggers.filter(revision__lte=revision))
        self.stopped_by = [
            (stop, trigger.text)
            for trigger in reversed(self.triggers)
            for stop in msgspec.convert(trigger.stops, list[Stop])
        ]

    @property
    def stops(self) -> list[Stop]:
        """The workers that the changes themselves stopped."""
        return [stop for stop, _ in self.stopped_by]

    @property
    def restarted(self) -> Counter[str]:
        """Those workers by topology, but for kills."""
        return Counter(s.topology for s in self.stops if s.code != "killed" for _ in range(s.workers))

    def causes(self, facts: Snapshot, planned: Difference, otherwise: str) -> dict[str, str]:
        """By topology: the changes that stopped its workers, and that made the plan do what it did."""
        found: dict[str, list[str]] = {}
        for stop, text in self.stopped_by:
            found.setdefault(stop.topology, []).append(text)
        # Replacing workers that a change stopped needs no other cause.
        left = {
            (key, kind) for key, kind in planned.kinds if key not in found or key in planned.stopped_workers
        }
        for index, trigger in enumerate(self.triggers):
            if not left:
                break
            if trigger.policy is None:
                anyway, text = set(), joined([earlier.text for earlier in self.triggers[index:]][::-1])
            else:
                anyway, text = left & _planned_before(trigger, facts).kinds, trigger.text
            for key, _ in left - anyway:
                found.setdefault(key, []).append(self._through_hold(text, index))
            left = anyway
        for key, _ in left:
            found.setdefault(key, []).append(self._through_hold(otherwise, len(self.triggers)))
        return {key: joined(texts) for key, texts in found.items()}

    def _through_hold(self, text: str, index: int) -> str:
        """Names the lift too, if one came after the change at this place in `triggers`."""
        since = pairwise(self.triggers[: index + 1])
        lift = next((newer for newer, older in since if older.hold and not newer.hold), None)
        return f"{lift.text}, which let through: {text}" if lift else text


def joined(texts: list[str]) -> str:
    return "; ".join(dict.fromkeys(texts))[:400]


def _planned_before(trigger: Trigger, facts: Snapshot) -> Difference:
    assert trigger.policy is not None
    facts = unpack(trigger.facts, Snapshot) if trigger.facts else facts
    state = ClusterState(facts, unpack(trigger.policy, Policy))
    plan = without_freed_workers(plan_without_hold(state), state.policy)
    return compare(facts.topologies, facts.workers, plan.workers)
