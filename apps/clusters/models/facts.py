"""What is in the cluster. Only `apps.clusters.store` writes these rows.

Columns marked derived hold the merged snapshot's ledger, so that a list is one plain query.
"""

from functools import cached_property

import msgspec
from django.db import models
from django.utils import timezone

from apps.clusters.models.cluster import Cluster
from apps.clusters.models.guard import Guarded
from apps.clusters.models.limits import limit_of
from apps.clusters.subtrees import Subtree, classes_at_level
from apps.engine import snapshot as formats
from apps.engine.accounting import USED_CLASSES, Amounts, Slots, Utilization


class Supervisor(Guarded):
    class Status(models.TextChoices):
        OPEN = "open"
        SUSPECT = "suspect"
        BLACKLISTED = "blacklisted"
        DRAINING = "draining"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="supervisors")
    key = models.CharField(max_length=255)  # the snapshot's id
    host = models.CharField(max_length=255)
    source_rack = models.CharField(max_length=255)
    ports = models.JSONField()
    cpu = models.FloatField()
    memory = models.FloatField()
    resources = models.JSONField()
    source_revocable = models.JSONField()

    # Derived
    rack = models.CharField(max_length=255)
    status = models.CharField(max_length=16, choices=Status)
    revocable_cpu = models.FloatField()
    revocable_memory = models.FloatField()
    used_cpu = models.FloatField()
    used_memory = models.FloatField()
    best_effort_cpu = models.FloatField()  # part of used
    best_effort_memory = models.FloatField()
    total_slots = models.PositiveIntegerField()
    used_slots = models.PositiveIntegerField()
    pool = models.CharField(max_length=16, blank=True)
    pool_tenant = models.CharField(max_length=255, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "key"], name="one_supervisor_per_id")]
        indexes = [models.Index(fields=["cluster", "host"])]

    @property
    def used(self) -> Amounts:
        return Amounts(self.used_cpu, self.used_memory)

    @property
    def revocable(self) -> Amounts:
        return Amounts(self.revocable_cpu, self.revocable_memory)

    @property
    def slots(self) -> Slots:
        assignable = self.total_slots if self.status == self.Status.OPEN else 0
        return Slots(self.total_slots, self.used_slots, self.total_slots - self.used_slots, assignable)


class Demand(Guarded):
    """Derived: what a topology or a tenant asks for and uses."""

    requested_cpu = models.FloatField()
    requested_memory = models.FloatField()
    used_cpu = models.FloatField()
    used_memory = models.FloatField()
    stored_classes = models.JSONField()

    class Meta:
        abstract = True

    @property
    def requested(self) -> Amounts:
        return Amounts(self.requested_cpu, self.requested_memory)

    @property
    def used(self) -> Amounts:
        return Amounts(self.used_cpu, self.used_memory)

    @property
    def classes(self) -> dict[str, Amounts]:
        return {name: Amounts(**self.stored_classes.get(name, {})) for name in USED_CLASSES}


class Topology(Demand):
    class State(models.TextChoices):
        RUNNING = "running"
        PENDING = "pending"
        INVALID = "invalid"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="topologies")
    key = models.CharField(max_length=255)  # the snapshot's id
    spec = models.JSONField()  # as in a snapshot, before policy, without the uptime
    submitted_at = models.DateTimeField()

    # Derived
    name = models.CharField(max_length=255)
    owner = models.CharField(max_length=255)
    priority = models.PositiveIntegerField()
    best_effort = models.BooleanField()
    state = models.CharField(max_length=16, choices=State)
    state_since = models.DateTimeField()
    executors = models.PositiveIntegerField()
    placed_executors = models.PositiveIntegerField()
    worker_count = models.PositiveIntegerField()
    supervisor_count = models.PositiveIntegerField()
    pool = models.CharField(max_length=16, blank=True)
    wanted_workers = models.PositiveIntegerField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "key"], name="one_topology_per_id")]
        indexes = [models.Index(fields=["cluster", "owner"])]

    @property
    def uptime(self) -> int:
        return max(0, int((timezone.now() - self.submitted_at).total_seconds()))

    @property
    def definition(self) -> formats.Topology:
        """As the scheduler sees it, with policy applied."""
        policy = {"owner": self.owner, "priority": self.priority, "best_effort": self.best_effort}
        return msgspec.convert(self.spec | policy, formats.Topology)

    @property
    def degraded(self) -> bool:
        return self.state == self.State.PENDING and self.worker_count > 0

    @property
    def squeezed(self) -> bool:
        return self.state == self.State.RUNNING and self.worker_count < (self.wanted_workers or 0)


class Worker(Guarded):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="workers")
    supervisor = models.ForeignKey(Supervisor, models.CASCADE, related_name="workers", db_index=False)
    port = models.PositiveIntegerField()
    topology = models.ForeignKey(Topology, models.CASCADE, related_name="workers")
    executors = models.JSONField()
    reported_cpu = models.FloatField(null=True)
    reported_memory = models.FloatField(null=True)

    # Derived: the charge
    cpu = models.FloatField()
    memory = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["supervisor", "port"], name="one_worker_per_slot")]


class Tenant(Demand):
    """Wholly derived: a row for everyone who has a guarantee in effect, a topology or a place in the tree.

    Requests, use and queues are those of its own topologies. `subtree` adds those below it.
    """

    AFTER_ANCESTOR = "\t"  # sorts before all that a name can hold

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="tenants")
    name = models.CharField(max_length=255)
    guarantee_cpu = models.FloatField()
    guarantee_memory = models.FloatField()
    isolated_nodes = models.PositiveIntegerField()  # 0 unless the scheduler is multitenant
    empty_pool = models.BooleanField(default=False)  # likewise
    held_nodes = models.PositiveIntegerField()
    cpu_utilization = models.FloatField(null=True)
    memory_utilization = models.FloatField(null=True)
    average_utilization = models.FloatField(null=True)
    utilization_rank = models.FloatField()  # sorts use without a guarantee above every ratio
    running = models.PositiveIntegerField()
    pending = models.PositiveIntegerField()

    parent = models.CharField(max_length=255, blank=True, default="")
    lineage = models.TextField(blank=True, default="")  # its ancestors, from the top
    children = models.PositiveIntegerField(default=0)
    stored_limit = models.JSONField(null=True)  # in effect: its own, or the default
    limit_is_default = models.BooleanField(default=False)
    divided_cpu = models.FloatField(default=0)  # the sum of its children's guarantees
    divided_memory = models.FloatField(default=0)
    below_requested_cpu = models.FloatField(default=0)  # these are summed over all tenants below it
    below_requested_memory = models.FloatField(default=0)
    below_used_cpu = models.FloatField(default=0)
    below_used_memory = models.FloatField(default=0)
    below_running = models.PositiveIntegerField(default=0)
    below_pending = models.PositiveIntegerField(default=0)
    below_classes = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="one_tenant_per_name")]

    @property
    def has_pool(self) -> bool:
        return bool(self.isolated_nodes or self.empty_pool)

    @property
    def guarantee(self) -> Amounts:
        return Amounts(self.guarantee_cpu, self.guarantee_memory)

    @property
    def utilization(self) -> Utilization:
        return Utilization(self.cpu_utilization, self.memory_utilization, self.average_utilization)

    @property
    def divided(self) -> Amounts:
        return Amounts(self.divided_cpu, self.divided_memory)

    @property
    def own_guarantee(self) -> Amounts:
        return self.guarantee.less(self.divided)

    @property
    def limit(self) -> formats.Limit | None:
        return limit_of(self.stored_limit)

    @property
    def ancestors(self) -> list[str]:
        """From the top."""
        return self.lineage.split(self.AFTER_ANCESTOR)[:-1]

    @cached_property
    def subtree(self) -> Subtree:
        classes = self.classes
        for name, part in self.below_classes.items():
            classes[name] = Amounts.total([classes[name], Amounts(**part)])
        requested = Amounts(self.below_requested_cpu, self.below_requested_memory)
        used = Amounts.total(classes.values())
        return Subtree(
            requested=Amounts.total([self.requested, requested]),
            used=used,
            classes=classes_at_level(classes, self.guarantee) if self.children else classes,
            utilization=Utilization.of(used, self.guarantee) if self.children else self.utilization,
            running=self.running + self.below_running,
            pending=self.pending + self.below_pending,
        )
