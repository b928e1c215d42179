from decimal import Decimal
from functools import cached_property
from typing import Any

import msgspec
from django.core.validators import MinValueValidator, RegexValidator
from django.db import models

from apps.clusters.leases import Leased
from apps.clusters.models import Cluster
from apps.reports.sightings import MissingHost, RecentEviction


def _rate(help_text: str, **options: Any) -> "models.DecimalField[Any, Any]":
    # Fifteen digits is what SQLite keeps exactly.
    limits = [MinValueValidator(Decimal(0))]
    return models.DecimalField(
        max_digits=15, decimal_places=6, validators=limits, blank=True, help_text=help_text, **options
    )


class Price(models.Model):
    """The rates from `effective_from` until the next price. One that has taken effect never changes."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="prices")
    effective_from = models.DateTimeField()
    currency = models.CharField(
        max_length=3, validators=[RegexValidator(r"^[A-Za-z]{3}$", "Write three letters, such as EUR.")]
    )
    core_hour = _rate("For use of any class that has no rate of its own.", default=Decimal(0))
    gib_hour = _rate("For use of any class that has no rate of its own.", default=Decimal(0))
    borrowed_core_hour = _rate("For use above the guarantee.", null=True)
    borrowed_gib_hour = _rate("For use above the guarantee.", null=True)
    revocable_core_hour = _rate("For best-effort work.", null=True)
    revocable_gib_hour = _rate("For best-effort work.", null=True)
    isolated_core_hour = _rate("For use in an isolated pool.", null=True)
    isolated_gib_hour = _rate("For use in an isolated pool.", null=True)
    isolated_node_hour = _rate("For each supervisor that an isolated pool holds.", default=Decimal(0))
    guarantee_core_hour = _rate("For the guarantee, used or not.", default=Decimal(0))
    guarantee_gib_hour = _rate("For the guarantee, used or not.", default=Decimal(0))
    author = models.CharField(max_length=300)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "effective_from"], name="one_price_per_moment")
        ]

    def rate(self, name: str) -> Decimal:
        """Such as `borrowed_core_hour`. A class with no rate of its own has the general one."""
        own: Decimal | None = getattr(self, name, None)
        return self.rate(name.partition("_")[2]) if own is None else own

    @cached_property
    def millionths(self) -> dict[str, int]:
        """Every rate, as a bill counts it."""
        names = (*RATES, "guaranteed_core_hour", "guaranteed_gib_hour")
        return {name: int(self.rate(name).scaleb(6)) for name in names}


RATES = tuple(field.name for field in Price._meta.fields if field.name.endswith("_hour"))


class Alert(models.Model):
    """A condition that holds, or held. It outlives its cluster, so that its end is still sent."""

    class Kind(models.TextChoices):
        ROUNDS_STOPPED = "rounds_stopped"
        STALE_DATA = "stale_data"
        FALLBACK = "fallback", "Nimbus is scheduling"
        GUARANTEE_UNMET = "guarantee_unmet"
        TOPOLOGY_PENDING = "topology_pending"
        WORKER_OVERDUE = "worker_overdue"
        MAINTENANCE_STOPPED = "maintenance_stopped"
        BRAKE_TRIPPED = "brake_tripped"
        EVICTION = "eviction"
        HOST_LOST = "host_lost"
        DRAIN_STUCK = "drain_stuck"
        WORKER_RESTARTING = "worker_restarting", "Worker keeps restarting"
        TOPOLOGY_UNREADABLE = "topology_unreadable"

    cluster = models.ForeignKey(Cluster, models.SET_NULL, null=True, related_name="alerts")
    cluster_name = models.CharField(max_length=64, blank=True)  # empty if it is about the whole server
    kind = models.CharField(max_length=32, choices=Kind)
    subject = models.CharField(max_length=255, blank=True)  # a tenant, a host, a topology's id or the like
    # Whom and what it concerns; each may be empty. A tenant may be sent the alerts that bear its name.
    tenant = models.CharField(max_length=255, blank=True, default="")
    host = models.CharField(max_length=255, blank=True, default="")
    rack = models.CharField(max_length=255, blank=True, default="")
    summary = models.TextField()
    since = models.DateTimeField()  # when the condition began
    started_at = models.DateTimeField(null=True)  # when it had lasted too long
    ended_at = models.DateTimeField(null=True, db_index=True)
    start_sent = models.BooleanField(default=False)
    end_sent = models.BooleanField(default=False)

    class Meta:
        ordering = ["-id"]


class Lookout(models.Model):
    """What one check of the alerts remembers of a cluster for the next."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="lookout")
    last_round = models.BigIntegerField(default=0)  # the id of the newest round that it has read
    evictions = models.JSONField(default=dict)  # by topology id
    state_id = models.UUIDField(null=True)  # the cluster's, when its hosts were read
    hosts = models.JSONField(default=dict)  # a SeenHost for each that is present
    missing = models.JSONField(default=dict)  # by host

    @cached_property
    def recent_evictions(self) -> dict[str, RecentEviction]:
        return msgspec.convert(self.evictions, dict[str, RecentEviction])

    @cached_property
    def missing_hosts(self) -> dict[str, MissingHost]:
        return msgspec.convert(self.missing, dict[str, MissingHost])


class Watch(Leased):
    """One row, claimed by whichever process checks the alerts next."""

    retry_at = models.DateTimeField()  # of the webhook, after a failure
    webhook_fault = models.TextField(blank=True)
