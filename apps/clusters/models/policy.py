"""What we decide about a cluster. It is keyed by name, and a poll never touches it."""

from operator import itemgetter

from django.db import models
from django.utils import timezone

from apps.clusters.models.cluster import Cluster
from apps.clusters.models.guard import Guarded
from apps.clusters.models.limits import limit_of
from apps.engine import snapshot as formats


class GuaranteeValues(models.Model):
    tenant = models.CharField(max_length=255)
    version = models.PositiveIntegerField()
    cpu = models.FloatField(default=0)
    memory = models.FloatField(default=0)
    resources = models.JSONField(default=dict)
    isolated_nodes = models.PositiveIntegerField(default=0)
    empty_pool = models.BooleanField(default=False)  # isolated, though it has no supervisors
    parent = models.CharField(max_length=255, blank=True, default="")
    limit = models.JSONField(null=True)  # as in a snapshot

    class Meta:
        abstract = True

    def as_tenant(self) -> formats.Tenant:
        amounts = self.cpu, self.memory, self.resources, self.isolated_nodes
        return formats.Tenant(
            self.tenant, *amounts, self.empty_pool, self.parent or None, limit_of(self.limit)
        )


class Guarantee(Guarded, GuaranteeValues):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="guarantees")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "tenant"], name="one_guarantee_per_tenant")]


def tenants_in(guarantees: models.QuerySet[Guarantee]) -> list[formats.Tenant]:
    """By name. It makes no model instances, which with thousands of rows take most of the time."""
    columns = ("tenant", "cpu", "memory", "resources", "isolated_nodes", "empty_pool", "parent", "limit")
    rows = sorted(guarantees.values_list(*columns), key=itemgetter(0))
    return [
        formats.Tenant(name, cpu, memory, resources, nodes, empty_pool, parent or None, limit_of(limit))
        for name, cpu, memory, resources, nodes, empty_pool, parent, limit in rows
    ]


class GuaranteeVersion(GuaranteeValues):
    """Every value that a guarantee has had, the present one included. A removal is a version of zeros."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="guarantee_versions")
    author = models.CharField(max_length=300)
    note = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "tenant", "version"], name="one_row_per_version")
        ]


class ClosedHost(Guarded):
    class Kind(models.TextChoices):
        BLACKLIST = "blacklist"
        DRAIN = "drain"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="closed_hosts")
    host = models.CharField(max_length=255)
    kind = models.CharField(max_length=16, choices=Kind)
    reason = models.TextField(blank=True)
    author = models.CharField(max_length=300)
    created_at = models.DateTimeField(default=timezone.now)
    expires = models.DateTimeField(null=True, db_index=True)
    workers_when_closed = models.PositiveIntegerField(default=0)  # what a drain's progress is measured from
    closed_in = models.BigIntegerField(default=0)  # the cluster's revision that closed it

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "host"], name="one_closure_per_host")]

    @property
    def kept_empty(self) -> bool:
        """Once its workers have left."""
        return self.cluster.keeps_empty(self.closed_in)


class Override(Guarded):
    """Our priority or best-effort mark for a managed cluster's topology. It outlives a resubmission."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="overrides")
    topology_name = models.CharField(max_length=255)
    priority = models.PositiveIntegerField(null=True)
    best_effort = models.BooleanField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "topology_name"], name="one_override_per_name")
        ]


class FreedSlot(models.Model):
    """An operator's request to stop a managed cluster's worker. It stands until Nimbus has done so."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="freed_slots")
    topology = models.CharField(max_length=255)  # so that a later tenant of the slot is spared
    supervisor = models.CharField(max_length=255)
    port = models.PositiveIntegerField()
    created_at = models.DateTimeField(default=timezone.now)


class Mapping(Guarded):
    """Gives hosts a rack, or topologies a tenant, by a shell-style name pattern. The first match wins."""

    class Kind(models.TextChoices):
        RACK = "rack"
        TENANT = "tenant"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="mappings")
    kind = models.CharField(max_length=16, choices=Kind)
    pattern = models.CharField(max_length=255)
    target = models.CharField(max_length=255)

    class Meta:
        ordering = ["id"]


class Loan(Guarded):
    """Revocable capacity that an estimator found on a host."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="loans")
    host = models.CharField(max_length=255)
    cpu = models.FloatField()
    memory = models.FloatField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "host"], name="one_loan_per_host")]
