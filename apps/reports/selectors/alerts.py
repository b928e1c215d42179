from django.conf import settings
from django.db.models import Q, QuerySet

from apps.clusters.models import Cluster
from apps.reports.models import Alert, Watch


def alerts(cluster: Cluster) -> QuerySet[Alert]:
    """The cluster's own and the whole server's, newest first, those that have ended included."""
    return Alert.objects.filter(Q(cluster=cluster) | Q(cluster_name=""), started_at__isnull=False)


def webhook_fault() -> str:
    if not settings.ALERT_WEBHOOK:
        return ""
    return Watch.objects.values_list("webhook_fault", flat=True).first() or ""
