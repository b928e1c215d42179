"""Plans a cluster as it would be after some changes, just as its next round would."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct, structs

from apps.clusters.state import ClusterState
from apps.engine.accounting import Ledger, account
from apps.engine.changes import Change, EditTopology, SetGuarantee, SetSettings, Submit, tenants_named
from apps.engine.plans import Plan
from apps.engine.snapshot import Tenant
from apps.engine.submission import submission_refusal
from apps.engine.wording import some
from apps.scheduling.analysis.braking import Allowance, Trip, plan_with_brake, plan_without_hold
from apps.scheduling.analysis.effects import (
    ClusterStanding,
    Effects,
    TenantShift,
    effects_of,
    tenant_shifts,
)
from apps.scheduling.analysis.oversold import oversold_warnings, tree_warnings


class UtilizationShift(Struct):
    before: ClusterStanding
    after: ClusterStanding
    tenants: list[TenantShift]


class Preview(Effects, kw_only=True):
    """What the next round would do with the changes, and would not do without them."""

    estimate: bool  # Storm schedules this cluster, and may decide otherwise
    brake: str | None  # why the brake would put the cluster on hold
    after_hold: Effects | None  # if the cluster is or would be on hold: the effects once that is lifted
    stopped_by_changes: int  # workers that the changes themselves stop, whatever the hold and the brake
    utilization: UtilizationShift
    warnings: list[str]


@dataclass(frozen=True)
class Trial:
    state: ClusterState
    plan: Plan  # the one that would be applied
    trip: Trip | None

    @property
    def approved_plan(self) -> Plan:
        """The one that would be applied if an operator let it past the brake."""
        return self.trip.plan if self.trip else self.plan

    @cached_property
    def ledger(self) -> Ledger:
        return account(structs.replace(self.state.snapshot, workers=self.plan.workers))


@dataclass(frozen=True)
class Forecaster:
    state: ClusterState
    allowance: Allowance

    @cached_property
    def baseline(self) -> Trial:
        """What the next round does anyway."""
        return self.trial([])

    def trial(self, changes: Sequence[Change]) -> Trial:
        """Raises InputError."""
        edited = self.state.after(changes)
        return Trial(edited, *plan_with_brake(edited, self.allowance))

    def effects(self, trial: Trial, plan: Plan) -> Effects:
        return effects_of(self.state, self.baseline.plan, trial.state, plan)

    def preview(self, changes: Sequence[Change]) -> Preview:
        trial = self.trial(changes)
        effects = self.effects(trial, trial.plan)
        before, after = self.baseline.ledger, trial.ledger
        return Preview(
            **structs.asdict(effects),
            estimate=self.state.policy.traits.storm_schedules,
            brake=trial.trip.cause if trial.trip else None,
            after_hold=self._after_hold(trial),
            stopped_by_changes=len(self.state.planner_input.workers) - len(trial.state.planner_input.workers),
            utilization=UtilizationShift(
                ClusterStanding.of(before), ClusterStanding.of(after), tenant_shifts(before, after)
            ),
            warnings=[
                *oversold_warnings(trial.state.snapshot),
                *self._about_the_tree(trial, changes),
                *self._other_guarantees(trial, changes),
                *self._refused_submissions(trial, changes),
                *(f"{e.name}: {e.reason}." for e in effects.details if e.topology in effects.squeezed),
            ],
        )

    def _after_hold(self, trial: Trial) -> Effects | None:
        if trial.trip and trial.trip.let_through:  # only what remains
            later = ClusterState(
                structs.replace(trial.state.facts, workers=trial.plan.workers), trial.state.policy
            )
            return effects_of(later, trial.plan, later, plan_without_hold(later))
        if trial.trip:
            return self.effects(trial, trial.trip.plan)
        return (
            self.effects(trial, plan_without_hold(trial.state)) if trial.state.policy.settings.hold else None
        )

    def _refused_submissions(self, trial: Trial, changes: Sequence[Change]) -> list[str]:
        """A sandbox takes what Nimbus would refuse. For a live cluster the steps in Storm say so."""
        if self.state.policy.traits.live:
            return []
        named = {change.topology.id for change in changes if isinstance(change, Submit)}
        named |= {change.id for change in changes if isinstance(change, EditTopology)}
        return [
            f"Nimbus would refuse to submit {topology.name}: {cause}."
            for topology in trial.state.snapshot.topologies
            if topology.id in named and (cause := submission_refusal(topology))
        ]

    def _about_the_tree(self, trial: Trial, changes: Sequence[Change]) -> list[str]:
        policy, pooled = trial.state.policy, trial.state.facts.scheduler == "multitenant"
        warnings = [] if pooled else tree_warnings(policy.guarantees, tenants_named(changes))
        given = (change.given() for change in changes if isinstance(change, SetGuarantee | SetSettings))
        if any(fields.get(name) for fields in given for name in ("parent", "limit", "default_limit")):
            if policy.traits.storm_schedules:
                warnings.append(
                    "Storm knows no parents or limits. They take effect when Fairweather schedules."
                )
            elif pooled:
                warnings.append("The multitenant scheduler ignores parents and limits.")
        return warnings

    def _other_guarantees(self, trial: Trial, changes: Sequence[Change]) -> list[str]:
        """A warning if publishing would also alter guarantees in Storm that the changes do not name."""
        old, new = ({t.name: t for t in state.facts.tenants} for state in (self.state, trial.state))
        others = sorted(
            name
            for name in (old.keys() | new.keys()) - tenants_named(changes)
            if old.get(name, Tenant(name)) != new.get(name, Tenant(name))
        )
        warning = f"Saving replaces Storm's whole file, so it also changes the guarantees of {some(others)}."
        return [warning] if others else []
