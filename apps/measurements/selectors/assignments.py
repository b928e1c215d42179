"""What the cluster has in the slots that samples come from."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

import msgspec

from apps.clusters.database import batches
from apps.clusters.models import Cluster, Topology, Worker
from apps.engine.snapshot import Component

Slot = tuple[str, int]  # a supervisor's id, and a port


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
    columns = ("supervisor__key", "port", "topology__name", "topology__key", "executors", "cpu", "memory")
    return {
        (supervisor, port): Assignment(*rest)
        for keys in batches(supervisors)
        for supervisor, port, *rest in Worker.objects.filter(
            supervisor__cluster=cluster.pk, supervisor__key__in=keys
        ).values_list(*columns)
    }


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
