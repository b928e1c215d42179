"""Which change led to what, when several came between two rounds or waited behind a hold.

Going back from the newest, plan the cluster as it was before each change. What the round did to a topology,
and that plan does not, is that change's doing. What is left would have happened anyway. Once a hold has been
lifted, those plans ignore it, so that the change that waited behind it is found.
"""

from collections import Counter
from itertools import pairwise

import msgspec
from msgspec.structs import replace

from apps.clusters.merging import Policy
from apps.clusters.models import Cluster, Trigger
from apps.clusters.packing import unpack
from apps.clusters.state import ClusterState
from apps.engine.difference import Difference, compare
from apps.engine.snapshot import Snapshot
from apps.engine.stops import Stop
from apps.scheduling.analysis.braking import Allowance, plan_with_brake, plan_without_hold
from apps.scheduling.analysis.freeing import without_freed_workers


class Triggers:
    """The changes up to a revision whose results no round has yet recorded, newest first."""

    def __init__(self, cluster: Cluster, revision: int) -> None:
        self.triggers = list(cluster.triggers.filter(revision__lte=revision))
        # The workers that the changes themselves stopped.
        self.stops = [
            replace(stop, cause=trigger.text)
            for trigger in reversed(self.triggers)
            for stop in msgspec.convert(trigger.stops, list[Stop])
        ]

    @property
    def restarted(self) -> Counter[str]:
        """Those workers by topology, but for kills."""
        return Counter(s.topology for s in self.stops if s.code != "killed" for _ in range(s.workers))

    def causes(self, facts: Snapshot, planned: Difference, otherwise: str) -> dict[str, str]:
        """By topology: the changes that stopped its workers, and that made the plan do what it did."""
        found: dict[str, list[str]] = {}
        # A kill has an event of its own, and is no cause of what a resubmitted topology does.
        for stop in (stop for stop in self.stops if stop.code != "killed"):
            found.setdefault(stop.topology, []).append(stop.cause)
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
                earlier_plan = _planned_before(trigger, facts, still_held=self.triggers[0].hold)
                anyway, text = left & earlier_plan.kinds, trigger.text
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


def _planned_before(trigger: Trigger, facts: Snapshot, *, still_held: bool) -> Difference:
    assert trigger.policy is not None
    facts = unpack(trigger.facts, Snapshot) if trigger.facts else facts
    state = ClusterState(facts, unpack(trigger.policy, Policy))
    plan = plan_with_brake(state, Allowance())[0] if still_held else plan_without_hold(state)
    return compare(facts.topologies, facts.workers, without_freed_workers(plan, state.policy).workers)
