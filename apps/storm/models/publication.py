from django.db import models

from apps.clusters.models import Cluster


class Publication(models.Model):
    """Exists while a cluster's guarantees are published."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, primary_key=True, related_name="publication")
    confirmed_by = models.CharField(max_length=300)
    confirmed_at = models.DateTimeField()

    guarantees = models.JSONField(default=list)  # what is published, shaped as a snapshot's tenants
    published_at = models.DateTimeField()
    error = models.TextField(blank=True)  # why the file on disk is behind `guarantees`
    waits = models.JSONField(default=dict)  # tenant: a Wait, until Storm has its published guarantee
    state_id = models.UUIDField(null=True)  # the cluster's, when the two were last compared
