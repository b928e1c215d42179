"""A poll of an observed cluster: claim, ask, store."""

import hashlib
import time
from contextlib import suppress
from datetime import datetime, timedelta

import msgspec
from django.db.models import QuerySet
from django.utils import timezone
from msgspec.structs import replace

from apps.clusters import clock, leases
from apps.clusters.models import Cluster
from apps.clusters.modes import modes_where
from apps.clusters.polling import NOT_POLLED, OVERDUE, Superseded
from apps.clusters.services.facts import mark_seen, mark_stale, mark_unread
from apps.clusters.services.timings import record_timing
from apps.clusters.services.wakeups import enqueue
from apps.clusters.store.locking import locked
from apps.clusters.store.stamps import unshown
from apps.engine.snapshot import Snapshot, Tenant
from apps.engine.validation import InputError
from apps.engine.wording import some
from apps.storm.models import Connection, TopologyReport
from apps.storm.observe.client import REPLY_SECONDS, StormUi, UiError
from apps.storm.observe.gaps import Gap
from apps.storm.observe.readings import Reading
from apps.storm.observe.recording import record_poll
from apps.storm.observe.selectors import unread_notice, unread_notice_of, unread_sentence
from apps.storm.observe.survey import Failure, Memory, Survey, take_survey
from apps.storm.observe.text import plain
from apps.storm.observe.translation import cluster_gaps, scheduler_name, to_snapshot

# Renewed as each topology is read.
LEASE = timedelta(seconds=3 * REPLY_SECONDS)


def due(now: datetime) -> QuerySet[Connection]:
    return Connection.due(now).filter(cluster__mode__in=modes_where(lambda mode: mode.polled))


def enqueue_due_polls(now: datetime) -> None:
    for cluster_id in due(now).values_list("cluster_id", flat=True):
        enqueue("storm.poll", cluster_id)


def watch(now: datetime) -> None:
    """Marks stale the clusters whose poll nobody has begun."""
    cutoff = clock.ago(OVERDUE, now)
    overdue = due(now).filter(next_poll_at__lt=cutoff)
    unpolled = Cluster.objects.filter(storm_ui__in=overdue).exclude(seen_at__gt=cutoff)
    for cluster in unpolled.exclude(stale_cause=NOT_POLLED):
        with suppress(Cluster.DoesNotExist), locked(cluster):
            if unpolled.filter(pk=cluster.pk).exists():
                mark_stale(cluster=cluster, cause=NOT_POLLED)


def request_poll(*, cluster: Cluster) -> None:
    """A poll that is already under way counts as the one asked for."""
    Connection.objects.filter(cluster=cluster).update(next_poll_at=timezone.now())
    enqueue("storm.poll", cluster.pk)


def poll(cluster_id: int) -> None:
    """Polls if one is due and nobody else is on it. A failure keeps the facts, and marks them stale."""
    if not (connection := Connection.claim(cluster_id, LEASE)):
        return
    try:
        if connection.cluster.traits.polled:
            _poll(connection)
    except (Superseded, Cluster.DoesNotExist):
        pass
    except Exception:
        _fail(connection, "The poll failed in Fairweather: see the log of the polls queue.")
        raise
    finally:
        leases.release(
            connection.held(), next_poll_at=timezone.now() + timedelta(seconds=connection.interval)
        )


def _renew(connection: Connection) -> None:
    if not connection.cluster.traits.polled:
        raise Superseded
    connection.renew(LEASE)


def _poll(connection: Connection) -> None:
    started = time.perf_counter()
    try:
        survey = _ask(connection)
        facts = to_snapshot(survey, connection.cluster.name)
        if survey.owners_failure:  # Storm still has its guarantees, though it cannot list them
            facts = replace(
                facts, tenants=msgspec.convert(connection.cluster.source_guarantees, list[Tenant])
            )
    except UiError as error:
        _fail(connection, str(error))
    except InputError as error:
        _fail(connection, f"Storm's figures do not make a valid snapshot: {error}")
    else:
        _store(connection, survey, facts, resolution=connection.interval + int(time.perf_counter() - started))
        record_timing(cluster=connection.cluster, kind="poll", seconds=time.perf_counter() - started)


def _ask(connection: Connection) -> Survey:
    def keep(result: Reading | Failure) -> None:
        with locked(connection.cluster), unshown():
            _renew(connection)
            if isinstance(result, Reading):
                encoded = msgspec.json.encode(result).decode()
                values = {"name": result.topology.name, "reading": encoded, "gaps": result.gaps}
                connection.reports.update_or_create(key=result.topology.id, defaults=values)

    stored = connection.reports.values_list("key", "reading")
    readings = {key: msgspec.json.decode(reading, type=Reading) for key, reading in stored}
    memory = msgspec.convert(connection.memory, Memory)
    with StormUi(connection.access) as ui:
        return take_survey(ui, readings=readings, memory=memory, now=time.time(), on_read=keep)


def _fail(connection: Connection, cause: str) -> None:
    with locked(connection.cluster):
        if connection.cluster.traits.polled and connection.held().exists():
            mark_stale(cluster=connection.cluster, cause=cause)


def _store(connection: Connection, survey: Survey, facts: Snapshot, *, resolution: float) -> None:
    cluster, digest = connection.cluster, _digest(facts)
    with locked(cluster):
        _renew(connection)
        said = _store_reports(connection, survey)
        if connection.stored == f"{digest} {cluster.state_id}":
            mark_seen(cluster=cluster, now=timezone.now(), resolution=resolution)
        else:
            record_poll(cluster=cluster, facts=facts, resolution=resolution, messages=said)
        if cause := _stale_cause(survey):
            mark_stale(cluster=cluster, cause=cause)
        mark_unread(cluster=cluster, topologies=_unread(survey))
        found = {"version": survey.version, "scheduler": scheduler_name(survey), "gaps": cluster_gaps(survey)}
        connection.held().exclude(**found).update(**found)
        notice = unread_notice_of(survey.unread, survey.owners_failure)
        with unshown(unless=notice != unread_notice(cluster=cluster)):
            memory = msgspec.to_builtins(survey.memory)
            connection.held().update(stored=f"{digest} {cluster.state_id}", memory=memory)


def _digest(facts: Snapshot) -> str:
    """Equal for polls that differ only in uptime, which spares a large cluster's write lock."""
    timeless = replace(facts, topologies=[replace(topology, uptime=0) for topology in facts.topologies])
    return hashlib.sha256(msgspec.json.encode(timeless, order="deterministic")).hexdigest()


def _store_reports(connection: Connection, survey: Survey) -> dict[str, str]:
    """Keeps each topology's status and its scheduler's message, and returns the messages by id."""
    words = {
        row.id: (plain(row.status, 40), plain(row.scheduler_info or "", 2000)) for row in survey.topologies
    }
    reports = list(connection.reports.defer("reading", "gaps"))
    changed = [r for r in reports if r.key in words and (r.status, r.scheduler_info) != words[r.key]]
    for report in changed:
        report.status, report.scheduler_info = words[report.key]
    TopologyReport.objects.bulk_update(changed, ["status", "scheduler_info"], batch_size=200)
    TopologyReport.objects.filter(pk__in=[r.pk for r in reports if r.key not in words]).delete()
    return {key: message for key, (_, message) in words.items()}


def _unread(survey: Survey) -> dict[str, list[str]]:
    return {
        plain(row.id, 255): [plain(row.name, 255), survey.unread[row.id].cause]
        for row in survey.topologies
        if row.id in survey.unread
    }


def _stale_cause(survey: Survey) -> str | None:
    """A few topologies that are not known leave the rest of the cluster worth believing. Most do not."""
    if 2 * len(survey.unread) > len(survey.topologies):
        return unread_sentence(survey.unread)
    readings = survey.readings.values()
    unlisted = sorted(reading.topology.name for reading in readings if Gap.WORKERS in reading.gaps)
    if unlisted and not any(reading.workers for reading in readings):
        # Or the reports would count running topologies as starved.
        return (
            f"Storm runs {some(unlisted, 1)}, but its UI lists no workers, so what shows as pending may be"
            " running. Storm 2.x lists them."
        )
    return None
