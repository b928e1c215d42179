import uuid
from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from apps.clusters.models import Cluster, Mode
from apps.clusters.services.edits import edit
from apps.clusters.services.facts import replace_facts
from apps.clusters.services.lifecycle import create_cluster
from apps.clusters.services.wakeups import request_round
from apps.engine import planner
from apps.engine.changes import CloseHost, Kill, SetGuarantee, SetSettings
from apps.scheduling.selectors.health import why_rounds_stopped
from apps.scheduling.services import records, ticks
from apps.scheduling.services.rounds import run_round
from tests.support.builders import contended, snapshot, tenant, topology, worker

pytestmark = pytest.mark.django_db


def running(cluster):
    return set(cluster.topologies.filter(state="running").values_list("key", flat=True))


def reclaim(cluster):
    edit(cluster=cluster, changes=[SetGuarantee("bo", cpu=400, memory=4096)], actor="ana")


@pytest.fixture
def while_planning(monkeypatch):
    """Runs something once, after a round has read its snapshot."""

    def arrange(interruption):
        plan, pending = planner.plan, [interruption]

        def interrupted(given):
            while pending:
                pending.pop()()
            return plan(given)

        monkeypatch.setattr(planner, "plan", interrupted)

    return arrange


def test_a_round_applies_its_plan_and_records_why(cluster):
    reclaim(cluster)
    assert run_round(cluster.pk)
    assert running(cluster) == {"first", "owed"}
    record = cluster.rounds.first()
    assert (record.trigger, record.restarted_workers) == ("set guarantee bo by ana", 1)
    assert [(e.kind, e.topology, e.for_topology) for e in record.events.all()] == [
        ("evicted", "second", "owed"),
        ("started", "owed", ""),
    ]


def test_many_requests_become_one_round(cluster):
    for _ in range(3):
        request_round(cluster=cluster, trigger="test")
    assert [run_round(cluster.pk) for _ in range(3)] == [True, False, False]


def test_an_edit_during_planning_is_planned_too(cluster, while_planning):
    reclaim(cluster)
    while_planning(lambda: edit(cluster=cluster, changes=[Kill("first")], actor="ana"))
    assert run_round(cluster.pk)
    cluster.refresh_from_db()
    assert (running(cluster), cluster.planned_revision) == ({"second", "owed"}, cluster.revision)


def test_a_worker_that_lost_its_lease_applies_nothing(cluster, while_planning):
    reclaim(cluster)
    while_planning(lambda: Cluster.objects.update(lease=uuid.uuid4()))
    assert not run_round(cluster.pk)
    assert running(cluster) == {"first", "second"}


def test_a_dead_workers_lease_holds_only_until_it_expires(cluster):
    reclaim(cluster)
    Cluster.objects.update(lease=uuid.uuid4(), lease_expires=timezone.now() + timedelta(minutes=1))
    assert not run_round(cluster.pk)
    with time_machine.travel(timezone.now() + timedelta(minutes=2)):
        assert run_round(cluster.pk)


def test_a_failed_round_changes_nothing_and_is_tried_again(cluster, while_planning):
    reclaim(cluster)
    while_planning(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        run_round(cluster.pk)
    assert running(cluster) == {"first", "second"}
    with time_machine.travel(timezone.now() + timedelta(seconds=4)):
        assert run_round(cluster.pk)


def test_a_tick_finds_a_round_whose_message_was_lost(cluster, monkeypatch):
    reclaim(cluster)
    monkeypatch.setattr(ticks, "enqueue", lambda task, pk: run_round(pk))
    ticks.tick(timezone.now())
    assert "owed" in running(cluster)


def test_a_tick_opens_a_host_whose_entry_has_expired(cluster):
    expires = timezone.now() + timedelta(hours=1)
    edit(cluster=cluster, changes=[CloseHost("n1.example", "blacklist", expires=expires)], actor="ana")
    ticks.tick(expires - timedelta(seconds=1))
    assert cluster.closed_hosts.exists()
    ticks.tick(expires)
    assert not cluster.closed_hosts.exists()
    assert cluster.audit.first().actor == "expiry"


def test_a_drain_goes_on_batch_by_batch(sandbox):
    workers = [worker("t", "n1", 6700 + n, s=1) for n in range(3)]
    cluster = sandbox(snapshot(topologies=[topology("t", executors=3)], workers=workers))
    edit(cluster=cluster, changes=[SetSettings(drain_batch=1), CloseHost("n1.example", "drain")], actor="ana")
    left = []
    while run_round(cluster.pk):
        left.append(cluster.workers.filter(supervisor__key="n1").count())
        ticks.tick(timezone.now() + timedelta(minutes=1))
    assert left == [2, 1, 0]


def test_an_observed_clusters_plan_is_only_advice():
    cluster = create_cluster(name="east", mode=Mode.OBSERVED, actor="test")
    replace_facts(cluster=cluster, facts=contended(tenants=[tenant("bo", 400, 4096)]))
    assert run_round(cluster.pk)
    assert running(cluster) == {"first", "second"}
    assert cluster.advice.difference["started"] == ["owed"]


def test_idle_rounds_merge_and_old_ones_are_pruned(cluster, monkeypatch):
    for _ in range(3):
        request_round(cluster=cluster, trigger="test")
        run_round(cluster.pk)
    assert [record.repeats for record in cluster.rounds.all()] == [3, 1]
    monkeypatch.setattr(records, "ROUNDS_KEPT", 1)
    records.prune_rounds()
    assert [record.repeats for record in cluster.rounds.all()] == [3]


def test_health_fails_when_ticks_stop_or_a_round_is_overdue(cluster, client):
    assert client.get("/healthz").status_code == 503
    ticks.tick(timezone.now())
    assert client.get("/healthz").status_code == 200
    reclaim(cluster)
    later = timezone.now() + timedelta(minutes=5)
    ticks.tick(later)
    assert "overdue" in why_rounds_stopped(later)
