"""The policy that governs moves: maintenances, and the workers that are restarting."""

from dataclasses import replace

from msgspec import structs

from apps.clusters.merging import Policy
from apps.clusters.models import Cluster, Maintenance, MaintenanceHost
from apps.engine import snapshot as formats
from apps.engine.collecting import grouped

State = MaintenanceHost.State


def with_moves(policy: Policy, cluster: Cluster) -> Policy:
    if not policy.traits.storm_schedules and cluster.maintenances.exists():
        trusted = cluster.maintenance_hosts.exclude(trusted_until=None).values_list("host", flat=True)
        policy = replace(policy, maintenances=_under_way(cluster), trusted=sorted(set(trusted)))
    if not policy.watches_restarts:
        return policy
    rows = list(cluster.restarts.values_list("topology", "supervisor", "port", "overdue"))
    if any(row[3] for row in rows):
        policy = replace(policy, settings=structs.replace(policy.settings, moves_paused=True))
    return replace(policy, restarting=frozenset(row[:3] for row in rows))


def _under_way(cluster: Cluster) -> list[formats.Maintenance]:
    jobs = []
    for job in cluster.maintenances.filter(ended_at=None).order_by("pk"):
        by_state = grouped(job.hosts.values_list("host", "state"), lambda row: row[1])
        hosts = {state: [host for host, _ in by_state.get(state, [])] for state in State}
        jobs.append(
            formats.Maintenance(
                name=str(job.pk),
                draining=sorted(host for state in MaintenanceHost.OUT for host in hosts[state]),
                patched=hosts[State.PATCHED],
                to_come=hosts[State.WAITING],
                max_restarting=job.max_restarting,
                paused=job.state == Maintenance.State.PAUSED,
            )
        )
    return jobs
