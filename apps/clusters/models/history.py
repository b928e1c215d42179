"""The usage history. docs/reports.md says how it works. Times are milliseconds since 1970."""

from django.db import models

from apps.clusters.models.cluster import Cluster


class History(models.Model):
    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="history")
    since = models.BigIntegerField()  # the first moment recorded, or the first not yet pruned
    unknown_before = models.BooleanField()  # false if the cluster did not exist before `since`
    rolled_up_to = models.BigIntegerField(default=0)
    last_at = models.BigIntegerField()  # of the newest step
    resolution = models.FloatField(null=True)  # seconds between a Storm cluster's reports
    waiting = models.JSONField(default=list)  # topology ids whose present wait has been counted
    behind = models.BooleanField(default=False)  # an edit waits for Nimbus's earlier calls to be recorded


class Series(models.Model):
    """One thing that has a history. It holds names, so that it outlives what it is about."""

    class Kind(models.TextChoices):
        CLOCK = "clock"
        CLUSTER = "cluster"
        TENANT = "tenant"
        TOPOLOGY = "topology"
        SUBTREE = "subtree"  # history/subtrees.py; `topology` holds the parent's name

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="series", db_index=False)
    kind = models.CharField(max_length=16, choices=Kind)
    tenant = models.CharField(max_length=255, blank=True)
    topology = models.CharField(max_length=255, blank=True)  # a name, which resubmissions share
    first_at = models.BigIntegerField()
    ended_at = models.BigIntegerField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["cluster", "tenant", "topology", "kind"], name="one_series_each")
        ]


class Step(models.Model):
    """From `at` until the next step, a series stands at `levels`.

    `totals` are the levels integrated over the known time before `at`: JSON, as they outgrow 64 bits.
    """

    series = models.ForeignKey(Series, models.CASCADE, related_name="steps", db_index=False)
    at = models.BigIntegerField()
    clock = models.BigIntegerField()  # known time before `at`; in the clock's own series, `at` itself
    levels = models.JSONField()
    totals = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["series", "at"], name="one_step_per_moment")]
