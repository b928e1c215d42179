from django.db import models
from django.utils import timezone

from apps.clusters.credentials import CredentialField
from apps.clusters.models import Cluster
from apps.clusters.polling import Polled
from apps.storm.observe.client import CREDENTIALS, Access

DEFAULT_INTERVAL = 10


class Connection(Polled):
    """How to reach a cluster's Storm UI, and what is kept from one poll for the next."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="storm_ui")
    ui_url = models.CharField(max_length=500)
    interval = models.PositiveIntegerField(default=DEFAULT_INTERVAL)
    username = CredentialField(blank=True)
    password = CredentialField(blank=True)
    header_name = models.TextField(blank=True)
    header_value = CredentialField(blank=True)
    ca_certificate = models.TextField(blank=True)
    kerberos_principal = models.TextField(blank=True)
    # Paths on the server, so that whatever renews these files need not tell us.
    kerberos_keytab = models.TextField(blank=True)
    kerberos_cache = models.TextField(blank=True)
    client_certificate = models.TextField(blank=True)
    client_key = models.TextField(blank=True)
    client_key_password = CredentialField(blank=True)

    next_poll_at = models.DateTimeField(default=timezone.now)

    version = models.CharField(max_length=40, blank=True)
    scheduler = models.CharField(max_length=100, blank=True)
    gaps = models.JSONField(default=list)
    memory = models.JSONField(default=dict)  # a survey's Memory
    # The digest of the last facts, and the cluster's state that they made.
    stored = models.CharField(max_length=128, blank=True)

    def __str__(self) -> str:
        return f"Storm UI of cluster {self.cluster.name}"

    @property
    def access(self) -> Access:
        return Access(self.ui_url, **{name: getattr(self, name) for name in CREDENTIALS})

    @property
    def has_basic_auth(self) -> bool:
        return bool(self.username)

    @property
    def has_header(self) -> bool:
        return bool(self.header_name)

    @property
    def has_ca_certificate(self) -> bool:
        return bool(self.ca_certificate)

    @property
    def has_kerberos(self) -> bool:
        return bool(self.access.kerberos)

    @property
    def has_client_certificate(self) -> bool:
        return bool(self.client_certificate)


class TopologyReport(models.Model):
    """What Storm last said of one topology."""

    connection = models.ForeignKey(Connection, models.CASCADE, related_name="reports")
    key = models.CharField(max_length=255)  # the topology's id
    name = models.CharField(max_length=255)
    status = models.CharField(max_length=40, blank=True)
    scheduler_info = models.TextField(blank=True)
    gaps = models.JSONField(default=list)
    reading = models.TextField()  # a Reading, as JSON that only a poll decodes

    class Meta:
        constraints = [models.UniqueConstraint(fields=["connection", "key"], name="one_report_per_topology")]


class Sweep(Polled):
    """How far the slow reading of a cluster's component pages has got."""

    cluster = models.OneToOneField(Cluster, models.CASCADE, related_name="sweep")
    next_poll_at = models.DateTimeField(default=timezone.now)
    progress = models.JSONField(default=dict)  # a Progress
