"""Calls that the database has not taken, when their process ends or falls behind."""

import errno
from collections import deque
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest

from apps.engine.changes import SetGuarantee
from apps.storm.managed import backlog, spool
from tests.storm.managed.test_exchange import change, events
from tests.storm.managed.test_records import EVICTION, evictions_billed
from tests.support.builders import contended
from tests.support.nimbus import FakeNimbus, database_away

pytestmark = pytest.mark.django_db


@pytest.fixture
def nimbus(wait, settings, tmp_path):
    settings.DATA_DIR = tmp_path
    nimbus = FakeNimbus(contended())
    nimbus.round()
    change(nimbus, SetGuarantee("bo", cpu=400, memory=4096))
    wait(10, nimbus)
    return nimbus


@contextmanager
def another_process():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backlog, "_calls", deque())
        patch.setattr(backlog, "_unsaved", set())
        yield


def evict_unstored(nimbus, wait):
    with database_away(reads=True, stored=False):
        reply = nimbus.round(records=False)
    wait(1, nimbus)
    return reply


def rounds(nimbus):
    return sum(nimbus.cluster.rounds.values_list("repeats", flat=True))


def test_an_eviction_is_recorded_though_the_process_that_planned_it_is_killed(nimbus, wait):
    with another_process():
        evict_unstored(nimbus, wait)

    nimbus.round()

    assert events("evicted") == EVICTION
    assert evictions_billed(nimbus.cluster) == 1
    assert spool.names() == []


def test_a_call_is_stored_once_and_in_its_turn_though_another_process_takes_the_next(nimbus, wait):
    earlier = rounds(nimbus)
    evict_unstored(nimbus, wait)

    with another_process():
        nimbus.round(records=False)
    backlog.writer.ask(patience=0)
    nimbus.record()

    assert events("evicted") == EVICTION
    assert rounds(nimbus) == earlier + 2


def test_an_eviction_is_counted_without_its_reason_if_its_call_is_lost(nimbus, wait, monkeypatch):
    with another_process():
        monkeypatch.setattr(spool, "save", Mock(side_effect=OSError("No space left on device")))
        applied = evict_unstored(nimbus, wait)["digest"]

    applied = nimbus.round(applied=applied)["digest"]  # it could be a second Nimbus's
    nimbus.round(applied=applied)

    assert events("evicted") == [("second", "", "Nimbus's round")]
    assert evictions_billed(nimbus.cluster) == 1


def test_nothing_is_saved_while_the_database_keeps_up(nimbus, tmp_path):
    nimbus.round()
    assert list(tmp_path.iterdir()) == []


def test_the_spool_is_bounded(nimbus, monkeypatch):
    monkeypatch.setattr(backlog, "MOST_CALLS", 3)
    with database_away(reads=True):
        for number in range(6):
            nimbus.facts["suspect"] = [f"host-{number}"]
            nimbus.post()
        assert len(spool.names()) == 3


@pytest.mark.parametrize("content", [b"", b"\x01", b"\x81\xa1x\x01"])
def test_a_damaged_file_holds_up_no_call(nimbus, tmp_path, content, caplog):
    (tmp_path / "calls").mkdir()
    (tmp_path / "calls/0.call").write_bytes(content)

    nimbus.round()
    nimbus.round()

    assert events("evicted") == EVICTION
    assert caplog.text.count("cannot be read") == 1


def test_a_file_that_cannot_be_deleted_is_stored_once(nimbus, wait, monkeypatch):
    earlier = rounds(nimbus)
    with another_process():
        evict_unstored(nimbus, wait)
    monkeypatch.setattr(Path, "unlink", Mock(side_effect=OSError("Read-only file system")))

    nimbus.round()

    assert rounds(nimbus) == earlier + 2


def test_a_disk_that_has_failed_keeps_no_call_from_the_database(nimbus, wait, monkeypatch):
    evict_unstored(nimbus, wait)

    class DeadPath(type(Path())):
        stat = glob = unlink = Mock(side_effect=OSError(errno.EIO, "Input/output error"))

    monkeypatch.setattr(spool, "Path", DeadPath)

    nimbus.round()

    assert events("evicted") == EVICTION
