import uuid

from django.db import models
from django.utils import timezone

from apps.clusters.credentials import CredentialField
from apps.clusters.leases import Leased
from apps.clusters.models import Cluster
from apps.reports.models import Alert


class Route(Leased):
    """Where alerts go, and which ones. An empty filter takes all. Its lease lets one process send."""

    name = models.CharField(max_length=100, unique=True)
    address = CredentialField()  # an Apprise URL
    service = models.CharField(max_length=64)  # all that is ever shown of the address
    cluster_name = models.CharField(max_length=64, blank=True)  # by name, to hear the end of a deleted one
    kinds = models.JSONField(default=list)
    tenant = models.CharField(max_length=255, blank=True)
    sandboxes = models.BooleanField(default=False)
    changed_at = models.DateTimeField(default=timezone.now)

    sent_at = models.DateTimeField(null=True)
    failed_at = models.DateTimeField(null=True)
    failure = models.TextField(blank=True)  # the last one, kept after the route works again
    failures = models.PositiveIntegerField(default=0)  # in a row
    retry_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return f"route {self.name}"

    @property
    def failing(self) -> bool:
        return self.failures > 0


class Incident(models.Model):
    """Alerts that a route hears of in one message, and whose end it hears of in one. Deleted after that."""

    route = models.ForeignKey(Route, models.CASCADE, related_name="incidents")
    key = models.UUIDField(default=uuid.uuid4)  # PagerDuty knows the incident by it
    cluster_name = models.CharField(max_length=64, blank=True)
    topic = models.CharField(max_length=32)  # a kind of alert
    since = models.DateTimeField()  # of its first alert
    announced = models.BooleanField(default=False)

    class Meta:
        ordering = ["id"]


class Delivery(models.Model):
    """One alert on its way through one route. It is kept as long as the alert, so none goes twice."""

    route = models.ForeignKey(Route, models.CASCADE, related_name="deliveries")
    alert = models.ForeignKey(Alert, models.CASCADE, related_name="deliveries")
    tenant = models.CharField(max_length=255, blank=True)  # the alert's at the time; an owner can change
    due_since = models.DateTimeField(null=True)  # None while it is silenced
    was_silenced = models.BooleanField(default=False)
    incident = models.ForeignKey(Incident, models.SET_NULL, null=True, related_name="deliveries")
    done = models.BooleanField(default=False, db_index=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["route", "alert"], name="one_delivery_per_route")]


class Silence(models.Model):
    """Keeps a cluster's alerts from every route. An alert must match each filter that is not empty."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="silences")
    kind = models.CharField(max_length=32, blank=True)
    tenant = models.CharField(max_length=255, blank=True)
    host = models.CharField(max_length=255, blank=True)
    reason = models.TextField()
    author = models.CharField(max_length=300)
    created_at = models.DateTimeField(default=timezone.now)
    ends = models.DateTimeField(db_index=True)
    ended_by = models.CharField(max_length=300, blank=True)  # empty unless it was ended early

    class Meta:
        ordering = ["-id"]

    def __str__(self) -> str:
        return f"silence {self.pk}"
