"""A short run of `python -m benchmarks.faults`: each kind of fault once."""

import copy
from collections import Counter

import kombu.simple
import pytest

from benchmarks.faults.clusters import CLUSTERS, MANAGED, SANDBOX
from benchmarks.faults.trial import run_trial
from benchmarks.rig.services import redis_server
from scheduler_site.redis_url import TRANSPORT

pytestmark = pytest.mark.system


@pytest.mark.usefixtures("_servers")
def test_gunicorn_workers_and_beat_survive_every_kind_of_fault(tmp_path):
    result = run_trial("postgres", tmp_path, faults=12, seed=1, longest_freeze=1)
    assert (result.failures, len(result.injected)) == ([], 12)
    assert result.happened[SANDBOX]["edits acknowledged"] >= 12


def test_one_process_survives_every_kind_of_fault_and_the_checks_can_fail(tmp_path):
    result = run_trial("sqlite", tmp_path, faults=5, seed=1, longest_freeze=1)
    assert (result.failures, len(result.injected)) == ([], 5)

    for name in CLUSTERS:
        assert_damage_is_found(result.evidence[name], lose_an_edit, "has 0 audit rows")
        assert_damage_is_found(result.evidence[name], lose_a_guarantee, "not the audited edits")
        assert_damage_is_found(result.evidence[name], evict_unrecorded, "evictions of unseen: 1, but 0")
        assert_damage_is_found(result.evidence[name], record_a_false_eviction, "evictions of x: 0, but 1")
    assert_damage_is_found(result.evidence[MANAGED], lose_samples, "add up to None")


def assert_damage_is_found(evidence, damage, expected):
    damage(damaged := copy.deepcopy(evidence))
    assert expected in "\n".join(damaged.failures())


def lose_an_edit(evidence):
    note = next(edit.note for edit in evidence.edits if edit.acknowledged)
    evidence.record.audit = [entry for entry in evidence.record.audit if entry["note"] != note]


def lose_a_guarantee(evidence):
    evidence.record.snapshot["tenants"].pop()


def evict_unrecorded(evidence):
    evidence.evictions += Counter(["unseen"])


def record_a_false_eviction(evidence):
    event = {"kind": "evicted", "topology": "x", "tenant": "y", "new_workers": 0, "stopped_workers": 0}
    evidence.record.rounds[-1]["events"].append(event)


def lose_samples(evidence):
    evidence.record.measured.clear()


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
