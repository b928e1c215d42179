"""What an operator asks for, checked against the cluster."""

from typing import Annotated, NamedTuple

from msgspec import Meta, Struct

from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.engine.changes import Reason
from apps.engine.collecting import grouped
from apps.engine.snapshot import MAX_SUPERVISORS, Name
from apps.engine.validation import InputError
from apps.engine.wording import some

NAMES_SHOWN = 5
DEFAULT_MAX_RESTARTING = 0.1
HostNames = Annotated[list[Name], Meta(min_length=1, max_length=MAX_SUPERVISORS)]


class MaintenanceRequest(Struct, forbid_unknown_fields=True):
    """Give `hosts` or a `rack`. `max_hosts` are out at once."""

    hosts: HostNames | None = None
    rack: Name | None = None
    max_hosts: Annotated[int, Meta(ge=1, le=MAX_SUPERVISORS)] = 1
    reason: Reason = ""
    max_restarting: Annotated[float, Meta(ge=0, le=1)] = DEFAULT_MAX_RESTARTING


class Host(NamedTuple):
    name: str
    rack: str
    supervisors: list[str]


def hosts_for(cluster: Cluster, request: MaintenanceRequest) -> list[Host]:
    """Raises InputError or Conflict."""
    if cluster.storm_schedules:
        raise Conflict(
            f"Storm schedules {cluster.name}, so Fairweather cannot move its workers. "
            "Switch it to managed, or try the maintenance on a sandbox copy."
        )
    if (request.hosts is None) == (request.rack is None):
        raise InputError("hosts", "give either hosts or a rack")
    by_host = grouped(cluster.supervisors.values_list("host", "rack", "key"), lambda row: row[0])
    known = {
        name: Host(name, min(row[1] for row in rows), [row[2] for row in rows])
        for name, rows in by_host.items()
    }
    in_rack = (name for name, rows in by_host.items() if any(row[1] == request.rack for row in rows))
    names = set(request.hosts or in_rack)
    if not names:
        raise InputError("rack", f"{cluster.name} has no rack named {request.rack}")
    if unknown := sorted(names - known.keys()):
        raise InputError("hosts", f"{cluster.name} has no host named {some(unknown, NAMES_SHOWN)}")
    _check_free(cluster, names)
    return [known[name] for name in sorted(names)]


def _check_free(cluster: Cluster, names: set[str]) -> None:
    for job in cluster.maintenances.filter(ended_at=None):
        if taken := sorted(names.intersection(job.hosts.values_list("host", flat=True))):
            raise Conflict(
                f"{some(taken, NAMES_SHOWN)} {'is' if len(taken) == 1 else 'are'} already in {job}. "
                "Finish or cancel that first."
            )
