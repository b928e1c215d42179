from datetime import timedelta

import pytest
from django.utils import timezone

from apps.clusters import leases
from apps.clusters.models import Cluster
from apps.clusters.services.wakeups import request_round
from apps.mesos.models import Source
from apps.reports.models import Watch
from apps.scheduling.models import AnalysisRun
from apps.scheduling.services import rounds
from apps.storm.models import Connection

MINUTE = timedelta(minutes=1)


@pytest.fixture(params=[Cluster, Connection, Source, Watch, AnalysisRun])
def row(request, cluster):
    if request.param is Watch:
        Watch.objects.create(retry_at=timezone.now())
    elif request.param is not Cluster:
        request.param.objects.create(cluster=cluster)
    return request.param.objects.all()


def test_a_lease_keeps_others_out_until_it_is_released(row):
    now = timezone.now()
    held = leases.claim(row, MINUTE, now)
    assert leases.claim(row, MINUTE, now + MINUTE / 2) is None
    assert leases.release(held)
    assert leases.claim(row, MINUTE, now).exists()


def test_a_renewal_keeps_an_expired_lease_that_nobody_has_claimed(row):
    held = leases.claim(row, MINUTE, timezone.now() - 2 * MINUTE)
    assert leases.renew(held, MINUTE)
    assert leases.claim(row, MINUTE, timezone.now()) is None


def test_whoever_lost_a_lease_can_neither_renew_nor_release_it(row):
    now = timezone.now()
    first, second = leases.claim(row, MINUTE, now), leases.claim(row, MINUTE, now + MINUTE)
    assert (leases.renew(first, MINUTE), leases.release(first)) == (False, False)
    assert second.get().lease_expires == now + 2 * MINUTE


def test_a_new_server_frees_every_kind_of_lease(row):
    leases.claim(row, MINUTE, timezone.now())
    leases.release_every_lease()
    assert leases.claim(row, MINUTE, timezone.now()).exists()


def test_each_lost_lease_doubles_the_next_rounds(cluster, settings, monkeypatch):
    def dies(*_):
        raise SystemExit

    settings.ROUND_LEASE_SECONDS = 600
    monkeypatch.setattr(rounds, "_plan_and_apply", dies)
    request_round(cluster=cluster, trigger="test")
    minutes = []
    for _ in range(3):
        with pytest.raises(SystemExit):
            rounds.run_round(cluster.pk)
        minutes.append(round((Cluster.objects.get().lease_expires - timezone.now()) / MINUTE))
        Cluster.objects.update(lease_expires=timezone.now())
    assert minutes == [10, 20, 40]
