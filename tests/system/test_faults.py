"""A short run of `python -m benchmarks.faults`: each kind of fault once or twice."""

import kombu.simple
import pytest

from benchmarks.faults.trial import run_trial
from benchmarks.rig.services import redis_server
from scheduler_site.redis_url import TRANSPORT

pytestmark = pytest.mark.system


@pytest.mark.usefixtures("_servers")
def test_gunicorn_workers_and_beat_survive_every_kind_of_fault(tmp_path):
    result = run_trial("postgres", tmp_path, faults=6, seed=1)
    assert (result.faults, len(result.injected)) == ([], 6)
    assert result.acknowledged >= 6


def test_the_one_process_set_up_survives_being_killed(tmp_path):
    result = run_trial("sqlite", tmp_path, faults=4, seed=1)
    assert result.faults == []
    assert result.acknowledged >= 4


@pytest.mark.usefixtures("_servers")
def test_a_worker_takes_more_tasks_after_redis_dies_just_before_an_acknowledgement():
    with redis_server() as redis:
        channel = kombu.Connection(redis.url, transport_options=TRANSPORT).channel()
        channel.basic_qos(prefetch_count=1)
        queue = kombu.simple.SimpleQueue(channel, "rounds")
        queue.put("round")
        message = queue.get_nowait()
        assert not channel.qos.can_consume()
        redis.kill()
        message.ack()
        assert channel.qos.can_consume()
