from django.core.management.base import CommandError

from apps.clusters.models import Cluster


def cluster_named(name: str) -> Cluster:
    if name.isprintable() and (cluster := Cluster.objects.filter(name=name).first()):
        return cluster
    raise CommandError(f"No cluster is named {name!r}.", returncode=2)
