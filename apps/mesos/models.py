from collections.abc import Iterable, Sequence
from functools import cached_property

import msgspec
from django.db import models

from apps.clusters.credentials import CredentialField
from apps.clusters.models import Cluster
from apps.clusters.polling import Polled
from apps.mesos.amounts import Amounts
from apps.mesos.assessment import Tracking
from apps.mesos.config import Config, EstimatorConfig
from apps.mesos.usage import Meter
from apps.scheduling.models import Event

FIGURES = ("pool", "allocated", "estimate", "lent")


class Source(Polled):
    """Where a cluster's agents are, and when they are next polled."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="mesos_source")
    stored_config = models.JSONField(default=dict)
    username = CredentialField(blank=True)
    password = CredentialField(blank=True)
    simulator = models.CharField(max_length=255, blank=True)  # what simulated agents' addresses start with

    next_poll_at = models.DateTimeField(null=True)  # null while there is nothing to poll
    polled_at = models.DateTimeField(null=True)
    poll_seconds = models.FloatField(null=True)
    master_problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Mesos of cluster {self.cluster.name}"

    @property
    def config(self) -> Config:
        return msgspec.convert(self.stored_config, Config)

    @property
    def simulated(self) -> list[str]:
        """The addresses of the listed agents that are simulated."""
        return [each for each in self.config.agents if self.simulator and each.startswith(self.simulator)]

    @property
    def credentials(self) -> tuple[str, str] | None:
        return (self.username, self.password) if self.username else None


class AmountsColumns:
    """Reads and writes the columns `<name>_cpu` and `<name>_memory` as one exact value."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._cpu, self._memory = f"{name}_cpu", f"{name}_memory"

    def __get__(self, row: object, owner: type) -> Amounts:
        if row is None:
            return self  # type: ignore[return-value]
        return Amounts.from_columns(getattr(row, self._cpu), getattr(row, self._memory))

    def __set__(self, row: object, amounts: Amounts) -> None:
        setattr(row, self._cpu, amounts.cpu)
        setattr(row, self._memory, amounts.memory)


class Figures(models.Model):
    pool_cpu = models.FloatField(default=0)
    pool_memory = models.FloatField(default=0)
    allocated_cpu = models.FloatField(default=0)
    allocated_memory = models.FloatField(default=0)
    estimate_cpu = models.FloatField(default=0)
    estimate_memory = models.FloatField(default=0)
    lent_cpu = models.FloatField(default=0)
    lent_memory = models.FloatField(default=0)

    pool = AmountsColumns()
    allocated = AmountsColumns()
    estimate = AmountsColumns()
    lent = AmountsColumns()

    class Meta:
        abstract = True

    def sum_figures(self, parts: Iterable["Figures"]) -> None:
        parts = list(parts)
        for name in FIGURES:
            setattr(self, name, Amounts.total(getattr(part, name) for part in parts))


class Agent(Figures):
    class State(models.TextChoices):
        WAITING = "waiting"  # not polled yet
        LIVE = "live"
        OVERLOADED = "overloaded"
        STALE = "stale"
        DUPLICATE = "duplicate"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="agents")
    address = models.CharField(max_length=255)
    hostname = models.CharField(max_length=255)
    mesos_id = models.CharField(max_length=255, blank=True)

    # From the last poll
    seen_at = models.DateTimeField(null=True)
    stale_since = models.DateTimeField(null=True)
    problem = models.TextField(blank=True)
    warnings = models.JSONField(default=list)
    stored_estimator = models.JSONField(default=dict)
    offer_cpu = models.FloatField(default=0)
    offer_memory = models.FloatField(default=0)
    load_5min = models.FloatField(null=True)
    load_15min = models.FloatField(null=True)
    stored_tracking = models.JSONField(default=dict)

    # Derived when lending
    host = models.CharField(max_length=255)
    has_supervisor = models.BooleanField(default=False)
    state = models.CharField(max_length=16, choices=State, default=State.WAITING)
    reason = models.TextField(blank=True)
    grace_ends = models.DateTimeField(null=True)  # set while a stale agent still lends

    offer = AmountsColumns()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["cluster", "address"], name="one_agent_per_address")]

    @property
    def estimator(self) -> EstimatorConfig:
        return msgspec.convert(self.stored_estimator, EstimatorConfig)

    @cached_property
    def tracking(self) -> Tracking:
        return msgspec.convert(self.stored_tracking, Tracking)

    def track(self, tracking: Tracking) -> None:
        self.tracking, self.stored_tracking = tracking, msgspec.to_builtins(tracking)


class Container(models.Model):
    """Written only when it changes. Its use changes at every poll, so that is kept on the agent."""

    class Sla(models.TextChoices):
        REVOCABLE = "revocable"
        NON_REVOCABLE = "non_revocable", "Not revocable"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="containers")
    mesos_id = models.CharField(max_length=255)
    framework = models.CharField(max_length=255, blank=True)
    executor = models.CharField(max_length=255, blank=True)
    task = models.CharField(max_length=255, blank=True)
    sla = models.CharField(max_length=16, choices=Sla, blank=True)
    unmatched = models.TextField(blank=True)
    # One `label_line` each. Unlike a JSON column, both databases search this alike whatever the key.
    label_lines = models.TextField(blank=True)
    allocated_cpu = models.FloatField()
    allocated_memory = models.FloatField()

    allocated = AmountsColumns()

    @staticmethod
    def label_line(key: str, value: str | None = None) -> str:
        """Without a value, the start that every line with this key has."""
        start = f"\n{msgspec.json.encode(key).decode()}:"
        return start if value is None else start + msgspec.json.encode(value).decode()

    @property
    def labels(self) -> dict[str, str]:
        members = self.label_lines.removeprefix("\n").replace("\n", ",")
        return msgspec.json.decode(f"{{{members}}}", type=dict[str, str])

    @property
    def used(self) -> dict[str, float | None]:
        meter = self.agent.tracking.meters.get(self.mesos_id) or Meter(0, 0, None, None, None)
        return {
            "cpu": None if meter.cpus is None else round(meter.cpus * 100, 1),
            "memory": None if meter.mem is None else round(meter.mem, 3),
        }


class Sample(Figures):
    """The figures of one agent at one poll; with no agent, the cluster's."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="mesos_samples", db_index=False)
    agent = models.ForeignKey(Agent, models.CASCADE, null=True, related_name="samples", db_index=False)
    at = models.DateTimeField()
    expires = models.DateTimeField()

    class Meta:
        indexes = [
            models.Index(fields=["agent", "cluster", "at"]),
            models.Index(fields=["cluster", "expires"]),
        ]


class Revocation(models.Model):
    """A host's loan shrank."""

    class Cause(models.TextChoices):
        LOAD = "load", "Load"
        STALE = "stale", "Stale agent"
        ALLOCATED = "allocated", "Allocated by Mesos"
        USAGE = "usage", "Usage rose"
        SETTINGS = "settings", "Settings changed"

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="revocations")
    at = models.DateTimeField()
    host = models.CharField(max_length=255)
    cause = models.CharField(max_length=16, choices=Cause)
    reason = models.TextField()
    before_cpu = models.FloatField()
    before_memory = models.FloatField()
    after_cpu = models.FloatField()
    after_memory = models.FloatField()
    revision = models.BigIntegerField()  # the first that has the smaller loan
    exposed = models.JSONField(default=list)  # best-effort topologies on supervisors that it overdrew

    before = AmountsColumns()
    after = AmountsColumns()
    events: Sequence[Event] = ()  # set by `selectors.with_events`

    class Meta:
        ordering = ["-id"]
