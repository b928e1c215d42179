"""Why a topology waits, from the latest plan."""

import msgspec
from django.db.models import Q
from msgspec import Struct

from apps.clusters.models import Cluster, Outcome, Topology
from apps.engine.accounting import Amounts
from apps.engine.plans import Obstacle

NEIGHBOURS = 3


class Place(Struct):
    """A topology in the order. A lower score goes first."""

    rank: int
    score: float | None
    topology: str
    name: str
    tenant: str
    state: str


class Explanation(Struct, kw_only=True):
    """`rank` is null until a round has seen the topology, and `code` unless the plan leaves it waiting."""

    state: str
    estimate: bool
    code: str | None = None
    reason: str | None = None
    rank: int | None = None
    topologies: int
    score: float | None = None
    strategy: str
    guarantee: Amounts
    queued: Amounts  # this topology's request, and those ahead of it that count against the guarantee
    obstacle: Obstacle | None = None
    neighbours: list[Place] = []


def explain(*, cluster: Cluster, topology: Topology) -> Explanation:
    outcomes = Outcome.objects.filter(topology__cluster=cluster)
    # While Storm schedules, the order goes by the real owners, not by our mappings.
    owner, column = (
        (topology.spec["owner"], "spec__owner") if cluster.storm_schedules else (topology.owner, "owner")
    )
    tenant, totals = cluster.tenants.filter(name=owner).first(), cluster.totals
    explanation = Explanation(
        state=topology.state,
        estimate=cluster.storm_schedules,
        topologies=totals.running + totals.pending + totals.invalid,
        strategy=cluster.priority_strategy,
        guarantee=tenant.guarantee if tenant else Amounts(),
        queued=topology.requested,
    )
    if not (outcome := outcomes.filter(topology=topology).first()):
        return explanation
    explanation.rank, explanation.score = outcome.rank, outcome.score
    if topology.state != Topology.State.RUNNING:
        explanation.code, explanation.reason = outcome.code or None, outcome.reason or None
        explanation.obstacle = msgspec.convert(outcome.obstacle, Obstacle) if outcome.obstacle else None
    earlier = outcomes.filter(Q(**{f"topology__{column}": owner}), rank__lt=outcome.rank, score__isnull=False)
    if not cluster.traits.estimates_storm:  # only Storm counts what does not run
        earlier = earlier.filter(state="running")
    requests = earlier.values_list("topology__requested_cpu", "topology__requested_memory")
    explanation.queued = Amounts.total([topology.requested, *(Amounts(*request) for request in requests)])
    near = outcomes.filter(rank__range=(outcome.rank - NEIGHBOURS, outcome.rank + NEIGHBOURS)).order_by(
        "rank"
    )
    columns = (f"topology__{column}" for column in ("key", "name", "owner", "state"))
    explanation.neighbours = [Place(*row) for row in near.values_list("rank", "score", *columns)]
    return explanation
