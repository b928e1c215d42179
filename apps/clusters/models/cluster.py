import uuid
from typing import Any

import msgspec
from django.db import models
from django.utils import timezone

from apps.clusters.leases import Leased
from apps.clusters.models.guard import check_write
from apps.clusters.modes import MOVE_SETTINGS, TRAITS, Mode, Traits
from apps.engine.accounting import Totals

FACT_COLUMNS = {"name", "scheduler", "min_worker_cpu", "source_guarantees", "suspect", "lost_hosts"}
POLICY_COLUMNS = {"mode", "priority_strategy", "hold", "default_limit", "repacks", *MOVE_SETTINGS}
GUARDED_COLUMNS = FACT_COLUMNS | POLICY_COLUMNS | {"stored_totals"}
DEFAULT_RESTART_TIMEOUT = 300  # seconds: a start, and three of a worker's heartbeats


class Clusters(models.QuerySet["Cluster"]):
    def update(self, **values: Any) -> int:
        if GUARDED_COLUMNS & values.keys():
            check_write(Cluster, self.values_list("pk", flat=True))
        return super().update(**values)


class Cluster(Leased):
    name = models.SlugField(max_length=64, unique=True)
    mode = models.CharField(max_length=16, choices=Mode, default=Mode.SANDBOX)
    created_at = models.DateTimeField(default=timezone.now)

    # Facts
    scheduler = models.CharField(max_length=16, default="resource-aware")
    min_worker_cpu = models.FloatField(default=0)
    source_guarantees = models.JSONField(default=list)  # Storm's own, shaped as a snapshot's tenants
    suspect = models.JSONField(default=list)
    lost_hosts = models.JSONField(default=list)  # suspect too: their workers run on, with no supervisor
    seen_at = models.DateTimeField(null=True)  # when the mode's source last reported
    stale_cause = models.TextField(blank=True)
    unread_topologies = models.JSONField(default=dict)  # by id, of the last poll: a name and the cause
    fallback_cause = models.TextField(blank=True)  # why Nimbus is scheduling a managed cluster itself

    # Policy, but the strategy is Storm's while Storm schedules
    priority_strategy = models.CharField(max_length=16, default="default")
    hold = models.BooleanField(default=False)
    drain_batch = models.PositiveIntegerField(null=True)
    max_restarting = models.FloatField(null=True)
    repack_moves = models.PositiveIntegerField(null=True)
    restart_timeout = models.PositiveIntegerField(null=True)
    default_limit = models.JSONField(null=True)  # as in a snapshot
    repacks = models.JSONField(default=list)  # shaped as a snapshot's

    # Derived by every write
    stored_totals = models.JSONField(default=dict)
    changed_at = models.DateTimeField(default=timezone.now)
    state_id = models.UUIDField(default=uuid.uuid4)  # new whenever the snapshot changes: a cache key
    layout_id = models.UUIDField(default=uuid.uuid4)  # new whenever a supervisor or worker row changes
    stamp = models.UUIDField(default=uuid.uuid4)  # new whenever anything that a page shows changes

    # Rounds: one is due while `planned_revision` is behind, and runs under the lease
    revision = models.BigIntegerField(default=0)
    planned_revision = models.BigIntegerField(default=0)
    followed_revision = models.BigIntegerField(default=0)  # no earlier one can still place a worker
    trigger = models.CharField(max_length=400, blank=True)
    due_since = models.DateTimeField(null=True)
    next_round_at = models.DateTimeField(null=True)  # a drain's next batch
    unfinished_claims = models.PositiveIntegerField(default=0)

    objects = Clusters.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def save(self, *, update_fields: Any = None, **options: Any) -> None:
        if self.pk and (update_fields is None or GUARDED_COLUMNS.intersection(update_fields)):
            check_write(Cluster, [self.pk])
        super().save(update_fields=update_fields, **options)

    @property
    def totals(self) -> Totals:
        return msgspec.convert(self.stored_totals, Totals)

    @property
    def seconds_to_come_up(self) -> int:
        return self.restart_timeout or DEFAULT_RESTART_TIMEOUT

    @property
    def traits(self) -> Traits:
        return TRAITS[self.mode]

    @property
    def storm_schedules(self) -> bool:
        return self.traits.storm_schedules

    @property
    def why_blind(self) -> str:
        """Why the stored workers may not be those that run, or nothing."""
        fallback = self.fallback_cause and f"Nimbus is using its own scheduler: {self.fallback_cause}."
        return self.stale_cause or fallback

    def keeps_empty(self, closed_in: int) -> bool:
        """Whether a host that this revision closed, and that has no stored worker, has none and gets none."""
        return closed_in <= self.followed_revision and not (self.why_blind or self.storm_schedules)
