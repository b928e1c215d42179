from django.db import models
from django.utils import timezone

from apps.clusters.models import Cluster, Reservation


class TenantRequest(models.Model):
    """What a tenant's member has asked for, and what became of it."""

    class Kind(models.TextChoices):
        GUARANTEE = "guarantee"
        LIMIT = "limit"
        RESERVATION = "reservation"

    class State(models.TextChoices):
        PENDING = "pending"
        APPROVED = "approved"
        DECLINED = "declined"
        WITHDRAWN = "withdrawn"
        EXPIRED = "expired"  # the time of its reservation passed with no answer

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="requests")
    tenant = models.CharField(max_length=255)
    kind = models.CharField(max_length=16, choices=Kind)
    # For a guarantee or a limit these are the new totals, and one that is left out stays as it is.
    cpu = models.FloatField(null=True)
    memory = models.FloatField(null=True)
    resources = models.JSONField(default=dict)
    starts = models.DateTimeField(null=True)  # null is once it is approved
    ends = models.DateTimeField(null=True)
    had = models.JSONField(default=dict)  # the guarantee or the limit when it was asked, by resource
    reason = models.TextField()
    author = models.CharField(max_length=300)
    created_at = models.DateTimeField(default=timezone.now)
    state = models.CharField(max_length=16, choices=State, default=State.PENDING, db_index=True)
    decided_by = models.CharField(max_length=300, blank=True)
    decided_at = models.DateTimeField(null=True)
    answer = models.TextField(blank=True)
    reservation = models.ForeignKey(Reservation, models.SET_NULL, null=True, related_name="+")

    @property
    def is_pending(self) -> bool:
        return self.state == self.State.PENDING

    @property
    def amounts(self) -> dict[str, float]:
        """Those that it names."""
        named = {"cpu": self.cpu, "memory": self.memory, **self.resources}
        return {name: amount for name, amount in named.items() if amount is not None}
