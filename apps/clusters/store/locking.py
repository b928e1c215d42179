from collections.abc import Iterator
from contextlib import contextmanager

from django.db import transaction
from django.db.models import F

from apps.clusters.models import Cluster
from apps.clusters.store.stamps import shown_on, unshown


@contextmanager
def locked(cluster: Cluster) -> Iterator[None]:
    """A transaction that holds the cluster's write lock, with `cluster` refreshed. It may be nested.

    Whatever is written inside it refreshes the cluster's open pages, unless it is `unshown`.
    """
    with transaction.atomic(), shown_on(cluster):
        # An UPDATE locks on both databases; SQLite has no SELECT FOR UPDATE.
        with unshown():
            Cluster.objects.filter(pk=cluster.pk).update(revision=F("revision"))
        cluster.refresh_from_db()
        yield
