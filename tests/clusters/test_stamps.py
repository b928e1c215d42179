"""A write under a cluster's lock refreshes its pages, and an idle one does not."""

from contextlib import contextmanager
from datetime import timedelta

import pytest
from django.utils import timezone

from apps.clusters.models import Cluster, Mode
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.edits import edit
from apps.clusters.services.facts import mark_seen, mark_stale, replace_facts
from apps.clusters.services.lifecycle import create_cluster
from apps.clusters.services.wakeups import request_round
from apps.clusters.store.locking import locked
from apps.engine.changes import SetGuarantee
from apps.reports.services import alerts
from apps.scheduling.services.brake import set_share
from apps.scheduling.services.copies import copy_to_sandbox
from apps.scheduling.services.rounds import run_round
from apps.storm.models import Connection
from tests.support.builders import contended
from tests.support.nimbus import FakeNimbus

MINUTE = timedelta(minutes=1)


@contextmanager
def refreshes(*names):
    before = dict(Cluster.objects.values_list("name", "stamp"))
    yield
    assert tuple(c.name for c in Cluster.objects.all() if c.stamp != before[c.name]) == names


@pytest.fixture
def observed(db):
    cluster = create_cluster(name="east", mode=Mode.OBSERVED, actor="test")
    replace_facts(cluster=cluster, facts=contended())
    return cluster


def test_any_row_written_under_the_lock_refreshes_that_cluster_alone(cluster):
    copy_to_sandbox(cluster=cluster, name="west", actor="test")
    with refreshes("east"), locked(cluster):
        audit_entry(cluster=cluster, actor="test", action="note").save()
    with refreshes("east"), locked(cluster):
        cluster.audit.update(note="changed")
    with refreshes("east"), locked(cluster):
        cluster.audit.all().delete()
    with refreshes(), locked(cluster), locked(cluster):
        cluster.audit.update(note="no row is left")


def test_an_edit_refreshes_only_if_it_changes_something(cluster):
    for names in (["east"], []):
        with refreshes(*names):
            edit(cluster=cluster, changes=[SetGuarantee("cy", cpu=1)], actor="test")
        with refreshes(*names):
            set_share(cluster=cluster, share=0.5, actor="test")


def test_a_round_that_moves_no_worker_refreshes(cluster):
    request_round(cluster=cluster, trigger="test")
    with refreshes("east"):
        run_round(cluster.pk)


def test_the_same_facts_refresh_only_when_they_end_a_stale_spell(observed):
    with refreshes():
        replace_facts(cluster=observed, facts=contended())
    for names in (["east"], []):
        with refreshes(*names):
            mark_stale(cluster=observed, cause="down")
    with refreshes("east"):
        mark_seen(cluster=observed, now=timezone.now())


def test_renewing_a_lease_does_not_refresh(observed):
    Connection.objects.create(cluster=observed)
    with refreshes():
        connection = Connection.claim(observed.pk, MINUTE)
        with locked(observed):
            connection.renew(MINUTE)


def test_an_exchange_with_no_plan_refreshes_only_if_it_has_news(db):
    nimbus = FakeNimbus(contended(), Mode.OBSERVED)
    for names, query in ((["east"], {}), ([], {}), (["east"], {"fallback": "timeout"})):
        with refreshes(*names):
            nimbus.round(**query)


def test_an_alert_about_the_whole_server_refreshes_every_cluster_once(cluster):
    copy_to_sandbox(cluster=cluster, name="west", actor="test")
    later = timezone.now() + 60 * MINUTE
    alerts.watch(later)
    cluster.alerts.model.objects.filter(cluster_name="").update(summary="out of date", started_at=later)
    for names in (["east", "west"], []):
        with refreshes(*names):
            alerts.watch(later)
