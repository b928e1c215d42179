"""The rule of the brake. Rounds, previews, remedies and a take-over all plan through `plan_with_brake`."""

from collections import Counter
from collections.abc import Callable

from msgspec import UNSET, Struct
from msgspec.structs import replace

from apps.clusters.state import ClusterState
from apps.engine import planner
from apps.engine.difference import compare, missing
from apps.engine.plans import Plan
from apps.engine.snapshot import Snapshot
from apps.engine.wording import counted
from apps.scheduling.analysis.partial import topologies_let_through


class Allowance(Struct, frozen=True):
    share: float | None = None  # of the workers, that one plan may restart; None when the brake is off
    approved: dict[str, int] = {}  # by topology: restarts that an operator has agreed to


class Trip(Struct, frozen=True):
    """A plan that the brake stopped."""

    plan: Plan
    restarts: dict[str, int]  # by topology: those that are held back
    workers: int
    share: float
    let_through: int = 0  # restarts that went ahead, for the most entitled starts

    @property
    def cause(self) -> str:
        total = sum(self.restarts.values()) + self.let_through
        return (
            f"The plan would restart {total:,} of {counted(self.workers, 'worker')}. "
            f"The brake, at {self.share * 100:g}%, allows {_most_restarts(self.share, self.workers):,}."
        ) + (
            f" It lets through {self.let_through:,} for the most entitled starts." if self.let_through else ""
        )


def plan_with_brake(
    state: ClusterState, allowance: Allowance, *, rehearsal: bool = False
) -> tuple[Plan, Trip | None]:
    """The plan to apply. If the brake trips, that is the starts that fit its share, then a plan on hold.

    While Storm schedules it is an estimate in Storm's order, unless it is a `rehearsal` of our own rules.
    """
    snapshot, share = state.planner_input, allowance.share
    planned = planner.plan if rehearsal else _planner_of(state)
    plan = planned(snapshot)
    if share is None or snapshot.settings.hold:
        return plan, None
    restarts = restarts_of(snapshot, plan)
    if not _too_many(restarts, allowance.approved, share, snapshot):
        return plan, None
    held = planned(_with_hold(snapshot, True))
    # A hold does not stop revocation, so what that restarts is no ground for one.
    unavoidable = restarts_of(snapshot, held)
    excused = {key: max(allowance.approved.get(key, 0), unavoidable.get(key, 0)) for key in restarts}
    if not _too_many(restarts, excused, share, snapshot):
        return plan, None

    def fits(topologies: set[str]) -> bool:
        return not _too_many({key: restarts.get(key, 0) for key in topologies}, excused, share, snapshot)

    chosen = topologies_let_through(snapshot, plan, held, fits)
    remaining = {key: count for key, count in restarts.items() if key not in chosen}
    trip = Trip(
        plan, remaining, len(snapshot.workers), share, sum(restarts.values()) - sum(remaining.values())
    )
    return _part_of(plan, chosen, snapshot, planned) if chosen else held, trip


def _planner_of(state: ClusterState) -> Callable[[Snapshot], Plan]:
    return planner.plan_as_storm if state.policy.traits.storm_schedules else planner.plan


def _part_of(plan: Plan, chosen: set[str], snapshot: Snapshot, planned: Callable[[Snapshot], Plan]) -> Plan:
    """These topologies as the plan has them, and the rest of the cluster on hold."""
    workers = [w for w in plan.workers if w.topology in chosen]
    workers += [w for w in snapshot.workers if w.topology not in chosen]
    held = planned(replace(_with_hold(snapshot, True), workers=workers))
    stopped = {key for key in chosen if held.topologies[key].state != "running"}
    evictions = [e for e in plan.evictions if e.topology in stopped] + held.evictions
    # To the plan on hold the chosen workers are not new, so it releases no suspect host for them.
    hosts = {supervisor.id: supervisor.host for supervisor in snapshot.supervisors}
    receivers = {hosts[worker.supervisor] for worker in missing(held.workers, snapshot.workers)}
    released = sorted(receivers & {*plan.released, *held.released})
    moves = [move for move in plan.moves or () if move.topology in chosen]
    return replace(held, evictions=evictions, released=released, moves=moves or UNSET)


def plan_without_hold(state: ClusterState) -> Plan:
    """What an operator's approval would let through."""
    return _planner_of(state)(_with_hold(state.planner_input, False))


def restarts_of(snapshot: Snapshot, plan: Plan) -> dict[str, int]:
    """By topology. A maintenance's moves were approved with it, so they are left out."""
    stopped = Counter(compare(snapshot.topologies, snapshot.workers, plan.workers).stopped_workers)
    return dict(stopped - Counter(move.topology for move in plan.moves or () if move.cause == "maintenance"))


def _with_hold(snapshot: Snapshot, hold: bool) -> Snapshot:
    return replace(snapshot, settings=replace(snapshot.settings, hold=hold))


def _too_many(restarts: dict[str, int], excused: dict[str, int], share: float, snapshot: Snapshot) -> bool:
    unexcused = sum(max(0, count - excused.get(key, 0)) for key, count in restarts.items())
    return unexcused > _most_restarts(share, len(snapshot.workers))


def _most_restarts(share: float, workers: int) -> int:
    return int(round(share * workers, 6))  # 0.29 * 100 is a little under 29
