"""What a snapshot is made from is written only inside `writing` for its cluster."""

import pytest
from django.db import transaction

from apps.clusters import models
from apps.clusters.models import Cluster, Guarantee, Loan, Mapping
from apps.clusters.models.guard import OutsideWriting
from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.lifecycle import delete_cluster
from apps.clusters.store.locking import locked
from apps.clusters.store.writing import writing
from apps.scheduling.services.copies import copy_to_sandbox

WRITES = {
    "save": lambda c: c.guarantees.first().save(),
    "delete": lambda c: c.guarantees.first().delete(),
    "create": lambda c: Loan.objects.create(cluster=c, host="n1.example", cpu=1, memory=1),
    "bulk_create": lambda c: Mapping.objects.bulk_create([Mapping(cluster=c, kind="rack")]),
    "bulk_update": lambda c: Guarantee.objects.bulk_update(list(c.guarantees.all()), ["cpu"]),
    "related create": lambda c: c.closed_hosts.create(host="n1.example", kind="drain"),
    "related update_or_create": lambda c: c.overrides.update_or_create(topology_name="first"),
    "query update": lambda c: c.guarantees.update(cpu=1),
    "query delete": lambda c: c.guarantees.all().delete(),
    "supervisors": lambda c: c.supervisors.update(used_cpu=1),
    "topologies": lambda c: c.topologies.update(priority=1),
    "workers": lambda c: c.supervisors.first().workers.update(cpu=1),
    "tenants": lambda c: c.tenants.update(running=1),
    "whole cluster": lambda c: c.save(),
    "cluster column": lambda c: c.save(update_fields=["seen_at", "hold"]),
    "cluster query": lambda c: Cluster.objects.filter(pk=c.pk).update(suspect=[]),
}


@pytest.fixture
def other(cluster):
    return copy_to_sandbox(cluster=cluster, name="west", actor="test")


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_needs_writing_for_its_own_cluster(cluster, other, write):
    for around in (transaction.atomic(), locked(cluster), writing(other, trigger=None)):
        with pytest.raises(OutsideWriting, match="inside `writing`"), around:
            write(cluster)
    with writing(cluster, trigger=None):
        write(cluster)


def test_a_row_cannot_be_moved_to_another_cluster(cluster, other):
    with pytest.raises(OutsideWriting), writing(cluster, trigger=None):
        other.guarantees.add(cluster.guarantees.first())


def test_a_block_that_fails_leaves_nothing_writable(cluster):
    with pytest.raises(KeyError), writing(cluster, trigger=None):
        raise KeyError
    with pytest.raises(OutsideWriting):
        cluster.guarantees.update(cpu=1)


def test_deleting_a_cluster_takes_its_rows_and_no_others(cluster, other):
    before = read_snapshot(other, now=other.changed_at)
    delete_cluster(cluster=cluster, actor="test")
    assert set(models.Worker.objects.values_list("cluster__name", flat=True)) == {"west"}
    assert read_snapshot(other, now=other.changed_at) == before
