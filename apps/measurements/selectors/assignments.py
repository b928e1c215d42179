"""What the cluster has in the slots that samples come from."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.db import connection

from apps.clusters.database import batches
from apps.clusters.models import Cluster, Topology
from apps.engine.snapshot import Component

Slot = tuple[str, int]  # a supervisor's id, and a port

# In SQL, as every relayed request runs it, and the ORM takes far longer to build it than it takes to run.
_WORKERS = """
    SELECT s."key", w.port, t.name, t."key", w.executors, w.cpu, w.memory
    FROM clusters_supervisor s
    JOIN clusters_worker w ON w.supervisor_id = s.id
    JOIN clusters_topology t ON t.id = w.topology_id
    WHERE s.cluster_id = %s AND s."key" IN ({})
"""


class Assignment(NamedTuple):
    topology: str  # its name
    topology_id: str
    executors: dict[str, int]
    cpu: float
    memory: float


class Outline(NamedTuple):
    tenant: str
    submitted_at: datetime
    components: dict[str, Component]


def assignments(cluster: Cluster, supervisors: Iterable[str]) -> dict[Slot, Assignment]:
    found = {}
    with connection.cursor() as cursor:
        for keys in batches(supervisors):
            cursor.execute(_WORKERS.format(", ".join(["%s"] * len(keys))), [cluster.pk, *keys])
            for supervisor, port, name, key, executors, cpu, memory in cursor.fetchall():
                found[supervisor, port] = Assignment(name, key, msgspec.json.decode(executors), cpu, memory)
    return found


def outline(cluster: Cluster, name: str) -> Outline | None:
    """Of the newest topology with this name."""
    return _outlines(cluster.pk, cluster.state_id)[name]


class _Outlines(dict[str, Outline | None]):
    """Read one at a time: a request names a few, and the cluster may change before the next."""

    def __init__(self, cluster_id: int) -> None:
        self.topologies = Topology.objects.filter(cluster=cluster_id).order_by("-submitted_at")

    def __missing__(self, name: str) -> Outline | None:
        row = self.topologies.filter(name=name).values_list("owner", "submitted_at", "spec").first()
        if row is None:
            return None
        components = msgspec.convert(row[2]["components"], list[Component])
        self[name] = found = Outline(row[0], row[1], {component.id: component for component in components})
        return found


@lru_cache(maxsize=4)
def _outlines(cluster_id: int, state_id: UUID) -> _Outlines:
    return _Outlines(cluster_id)
