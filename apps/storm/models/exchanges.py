from datetime import timedelta
from typing import Any

from django.db import models

from apps.clusters.models import Cluster, Mode
from apps.clusters.modes import TRAITS, Traits

DIGEST_LENGTH = 64
LONGEST_PAUSE = timedelta(seconds=40)  # within a run; the usage history counts a longer one as unknown


class Exchange(models.Model):
    """A call from the plug-in, or a run of equal ones, waiting for a task to record it.

    The latest recorded one is kept, and so is the latest that has facts.
    """

    PACKED = ("facts", "plan", "policy")

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="exchanges")
    first_at = models.DateTimeField()
    at = models.DateTimeField()  # of the last in a run
    repeats = models.PositiveIntegerField(default=1)
    mode = models.CharField(max_length=16, choices=Mode)
    revision = models.BigIntegerField()
    trigger = models.CharField(max_length=400)
    seconds = models.FloatField(default=0)  # that the server took to answer
    policy_age = models.FloatField(default=0)  # seconds since its policy was read
    # Why the round before this one fell back, and how many did in a row; or why we refused this one.
    failure = models.TextField(blank=True)
    failed_rounds = models.PositiveIntegerField(default=0)
    digest = models.CharField(max_length=DIGEST_LENGTH, blank=True)  # equal for equal facts, policy and plan
    # The digest of the last call whose plan Nimbus had applied at `first_at`. Empty if it did not say.
    applied = models.CharField(max_length=DIGEST_LENGTH, blank=True, default="")
    youngest_uptime = models.FloatField(null=True)  # at `first_at`; those in `facts` may be from earlier
    # Compressed MessagePack; null if the cluster is only observed, or the snapshot was refused.
    facts = models.BinaryField(null=True)
    plan = models.BinaryField(null=True)
    policy = models.BinaryField(null=True)
    due_at = models.DateTimeField(null=True)  # it is not recorded before this
    recorded = models.BooleanField(default=False)

    class Meta:
        ordering = ["first_at", "id"]

    @property
    def traits(self) -> Traits:
        return TRAITS[self.mode]

    @property
    def size(self) -> int:
        return sum(len(getattr(self, column) or b"") for column in self.PACKED)

    def says_the_same(self, earlier: "Exchange") -> bool:
        return bool(self.digest) and (self.digest, self.failure) == (earlier.digest, earlier.failure)

    def follows(self, earlier: "Exchange") -> bool:
        """Whether Nimbus says that it has applied no plan since that call, but perhaps that call's own."""
        return bool(self.applied) and self.applied in (earlier.digest, earlier.applied)

    def repeats_run(self, run: "Exchange") -> bool:
        return self.says_the_same(run) and timedelta(0) <= self.first_at - run.at <= LONGEST_PAUSE

    def end_of_run(self) -> dict[str, Any]:
        """The columns that a run takes from its last call."""
        return {name: getattr(self, name) for name in ("at", "seconds", "policy_age", "failed_rounds")}


class CallLog(models.Model):
    """What recording remembers of a cluster's earlier calls."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="call_log")
    layouts = models.JSONField(default=list)  # digests of the last layouts of workers, oldest first
    rival_at = models.DateTimeField(null=True)  # when a snapshot last contradicted those around it
    missed_at = models.DateTimeField(null=True)  # when the present silence was first noticed
    # The last call that was answered from an old policy, and the policy's age in seconds.
    old_policy_at = models.DateTimeField(null=True)
    old_policy_age = models.FloatField(default=0)
