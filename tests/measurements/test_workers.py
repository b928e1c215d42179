import pytest
from django.utils import timezone

from apps.measurements.selectors import workers
from tests.support.measurements import HOUR, MINUTE, clicks, sample, store

SLOT = ("n1", 6700)


@pytest.fixture
def cluster(sandbox):
    return sandbox(clicks())


def test_readiness_says_since_when_and_ignores_late_samples(cluster):
    start = timezone.now() - HOUR

    def report(minute, ready, started=start):
        store(cluster, [sample(start + minute * MINUTE, ready=ready, started_at=started.isoformat())])
        found = workers.readiness(cluster, [SLOT, ("n2", 6700)])
        assert list(found) == [SLOT]
        return found[SLOT].ready, (found[SLOT].since - start) / MINUTE, (found[SLOT].as_of - start) / MINUTE

    assert report(1, False) == (False, 1, 1)
    assert report(3, True) == (True, 3, 3)
    assert report(4, True) == (True, 3, 4)
    assert report(2, False) == (True, 3, 4)
    assert report(6, True, start + 5 * MINUTE) == (True, 6, 6)
    again = {"started_at": (start + 5 * MINUTE).isoformat()}
    store(cluster, [sample(start + n * MINUTE, ready=n != 8, **again) for n in (10, 7, 9, 8)])
    store(cluster, [sample(cpu=1)])
    assert report(3, True) == (True, 9, 10)


def test_a_load_is_unknown_once_it_is_old_or_another_topologys(cluster):
    store(cluster, [sample(cpu=5), sample(supervisor="n2", topology="other", cpu=5)])
    store(cluster, [sample(timezone.now() - MINUTE, cpu=9), sample(ready=True)])
    assert {w.supervisor: w.cpu for w in workers.worker_loads(cluster)} == {"n1": 5, "n2": None}
    assert {w.cpu for w in workers.worker_loads(cluster, timezone.now() + 7 * MINUTE)} == {None}


def test_a_worker_that_keeps_restarting_is_found(cluster):
    now = timezone.now()
    crashes = [now - n * MINUTE for n in (1, 5, 9, 20, 70)]
    rough = [now - n * MINUTE / 60 for n in range(4)]
    store(cluster, [sample(at, started_at=at.isoformat()) for at in crashes * 2])
    store(cluster, [sample(supervisor="n2", started_at=at.isoformat()) for at in rough])
    assert [(w.supervisor, w.starts) for w in workers.restarting_workers(cluster)] == [("n1", 4)]


def test_a_host_with_room_on_paper_is_overloaded_by_what_is_measured(cluster):
    store(cluster, [sample(cpu=390, rss=100), sample(supervisor="n2", cpu=200, rss=4000)])
    assert workers.overloaded_hosts(cluster) == [
        workers.OverloadedHost("n2.example", "memory", 4096, 384, 4000),
        workers.OverloadedHost("n1.example", "cpu", 400, 100, 390),
    ]
