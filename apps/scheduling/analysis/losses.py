"""What would stop, and whose guarantee would break, if a rack or a host were lost."""

from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from apps.clusters.state import ClusterState
from apps.engine.accounting import Amounts
from apps.engine.changes import RemoveSupervisor, SetSettings
from apps.engine.order import covered_topologies
from apps.engine.snapshot import Snapshot, Supervisor
from apps.scheduling.analysis.braking import Allowance, plan_without_hold
from apps.scheduling.analysis.effects import Effect, effects_of
from apps.scheduling.analysis.forecast import Forecaster
from apps.scheduling.analysis.oversold import oversold_warnings
from apps.scheduling.analysis.progress import Step

MOST_RACKS = 200
MOST_HOSTS = 10
Place = Literal["rack", "host"]


class BrokenGuarantee(Struct):
    tenant: str
    topologies: list[str]  # within the guarantee, yet stopped


class Loss(Struct):
    """The cluster after the round that follows the loss, with no hold in its way."""

    kind: Place
    name: str
    supervisors: int
    capacity: Amounts
    lost_workers: int
    stopped: list[str]
    moved: list[str]
    broken_guarantees: list[BrokenGuarantee]
    details: list[Effect]  # of those stopped
    needs_approval: bool  # the recovery would trip the brake
    warnings: list[str]


def find_losses(forecaster: Forecaster) -> Iterator[Step[Loss]]:
    state = forecaster.state.after([SetSettings(hold=False)])
    baseline = plan_without_hold(state)
    if not state.policy.traits.storm_schedules:  # there, what is lost is where Storm put it
        state = ClusterState(replace(state.facts, workers=baseline.workers), state.policy)
    forecaster, snapshot = Forecaster(state, Allowance(forecaster.allowance.share)), state.planner_input
    running = {key for key, outcome in baseline.topologies.items() if outcome.state == "running"}
    covered = covered_topologies(snapshot, running)
    workers = Counter(worker.supervisor for worker in snapshot.workers)
    places = [
        *_largest(snapshot, "rack", workers)[:MOST_RACKS],
        *_largest(snapshot, "host", workers)[:MOST_HOSTS],
    ]
    yield Step(0, len(places))
    for done, (kind, name, group) in enumerate(places, start=1):
        trial = forecaster.trial([RemoveSupervisor(supervisor.id) for supervisor in group])
        effects = effects_of(state, baseline, trial.state, trial.approved_plan)
        stopped = [effect for effect in effects.details if effect.kind in ("evicted", "waiting")]
        loss = Loss(
            kind=kind,
            name=name,
            supervisors=len(group),
            capacity=Amounts.total(Amounts(supervisor.cpu, supervisor.memory) for supervisor in group),
            lost_workers=sum(workers[supervisor.id] for supervisor in group),
            stopped=[effect.topology for effect in stopped],
            moved=effects.moved,
            broken_guarantees=_by_tenant([effect for effect in stopped if effect.topology in covered]),
            details=stopped,
            needs_approval=bool(trial.trip),
            warnings=oversold_warnings(trial.state.snapshot),
        )
        yield Step(done, len(places), loss)


def _largest(
    snapshot: Snapshot, kind: Place, workers: Counter[str]
) -> list[tuple[Place, str, list[Supervisor]]]:
    """By CPU, then memory; among equals, the busiest first."""
    groups: dict[str, list[Supervisor]] = {}
    for supervisor in snapshot.supervisors:
        groups.setdefault(getattr(supervisor, kind), []).append(supervisor)

    def size(name: str) -> tuple[float, float, int]:
        group = groups[name]
        return sum(s.cpu for s in group), sum(s.memory for s in group), sum(workers[s.id] for s in group)

    return [(kind, name, groups[name]) for name in sorted(sorted(groups), key=size, reverse=True)]


def _by_tenant(effects: list[Effect]) -> list[BrokenGuarantee]:
    topologies: dict[str, list[str]] = {}
    for effect in effects:
        topologies.setdefault(effect.tenant, []).append(effect.topology)
    return [BrokenGuarantee(tenant, topologies[tenant]) for tenant in sorted(topologies)]
