"""Plans a cluster as it would be after some changes, just as its next round would."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from django.utils import timezone
from msgspec import Struct, structs

from apps.clusters.state import ClusterState
from apps.engine.accounting import Ledger, account
from apps.engine.changes import Change, EditTopology, SetGuarantee, SetSettings, Submit, tenants_named
from apps.engine.plans import Plan
from apps.engine.reservations import as_of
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
from apps.scheduling.analysis.reserving import MOST_CHECKED, reservation_warnings


class UtilizationShift(Struct):
    before: ClusterStanding
    after: ClusterStanding
    tenants: list[TenantShift]


class ReservationStart(Effects, kw_only=True):
    """What a reservation that is still to come would do, on today's topologies and with no hold."""

    at: datetime
    brake: str | None  # why the brake would then put the cluster on hold


class Preview(Effects, kw_only=True):
    """What the next round would do with the changes, and would not do without them."""

    estimate: bool  # Storm schedules this cluster, and may decide otherwise
    brake: str | None  # why the brake would put the cluster on hold
    after_hold: Effects | None  # if the cluster is or would be on hold: the effects once that is lifted
    stopped_by_changes: int  # workers that the changes themselves stop, whatever the hold and the brake
    utilization: UtilizationShift
    warnings: list[str]
    reservation_starts: list[ReservationStart] = []
    repacking: list[str] = []  # topologies that start in a later round, once more workers have moved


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

    def trial(self, changes: Sequence[Change], now: datetime | None = None) -> Trial:
        """Raises InputError."""
        edited = self.state.after(changes, now)
        return Trial(edited, *plan_with_brake(edited, self.allowance))

    def effects(self, trial: Trial, plan: Plan) -> Effects:
        return effects_of(self.state, self.baseline.plan, trial.state, plan)

    def preview(self, changes: Sequence[Change], now: datetime | None = None) -> Preview:
        now = now or timezone.now()
        trial = self.trial(changes, now)
        effects = self.effects(trial, trial.plan)
        before, after = self.baseline.ledger, trial.ledger
        repacking = self._repacking(trial)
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
                *reservation_warnings(trial.state, now),
                *self._about_the_tree(trial, changes),
                *self._other_guarantees(trial, changes),
                *self._refused_submissions(trial, changes),
                *(f"{e.name}: {e.reason}." for e in effects.details if e.topology in effects.squeezed),
                *repacking.values(),
            ],
            reservation_starts=self._reservation_starts(trial.state),
            repacking=list(repacking),
        )

    def _repacking(self, trial: Trial) -> dict[str, str]:
        """A warning for each topology whose repack the changes begin, and one round does not finish."""
        plan, names = trial.approved_plan, {t.id: t.name for t in trial.state.snapshot.topologies}
        return {
            key: f"{names[key]} starts in a later round. {plan.topologies[key].reason}."
            for key in plan.repacking
            if key not in self.baseline.plan.repacking
        }

    def _reservation_starts(self, edited: ClusterState) -> list[ReservationStart]:
        """For the first few moments at which new ones start, each with the others that are active then."""
        bookings, found = edited.policy.reservations, []
        for at in sorted({one.starts for one in bookings if not (one.id or one.active)})[:MOST_CHECKED]:
            free, then = edited.after([SetSettings(hold=False)]), as_of(bookings, at)
            others = free.reserving([one for one in then if one.id or one.starts != at])
            forecaster = Forecaster(others, Allowance(self.allowance.share))
            trial = Forecaster(free.reserving(then), forecaster.allowance).baseline
            effects = effects_of(others, forecaster.baseline.approved_plan, trial.state, trial.approved_plan)
            brake = trial.trip.cause if trial.trip else None
            found.append(ReservationStart(**structs.asdict(effects), at=at, brake=brake))
        return found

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
        reserved = {one.tenant for state in (self.state, trial.state) for one in state.policy.reservations}
        old, new = ({t.name: t for t in state.facts.tenants} for state in (self.state, trial.state))
        others = sorted(
            name
            for name in (old.keys() | new.keys()) - tenants_named(changes) - reserved
            if old.get(name, Tenant(name)) != new.get(name, Tenant(name))
        )
        warning = f"Saving replaces Storm's whole file, so it also changes the guarantees of {some(others)}."
        return [warning] if others else []
