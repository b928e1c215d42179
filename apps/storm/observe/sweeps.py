"""Reads bolts' pages from Storm's UI, a few at a turn, for topologies that have no reporter.

It has its own queue, lease and connection, and takes no lock, so the ordinary poll never waits for it.
"""

import logging
import time
from datetime import timedelta

import msgspec
from django.conf import settings
from django.db.models import QuerySet
from django.utils import timezone

from apps.clusters import clock, leases
from apps.clusters.models import Cluster, Topology
from apps.engine.snapshot import Component
from apps.measurements.selectors.workers import topologies_reporting_traffic
from apps.measurements.services.storing import Source, store_samples
from apps.storm.models import Sweep
from apps.storm.observe.bolt_pages import BoltPart, read_bolt, to_samples
from apps.storm.observe.client import REPLY_SECONDS, StormUi, UiError, UiUnavailable

logger = logging.getLogger(__name__)

PAGES_A_TURN = 5
TURN_SECONDS = 5  # no request begins later in a turn: a slow Nimbus is asked for less
REREAD_SECONDS = 300
REREAD_STARTING_SECONDS = 30
PAUSE_AFTER_FAILURE = timedelta(minutes=5)
LEASE = timedelta(seconds=3 * REPLY_SECONDS)


class Progress(msgspec.Struct):
    """What one turn leaves for the next. A topology is stored whole, since a worker's time counts once."""

    due: dict[str, float] = {}  # by topology id
    topology: str | None = None
    bolts: dict[str, list[BoltPart]] = {}


def sweep_due() -> None:
    if settings.COMPONENT_PAGES_PER_MINUTE <= 0:
        return
    connected = Cluster.objects.filter(storm_ui__isnull=False, stale_cause="")
    for cluster in connected.filter(sweep=None):
        Sweep.objects.get_or_create(cluster=cluster)
    due = Sweep.due(timezone.now()).filter(cluster__in=connected).order_by("next_poll_at")
    for cluster_id in due.values_list("cluster_id", flat=True):
        if sweep := Sweep.claim(cluster_id, LEASE):
            _take_turn(sweep)


def _take_turn(sweep: Sweep) -> None:
    progress, pause = msgspec.convert(sweep.progress, Progress), PAUSE_AFTER_FAILURE
    try:
        _read_pages(sweep.cluster, progress)
        pause = timedelta(minutes=PAGES_A_TURN / settings.COMPONENT_PAGES_PER_MINUTE)
    except UiUnavailable as error:
        logger.warning("Could not read a bolt's page of %s: %s", sweep.cluster.name, error)
        _put_off(progress, REREAD_SECONDS)  # it may be this topology that is slow
    finally:
        kept = msgspec.to_builtins(progress)
        leases.release(sweep.held(), progress=kept, next_poll_at=timezone.now() + pause)


def _read_pages(cluster: Cluster, progress: Progress) -> None:
    if not (queue := _queue(cluster, progress)):
        return
    pages_left, deadline = PAGES_A_TURN, time.monotonic() + TURN_SECONDS
    with StormUi(cluster.storm_ui.access) as ui:
        for key in queue:
            if not (topology := _running(cluster).filter(key=key).first()):
                continue
            if progress.topology != key:
                progress.topology, progress.bolts = key, {}
            for bolt in (bolt for bolt in _bolts(topology) if bolt.id not in progress.bolts):
                if not pages_left or time.monotonic() > deadline:
                    return
                pages_left -= 1
                progress.bolts[bolt.id] = _read_or_skip(ui, key, bolt)
            _store(cluster, topology, progress)


def _queue(cluster: Cluster, progress: Progress) -> list[str]:
    """The topology that is half read, then those that are due, longest first."""
    now = time.time()
    reported = topologies_reporting_traffic(cluster)
    keys = _running(cluster).exclude(name__in=reported).values_list("key", flat=True)
    progress.due = {key: clock.due_at(progress.due.get(key, now), now, REREAD_SECONDS) for key in keys}
    if progress.topology not in progress.due:
        progress.topology, progress.bolts = None, {}
    due = [key for key, moment in progress.due.items() if moment <= now]
    return sorted(due, key=lambda key: (key != progress.topology, progress.due[key], key))


def _running(cluster: Cluster) -> QuerySet[Topology]:
    return cluster.topologies.filter(worker_count__gt=0)


def _bolts(topology: Topology) -> list[Component]:
    components = msgspec.convert(topology.spec["components"], list[Component])
    return [component for component in components if component.kind == "bolt"]


def _read_or_skip(ui: StormUi, topology_id: str, bolt: Component) -> list[BoltPart]:
    try:
        return read_bolt(ui, topology_id, bolt.id, bolt.executors)
    except UiUnavailable:
        raise
    except UiError as error:
        logger.info("Skipped a bolt's page: %s", error)
        return []


def _store(cluster: Cluster, topology: Topology, progress: Progress) -> None:
    slots = topology.workers.values_list("supervisor__host", "port", "supervisor__key")
    supervisors = {(host, port): key for host, port, key in slots}
    now = timezone.now()
    samples = to_samples(topology.name, progress.bolts, supervisors, now)
    store_samples(cluster, samples, source=Source.POLL)
    flowing = all(any(part.figures.inputs for part in parts) for parts in progress.bolts.values())
    starting = not flowing and (now - topology.state_since).total_seconds() < REREAD_SECONDS
    _put_off(progress, REREAD_STARTING_SECONDS if starting else REREAD_SECONDS)


def _put_off(progress: Progress, seconds: float) -> None:
    if progress.topology:
        progress.due[progress.topology] = time.time() + seconds
    progress.topology, progress.bolts = None, {}
