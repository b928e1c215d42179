"""Answered calls wait here, in the web process's memory, until the database takes them.

One that it does not take at once is also saved in the spool before Nimbus has its reply. So a process that is
killed loses no call, and one that is slow has its calls stored, in their turn, by another.
"""

import copy
import logging
import threading
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import timedelta

from django.db import DataError, Error, IntegrityError, transaction
from django.db.models import F
from django.utils import timezone

from apps.accounts.models import Token
from apps.accounts.tokens import note_use
from apps.clusters.database import keep_newest
from apps.clusters.models import Cluster, FreedSlot
from apps.clusters.services.wakeups import enqueue
from apps.clusters.store.locking import locked
from apps.engine.snapshot import MEGABYTE
from apps.scheduling.analysis.braking import Trip
from apps.scheduling.models import Brake
from apps.scheduling.services.brake import settle_brake
from apps.storm.managed import spool
from apps.storm.managed.background import BackgroundJob
from apps.storm.managed.slots import delete_requests
from apps.storm.models import Exchange

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 0.25
SPOOL_PATIENCE_SECONDS = 1
MOST_CALLS = 2000  # a run of equal calls counts as one
MOST_IN_MEMORY = 64 * MEGABYTE  # for each process
MOST_IN_DATABASE = 512 * MEGABYTE  # for each cluster; it fills only while no worker serves the rounds queue
MOST_IN_SPOOL = 512 * MEGABYTE
LATE = timedelta(seconds=5)


@dataclass(eq=False)
class Call:
    """An exchange, and what else it has to write."""

    exchange: Exchange
    brake: Brake | None = None  # as it was read, with its cluster; None if the plan did not go through it
    trip: Trip | None = None
    ended_slots: list[FreedSlot] = field(default_factory=list)
    stored_revision: int | None = None  # the cluster's, once the database has dealt with this call
    name: str = ""  # in the spool
    saved: bool = False  # whether it has been put there

    def is_unknown_to(self, cluster: Cluster) -> bool:
        return self.stored_revision is None or cluster.revision < self.stored_revision


_calls: deque[Call] = deque()
_unsaved: set[Call] = set()
_guard = threading.Lock()
_used_tokens: dict[int, Token] = {}
_unannounced: set[int] = set()  # clusters with stored calls, of which no task has been told


def store_soon(call: Call) -> None:
    with _guard:
        cluster_id = call.exchange.cluster_id
        last = next((c for c in reversed(_calls) if c.exchange.cluster_id == cluster_id), None)
        if last and not call.trip and call.exchange.repeats_run(last.exchange):
            for name, value in call.exchange.end_of_run().items():
                setattr(last.exchange, name, value)
            last.exchange.repeats += 1
            call = last
        else:
            call.name = spool.name_for(call.exchange)
            _calls.append(call)
            _trim()
    writer.ask(patience=PATIENCE_SECONDS)
    if call.stored_revision is None:
        with _guard:
            _unsaved.add(call)
        saver.ask(patience=SPOOL_PATIENCE_SECONDS)


def note_use_soon(token: Token) -> None:
    _used_tokens[token.pk] = token
    writer.ask(patience=0)


def _trim() -> None:
    """The oldest go first, but never one that tripped the brake."""
    size = sum(call.exchange.size for call in _calls)
    for call in list(_calls)[:-1]:
        if len(_calls) <= MOST_CALLS and size <= MOST_IN_MEMORY:
            return
        if not call.trip:
            _calls.remove(call)
            _unsaved.discard(call)
            size -= call.exchange.size


def _save_all() -> None:
    with _guard:
        calls = sorted(_unsaved, key=lambda call: call.name)
    for call in calls:
        if call.stored_revision is None:
            keep = min(MOST_CALLS, MOST_IN_SPOOL // (call.exchange.size + 1))
            spool.save(call.name, call.exchange, keep=keep)
            call.saved = True
        if call.stored_revision is not None:  # perhaps while it was being saved
            spool.delete(call.name)
        with _guard:
            _unsaved.discard(call)


def _take_oldest() -> Call | None:
    with _guard:
        return _calls.popleft() if _calls else None


def _store_all() -> None:
    while call := _take_oldest():
        try:
            _store_spooled(name for name in spool.names() if name < call.name)
            _store_or_give_up(call)
        except Exception:
            with _guard:
                _calls.appendleft(call)
            raise
    _store_spooled(spool.names())
    announcer.ask(patience=0)
    while _used_tokens:
        note_use(_used_tokens.popitem()[1])


def _store_spooled(names: Iterable[str]) -> None:
    for name in names:
        if exchange := spool.load(name):
            _store_or_give_up(Call(exchange, name=name, saved=True))


def _store_or_give_up(call: Call) -> None:
    """Raises only while the database is away."""
    try:
        call.stored_revision = _store(call)
    except (Cluster.DoesNotExist, IntegrityError):
        call.stored_revision = 0  # the cluster has been deleted
    except Exception as error:
        if isinstance(error, Error) and not isinstance(error, DataError):
            raise
        # It would fail again, and this process must not hold the cluster for its trip for ever.
        call.stored_revision = 0
        logger.exception("A call from Nimbus cannot be stored")
    else:
        _unannounced.add(call.exchange.cluster_id)
    if call.saved:
        spool.delete(call.name)


@transaction.atomic
def _store(call: Call) -> int:
    """Returns the cluster's revision."""
    exchange = copy.copy(call.exchange)  # a transaction that fails is tried again
    cluster = Cluster.objects.get(pk=exchange.cluster_id)
    delete_requests(call.ended_slots)
    if call.brake and call.trip:
        _store_trip(cluster, call.brake, call.trip, exchange)
    elif call.brake:
        settle_brake(cluster=call.brake.cluster, brake=call.brake, trip=None)
    if not call.saved or spool.has(call.name):  # or another process has stored it
        _append(exchange)
    return cluster.revision


def _store_trip(cluster: Cluster, brake: Brake, trip: Trip, exchange: Exchange) -> None:
    """Nimbus has had what the brake let through, so the trip stands even if an edit has come since."""
    with locked(cluster):
        edited = cluster.revision != exchange.revision
        if cluster.traits.nimbus_applies:
            settle_brake(cluster=cluster, brake=brake, trip=trip)
        if not edited:  # its plan is that of the hold
            exchange.revision, exchange.trigger = cluster.revision, cluster.trigger


def _append(exchange: Exchange) -> None:
    waiting = Exchange.objects.filter(cluster_id=exchange.cluster_id, recorded=False)
    now = timezone.now()
    if now - exchange.first_at - timedelta(seconds=exchange.seconds) > LATE:
        exchange.due_at = now + LATE  # other processes may be storing earlier calls
    last = waiting.defer(*Exchange.PACKED).last()
    if last and exchange.repeats_run(last):
        run = exchange.end_of_run() | {"repeats": F("repeats") + exchange.repeats}
        if waiting.filter(pk=last.pk).update(**run):
            return
    exchange.save()
    if last:
        keep_newest(waiting, min(MOST_CALLS, MOST_IN_DATABASE // (exchange.size + 1)))


def _announce_all() -> None:
    while _unannounced:
        enqueue("storm.record_exchanges", _unannounced.pop())


writer = BackgroundJob("store Nimbus's calls", _store_all)
saver = BackgroundJob("save Nimbus's calls in the data folder", _save_all)
announcer = BackgroundJob("ask for Nimbus's calls to be recorded", _announce_all)
