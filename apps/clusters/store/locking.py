from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F

from apps.clusters.models import Cluster


@contextmanager
def locked(cluster: Cluster) -> Iterator[None]:
    """A transaction that holds the cluster's write lock, with `cluster` refreshed. It may be nested."""
    with transaction.atomic():
        # An UPDATE locks on both databases; SQLite has no SELECT FOR UPDATE.
        Cluster.objects.filter(pk=cluster.pk).update(revision=F("revision"))
        cluster.refresh_from_db()
        yield
