"""Facts, policy and changes, made into the planner's input. Whatever plans a cluster starts here."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as replace_policy
from datetime import datetime
from functools import cached_property

from django.utils import timezone
from msgspec.structs import replace

from apps.clusters.merging import Policy, as_in_storm, merge, with_overrides
from apps.engine import changes as ops
from apps.engine.editing import apply_changes
from apps.engine.reservations import Booking, bookings_after, with_reservations
from apps.engine.snapshot import Snapshot, Tenant


@dataclass(frozen=True)
class ClusterState:
    facts: Snapshot
    policy: Policy

    @cached_property
    def snapshot(self) -> Snapshot:
        """As pages and reports show the cluster."""
        return merge(self.facts, self.policy)

    @cached_property
    def planner_input(self) -> Snapshot:
        """The snapshot without freed workers, and with the real owners while Storm schedules."""
        policy, snapshot = self.policy, self.snapshot
        if policy.traits.storm_schedules and policy.tenants:
            snapshot = merge(self.facts, replace_policy(policy, tenants=[]))
        if policy.freed:
            snapshot = replace(snapshot, workers=[w for w in snapshot.workers if not policy.frees(w)])
        return snapshot

    @cached_property
    def mapped_tenants(self) -> set[str]:
        """Those that exist only in our mappings. Nimbus has never heard of them."""
        known = {topology.owner for topology in self.facts.topologies} | {t.name for t in self.facts.tenants}
        return {target for _, target in self.policy.tenants} - known

    @cached_property
    def standing_tenants(self) -> list[Tenant]:
        """The snapshot's tenants, without any reservation."""
        if not (self.policy.reservations or self.policy.once_reserved):
            return self.snapshot.tenants
        facts = replace(self.facts, tenants=self.policy.storms_own(self.facts.tenants))
        return merge(facts, replace_policy(self.policy, reservations=[])).tenants

    def after(self, changes: Sequence[ops.Change], now: datetime | None = None) -> "ClusterState":
        """Raises InputError. A change that only Storm can make is taken as made there."""
        if not changes:
            return self
        edited = self._edited(changes)
        if not any(isinstance(change, ops.ReservationChange) for change in changes):
            return edited
        return edited.reserving(bookings_after(self.policy.reservations, changes, now or timezone.now()))

    def reserving(self, bookings: list[Booking]) -> "ClusterState":
        """With these reservations in place of its own."""
        facts, policy = self.facts, replace_policy(self.policy, reservations=bookings)
        if policy.traits.storm_schedules and policy.published:
            facts = replace(facts, tenants=self._storms_guarantees(policy, set()))
        elif policy.traits.storm_schedules:
            known = set(self.policy.reservations)
            begun = [one for one in bookings if one not in known and one.tenant not in self.mapped_tenants]
            facts = replace(facts, tenants=with_reservations(facts.tenants, begun))
        return ClusterState(facts, policy)

    def _edited(self, changes: Sequence[ops.Change]) -> "ClusterState":
        facts, policy = self.facts, self.policy
        named = ops.tenants_named(changes)
        # Changes do not reach Nimbus's own closures, nor what a maintenance adds.
        closures = merge(
            replace(facts, blacklist=[]) if policy.traits.nimbus_applies else facts,
            replace_policy(policy, maintenances=[], trusted=[], restarting=frozenset()),
        )
        start = replace(
            closures,
            settings=replace(closures.settings, default_limit=policy.settings.default_limit),
            supervisors=facts.supervisors,
            topologies=with_overrides(facts.topologies, policy),
            tenants=policy.guarantees + self._first_guarantees(named),
        )
        edited = apply_changes(start, changes)
        policy = replace_policy(
            policy,
            settings=edited.settings,
            guarantees=sorted(edited.tenants, key=lambda tenant: tenant.name),
            overrides=_overrides_after(policy, changes, edited),
        )
        if policy.traits.storm_schedules:
            return ClusterState(replace(edited, tenants=self._storms_guarantees(policy, named)), policy)
        closed = dict.fromkeys(edited.blacklist, "blacklist") | dict.fromkeys(edited.draining, "drain")
        facts = replace(edited, tenants=facts.tenants, blacklist=facts.blacklist, draining=[], repacks=[])
        return ClusterState(facts, replace_policy(policy, closed=closed, repacks=edited.repacks or []))

    def _first_guarantees(self, named: set[str]) -> list[Tenant]:
        """What a first guarantee here leaves out stays as Storm has it, or publishing would zero it."""
        new = named - {tenant.name for tenant in self.policy.guarantees}
        storms = self.policy.storms_own(self.facts.tenants) if self.policy.traits.storm_schedules else []
        return [t for t in storms if t.name in new]

    def _storms_guarantees(self, edited: Policy, named: set[str]) -> list[Tenant]:
        """Once Storm has the edit. Publishing replaces its whole file, whenever our part of that changes."""
        before, after = (
            [as_in_storm(t) for t in policy.in_effect if t.name not in self.mapped_tenants]
            for policy in (self.policy, edited)
        )
        if edited.published:
            return self.facts.tenants if before == after else after
        return [t for t in self.facts.tenants if t.name not in named] + [t for t in after if t.name in named]


def _overrides_after(
    policy: Policy, changes: Sequence[ops.Change], edited: Snapshot
) -> dict[str, dict[str, object]]:
    overrides = dict(policy.overrides)
    names = {topology.id: topology.name for topology in edited.topologies if policy.traits.nimbus_applies}
    for change in (c for c in changes if isinstance(c, ops.EditTopology) and c.id in names):
        if fields := {k: v for k, v in change.given().items() if k in ("priority", "best_effort")}:
            overrides[names[change.id]] = overrides.get(names[change.id], {}) | fields
    return overrides
