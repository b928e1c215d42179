"""A candidate for a topology that a limit holds back."""

from collections.abc import Iterator

from apps.engine import changes as ops
from apps.engine.snapshot import MAX_AMOUNT, Limit, Topology, rounded
from apps.engine.tree import Tree
from apps.engine.units import exact_amount
from apps.engine.validation import InputError
from apps.scheduling.analysis.remedies import entitlement, guarantees, supply
from apps.scheduling.analysis.remedies.candidates import Candidate, Proposal, WaitingTopology, requests_of

# For a topology that still waits once the limits are raised. The least drastic first.
MAKING_ROOM = (
    entitlement.lift_hold,
    supply.open_hosts,
    guarantees.take_from_siblings,
    guarantees.raise_guarantee,
    supply.add_supervisors,
)


def raise_limits(waiting: WaitingTopology) -> Iterator[Candidate]:
    """Each limit above it, so that it fits beside all that runs. Larger sizes also fit what waits ahead."""
    if not waiting.obstacle.limit:
        return
    snapshot, topology, plan = waiting.snapshot, waiting.topology, waiting.baseline
    tree, standing = (
        Tree.of(snapshot),
        Tree(waiting.standing_tenants, snapshot.settings.default_limit or None),
    )
    holders = [name for name in tree.path(topology.owner) if tree.limit(name)]
    sharers = {
        t.id: t for t in snapshot.topologies if holders[-1] in tree.path(t.owner) and t is not topology
    }
    placed = {worker.topology for worker in plan.workers}
    running = [t for t in sharers.values() if t.id in placed]
    earlier = (sharers[key] for key in plan.order[: plan.order.index(topology.id)] if key in sharers)
    ahead = [t for t in earlier if t.id not in placed and plan.topologies[t.id].score is not None]

    def propose(size: int) -> Proposal:
        to_fit = [topology, *running, *ahead[:size]]
        raised = {name: figures for name in holders if (figures := _needed(tree, name, to_fit))}
        words = ", and ".join(
            f"{name}'s limit to {' and '.join(exact_amount(*cap) for cap in caps.items())}"
            for name, caps in raised.items()
        )
        limits = {name: Limit.of(standing.limit(name) | caps) for name, caps in raised.items()}
        return f"Raise {words}", [ops.SetGuarantee(name, limit=limit) for name, limit in limits.items()]

    yield Candidate("limit", len(ahead) + 1, propose, guess=0)
    # The search comes back only if no limit was enough. New room goes first to those ahead, so all must fit.
    raised = propose(len(ahead))
    try:
        uncapped = waiting.after(raised[1])
    except InputError:  # past one of a snapshot's limits
        return
    for candidates_for in MAKING_ROOM if raised[1] else ():
        yield from (_together(raised, room) for room in candidates_for(uncapped))


def _together(raised: Proposal, room: Candidate) -> Candidate:
    def propose(size: int) -> Proposal:
        summary, changes = room.propose(size)
        return f"{raised[0]}, and {summary[:1].lower()}{summary[1:]}", [*raised[1], *changes]

    return Candidate("limit", room.sizes, propose, room.guess)


def _needed(tree: Tree, holder: str, topologies: list[Topology]) -> dict[str, float]:
    asked = requests_of([t for t in topologies if holder in tree.path(t.owner)])
    sums = {name: min(rounded(asked[name]), MAX_AMOUNT) for name in tree.limit(holder)}
    return {name: sums[name] for name, most in tree.limit(holder).items() if sums[name] > most}
