"""The whole of a maintenance, rehearsed before it starts."""

from dataclasses import replace

from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import read_state
from apps.clusters.state import ClusterState
from apps.engine.maintenance import Forecast, forecast
from apps.engine.snapshot import Maintenance
from apps.scheduling.maintenance.requests import MaintenanceRequest, hosts_for
from apps.scheduling.turns import turn

NAME = "preview"  # real ones are numbered


def preview_maintenance(*, cluster: Cluster, request: MaintenanceRequest) -> Forecast:
    """Raises what starting it would."""
    hosts = [host.name for host in hosts_for(cluster, request)]
    job = Maintenance(NAME, to_come=hosts, max_restarting=request.max_restarting)
    with turn():
        state = read_state(cluster)
        policy = replace(state.policy, maintenances=[*state.policy.maintenances, job])
        return forecast(ClusterState(state.facts, policy).planner_input, NAME, request.max_hosts)
