from datetime import timedelta

import pytest
from django.utils import timezone

from apps.clusters.models import AuditEntry, Mode
from apps.scheduling.models import Event
from apps.storm.managed import recording
from tests.support.builders import contended, snapshot, topology, worker
from tests.support.nimbus import FakeNimbus

pytestmark = pytest.mark.django_db


def watch(nimbus, seconds):
    recording.watch(timezone.now() + timedelta(seconds=seconds))
    nimbus.cluster.refresh_from_db()


def test_a_reported_fallback_lasts_until_a_good_round_and_is_audited(nimbus):
    nimbus.round(fallback="the server answered 502", fallback_rounds=1)
    nimbus.round(fallback="the server answered 503", fallback_rounds=2)
    assert nimbus.cluster.fallback_cause == "the server answered 503"

    nimbus.round()
    assert nimbus.cluster.fallback_cause == ""
    assert list(AuditEntry.objects.filter(actor="Nimbus").order_by("pk").values_list("action", "note")) == [
        ("start_fallback", "the server answered 502"),
        ("end_fallback", ""),
    ]


def test_what_the_fallback_started_is_put_down_to_it():
    nimbus = FakeNimbus(snapshot())
    nimbus.round()
    nimbus.facts |= {"topologies": [topology("new")], "workers": [worker("new", "n2")]}

    nimbus.round(fallback="cannot reach the server", fallback_rounds=9)

    event = Event.objects.get()
    assert (event.kind, event.round.trigger) == ("started", "fallback: cannot reach the server")


def test_a_minutes_silence_is_a_fallback(nimbus):
    watch(nimbus, 0)
    assert nimbus.cluster.fallback_cause == ""

    watch(nimbus, 61)
    assert nimbus.cluster.fallback_cause == recording.SILENT
    assert recording.SILENT in nimbus.cluster.stale_cause

    nimbus.round()
    assert nimbus.cluster.fallback_cause == nimbus.cluster.stale_cause == ""


def test_in_shadow_silence_only_makes_the_data_stale():
    nimbus = FakeNimbus(contended(), Mode.SHADOW)
    nimbus.round(fallback="late")

    watch(nimbus, 61)

    assert nimbus.cluster.fallback_cause == ""
    assert recording.SILENT in nimbus.cluster.stale_cause


def test_a_lost_task_is_sent_again(nimbus, monkeypatch):
    sent = []
    monkeypatch.setattr(recording, "enqueue", lambda *task: sent.append(task))
    nimbus.post()

    watch(nimbus, 0)

    assert sent == [("storm.record_exchanges", nimbus.cluster.pk)]
