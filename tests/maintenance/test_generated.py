"""On generated clusters, every maintenance ends or says why not, and evicts nobody for its own room."""

from random import Random

import pytest

from apps.clusters.selectors.snapshots import read_snapshot
from apps.engine.validation import parse_snapshot
from apps.scheduling.models import Event
from tests.engine import clusters
from tests.support.maintenance import Job, settle


@pytest.mark.parametrize("scheduler", ["resource-aware", "multitenant"])
@pytest.mark.parametrize("seed", [0, 1, 2, 17])
def test_it_ends_done_or_stuck(sandbox, api, scheduler, seed):
    random = Random(seed)
    document = clusters.cluster(random, scheduler) | {"name": "east"}
    document["settings"].pop("hold", None)
    cluster = sandbox(parse_snapshot(document))
    settle(cluster)
    before, max_hosts = read_snapshot(cluster), random.randint(1, 3)
    running = set(cluster.topologies.filter(state="running").values_list("key", flat=True))
    Event.objects.all().delete()
    job = Job(api(), hosts=[s.host for s in before.supervisors], max_hosts=max_hosts)

    settle(cluster)
    while ready := job["ready"]:
        assert len(ready) <= max_hosts
        assert not cluster.workers.filter(supervisor__host__in=ready).exists()
        job.post("finished", hosts=ready[:1])
        settle(cluster)

    assert job["state"] == "done" or job.hosts("stuck"), job["hosts"]
    waited = {topology.id for topology in before.topologies} - running
    assert not Event.objects.filter(kind__in=["evicted", "revoked"]).exclude(for_topology__in=waited).exists()
    after = read_snapshot(cluster)
    assert (after.blacklist, after.draining) == (before.blacklist, before.draining)
