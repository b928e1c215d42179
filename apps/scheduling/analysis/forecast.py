"""Plans a cluster as it would be after some changes, just as its next round would."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as replace_policy
from functools import cached_property

from msgspec import Struct, structs

from apps.clusters.merging import Policy, merge
from apps.clusters.models import Mode
from apps.engine import planner
from apps.engine.accounting import Ledger, account
from apps.engine.changes import Change
from apps.engine.editing import apply_changes
from apps.engine.plans import Plan
from apps.engine.snapshot import Snapshot
from apps.scheduling.analysis.braking import Allowance, Trip, plan_with_brake, with_hold
from apps.scheduling.analysis.effects import (
    ClusterStanding,
    Effects,
    TenantShift,
    effects_of,
    tenant_shifts,
)
from apps.scheduling.analysis.oversold import oversold_warnings


class UtilizationShift(Struct):
    before: ClusterStanding
    after: ClusterStanding
    tenants: list[TenantShift]


class Preview(Effects, kw_only=True):
    """What the next round would do with the changes, and would not do without them."""

    estimate: bool  # Storm schedules this cluster, and may decide otherwise
    brake: str | None  # why the brake would put the cluster on hold
    after_hold: Effects | None  # if the cluster is or would be on hold: the effects once that is lifted
    utilization: UtilizationShift
    warnings: list[str]


@dataclass(frozen=True)
class Trial:
    snapshot: Snapshot
    plan: Plan  # the one that would be applied
    trip: Trip | None


@dataclass(frozen=True)
class Forecaster:
    snapshot: Snapshot
    policy: Policy
    allowance: Allowance

    @cached_property
    def baseline(self) -> Plan:
        """What the next round does anyway."""
        return plan_with_brake(self.snapshot, self.allowance)[0]

    @cached_property
    def ledger(self) -> Ledger:
        return account(structs.replace(self.snapshot, workers=self.baseline.workers))

    @property
    def estimate(self) -> bool:
        return self.policy.traits.storm_schedules

    def edited(self, changes: Sequence[Change]) -> Snapshot:
        """Raises InputError. Mappings and loans apply to what the changes add, as they will once stored."""
        edited = apply_changes(self.snapshot, changes)
        closed = dict.fromkeys(edited.blacklist, "blacklist") | dict.fromkeys(edited.draining, "drain")
        policy = replace_policy(
            self.policy, mode=Mode.SANDBOX, settings=edited.settings, guarantees=edited.tenants, closed=closed
        )
        return merge(edited, policy)

    def trial(self, edited: Snapshot) -> Trial:
        return Trial(edited, *plan_with_brake(edited, self.allowance))

    def effects(self, edited: Snapshot, plan: Plan) -> Effects:
        return effects_of(self.snapshot, self.baseline, edited, plan)

    def preview(self, changes: Sequence[Change]) -> Preview:
        trial = self.trial(self.edited(changes))
        effects = self.effects(trial.snapshot, trial.plan)
        after = account(structs.replace(trial.snapshot, workers=trial.plan.workers))
        return Preview(
            **structs.asdict(effects),
            estimate=self.estimate,
            brake=trial.trip.cause if trial.trip else None,
            after_hold=self._after_hold(trial),
            utilization=UtilizationShift(
                ClusterStanding.of(self.ledger), ClusterStanding.of(after), tenant_shifts(self.ledger, after)
            ),
            warnings=oversold_warnings(trial.snapshot),
        )

    def _after_hold(self, trial: Trial) -> Effects | None:
        if trial.trip:
            return self.effects(trial.snapshot, trial.trip.plan)
        if trial.snapshot.settings.hold:
            return self.effects(trial.snapshot, planner.plan(with_hold(trial.snapshot, False)))
        return None
