from apps.clusters.models import Cluster
from apps.scheduling.analysis.braking import Allowance
from apps.scheduling.models import Brake


def brake_of(*, cluster: Cluster) -> Brake:
    """Unsaved, with the defaults, for a cluster that has none."""
    brake = Brake.objects.filter(cluster=cluster).first() or Brake()
    brake.cluster = cluster
    return brake


def allowance_of(brake: Brake) -> Allowance:
    """Lifting a hold that the brake set approves the plan that tripped it, for one round."""
    approved = brake.tripped_at or brake.cluster.planned_revision < brake.approved_revision
    return Allowance(brake.share, brake.restarts if approved else {})
