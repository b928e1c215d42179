"""What is promised from now on, against what the cluster has."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import read_state
from apps.engine.charges import total_of
from apps.engine.reservations import Booking
from apps.engine.tree import Tree
from apps.scheduling.analysis.reserving import adding_to_total, oversold_later, standing_total


@dataclass(frozen=True)
class Calendar:
    """Guarantees and capacity are today's, in thousandths."""

    guarantees: Counter[str]
    capacity: Counter[str]
    bookings: list[Booking]  # those that add to the guarantees' sum
    warnings: list[str]
    unheard: bool  # Storm schedules the cluster, and we do not publish


def calendar(*, cluster: Cluster, now: datetime) -> Calendar:
    state = read_state(cluster)
    policy, tree, capacity = state.policy, Tree(state.standing_tenants), total_of(state.facts.supervisors)
    return Calendar(
        guarantees=standing_total(tree),
        capacity=capacity,
        bookings=adding_to_total(tree, policy.reservations),
        warnings=oversold_later(tree, policy.reservations, capacity, None, now),
        unheard=policy.traits.storm_schedules and not policy.published,
    )
