from apps.clusters.models.advice import Advice, Outcome
from apps.clusters.models.audit import AuditEntry
from apps.clusters.models.closures import ClosedCount
from apps.clusters.models.cluster import Cluster
from apps.clusters.models.facts import Supervisor, Tenant, Topology, Worker
from apps.clusters.models.history import History, Series, Step
from apps.clusters.models.maintenance import Maintenance, MaintenanceHost
from apps.clusters.models.policy import (
    ClosedHost,
    FreedSlot,
    Guarantee,
    GuaranteeVersion,
    Loan,
    Mapping,
    Override,
)
from apps.clusters.models.reservations import Reservation
from apps.clusters.models.restarts import Restart, RestartWatch
from apps.clusters.models.timings import Timing
from apps.clusters.models.traffic import TrafficWeights
from apps.clusters.models.triggers import Trigger
from apps.clusters.modes import Mode

__all__ = [
    "Advice",
    "AuditEntry",
    "ClosedCount",
    "ClosedHost",
    "Cluster",
    "FreedSlot",
    "Guarantee",
    "GuaranteeVersion",
    "History",
    "Loan",
    "Maintenance",
    "MaintenanceHost",
    "Mapping",
    "Mode",
    "Outcome",
    "Override",
    "Reservation",
    "Restart",
    "RestartWatch",
    "Series",
    "Step",
    "Supervisor",
    "Tenant",
    "Timing",
    "Topology",
    "TrafficWeights",
    "Trigger",
    "Worker",
]
