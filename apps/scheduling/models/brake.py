from django.db import models

from apps.clusters.models import Cluster

OFF = 1.0  # no plan restarts more than all of the workers


class Brake(models.Model):
    """A cluster's limit on restarts, and the plan that last ran into it."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="brake")
    chosen_share = models.FloatField(null=True)  # null follows the cluster's mode
    tripped_at = models.DateTimeField(null=True)  # null again once the plan is approved
    cause = models.TextField(blank=True)
    restarts = models.JSONField(default=dict)  # of that plan, by topology
    approved_revision = models.BigIntegerField(default=0)  # they are allowed until a round has planned this

    @property
    def share(self) -> float | None:
        """The share of the workers that one plan may restart. None when the brake is off."""
        share = self.cluster.traits.default_brake if self.chosen_share is None else self.chosen_share
        return None if share >= OFF or self.cluster.storm_schedules else share

    @property
    def tripped(self) -> bool:
        return self.cluster.hold and self.tripped_at is not None
