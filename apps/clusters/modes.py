"""Which changes each mode can take."""

from apps.clusters.models import Cluster, Mode
from apps.engine import changes as ops

MANAGED_FIELDS = {
    "edit_topology": {"id", "priority", "best_effort"},
    "set_settings": {"priority_strategy", "hold", "drain_batch"},
}


def refusal(cluster: Cluster, change: ops.Change) -> str | None:
    """Why this cluster cannot take the change, or None if it can."""
    if cluster.mode == Mode.SANDBOX or isinstance(
        change, ops.SetGuarantee | ops.RemoveGuarantee | ops.OpenHost
    ):
        return None
    if cluster.storm_schedules:
        return f"Storm schedules {cluster.name}, so make this change in Storm, or try it on a sandbox copy."
    if isinstance(change, ops.CloseHost | ops.FreeSlot):
        return None
    if allowed := MANAGED_FIELDS.get(change.op):
        if refused := sorted(change.given().keys() - allowed):
            return f"Nimbus sets {', '.join(refused)} in a managed cluster, so change it in Storm."
        return None
    return "Nimbus reports the topologies and supervisors of a managed cluster, so make this change in Storm."
