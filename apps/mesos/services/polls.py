"""A poll: claim the cluster, list its agents, and store their answers as they come."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from django.db.models import Min
from django.utils import timezone

from apps.clusters import clock, leases
from apps.clusters.models import Cluster
from apps.clusters.polling import NOT_POLLED, OVERDUE, Superseded
from apps.clusters.services.timings import record_timing
from apps.clusters.services.wakeups import enqueue
from apps.clusters.store.locking import locked
from apps.mesos.client import CallError
from apps.mesos.config import Config
from apps.mesos.fetching import Answer, Fetcher, Target
from apps.mesos.models import Source
from apps.mesos.services.agents import record_answers, register_agents
from apps.mesos.services.history import record_samples
from apps.mesos.services.lending import lend

LEASE_MARGIN = timedelta(seconds=15)


def enqueue_due_polls(now: datetime) -> None:
    for cluster_id in Source.due(now).values_list("cluster_id", flat=True):
        enqueue("mesos.poll", cluster_id)


def poll(cluster_id: int) -> None:
    """Does nothing unless a poll is due, and nobody else is making it."""
    if source := Source.claim(cluster_id, LEASE_MARGIN):
        with suppress(Superseded, Cluster.DoesNotExist):
            _poll(source, began=timezone.now())


def watch(now: datetime) -> None:
    """An agent that no poll reaches is stale like one that does not answer, so its loan ends too."""
    overdue = Source.objects.filter(next_poll_at__lt=clock.ago(OVERDUE, now))
    for cluster in Cluster.objects.filter(mesos_source__in=overdue):
        with suppress(Cluster.DoesNotExist), locked(cluster):
            if source := overdue.filter(cluster=cluster).first():
                _expire_answers(cluster, source.config, now)


def _expire_answers(cluster: Cluster, config: Config, now: datetime) -> None:
    expected = clock.ago(timedelta(seconds=config.interval + config.timeout) + OVERDUE, now)
    unasked = cluster.agents.filter(seen_at__lt=expected, stale_since=None).values_list("address", flat=True)
    answers: list[Answer] = [(Target(address), CallError(NOT_POLLED)) for address in unasked]
    if answers or cluster.agents.filter(grace_ends__lte=now).exists():
        record_answers(cluster=cluster, config=config, answers=answers, now=now)
        lend(cluster=cluster, config=config, now=now)
        record_samples(cluster=cluster, now=now)


def _poll(source: Source, began: datetime) -> None:
    cluster, config, started = source.cluster, source.config, time.monotonic()
    _renew(source)
    with Fetcher(config, source.credentials) as fetcher:
        listed, source.master_problem = _list_agents(source, fetcher)
        with _holding(source):
            targets = register_agents(cluster=cluster, config=config, listed=listed, now=timezone.now())
            if not targets:  # no answer will come to end the loans of agents that were dropped
                lend(cluster=cluster, config=config, now=timezone.now())
        sampled = started
        for answers in fetcher.read_agents(targets):
            with _holding(source):
                now = timezone.now()
                causes = record_answers(cluster=cluster, config=config, answers=answers, now=now)
                lend(cluster=cluster, config=config, now=now, causes=causes)
                if time.monotonic() - sampled >= config.interval:  # a slow agent leaves no gap in the history
                    record_samples(cluster=cluster, now=now)
                    sampled = time.monotonic()
    with _holding(source):
        source.polled_at, source.poll_seconds = timezone.now(), time.monotonic() - started
        source.next_poll_at = _next_poll(source, began)
        source.save(update_fields=["polled_at", "poll_seconds", "next_poll_at", "master_problem"])
        leases.release(source.held())
        record_samples(cluster=cluster, now=source.polled_at)
        record_timing(cluster=cluster, kind="mesos_poll", seconds=source.poll_seconds)


def _list_agents(source: Source, fetcher: Fetcher) -> tuple[list[Target] | None, str]:
    config = source.config
    if not config.master:
        return [Target(address) for address in config.agents], ""
    try:
        return fetcher.list_agents(config.master), ""
    except CallError as error:
        return None, str(error)


def _next_poll(source: Source, began: datetime) -> datetime:
    """Keeps to the interval, however late a tick was; sooner if a grace period ends first."""
    assert source.next_poll_at
    interval = timedelta(seconds=source.config.interval)
    regular = source.next_poll_at + interval
    if regular <= began:
        regular = began + interval
    regular = min(regular, timezone.now() + interval)  # the clock may have gone back during the poll
    return min(regular, source.cluster.agents.aggregate(first=Min("grace_ends"))["first"] or regular)


@contextmanager
def _holding(source: Source) -> Iterator[None]:
    with locked(source.cluster):
        _renew(source)
        yield


def _renew(source: Source) -> None:
    source.renew(timedelta(seconds=source.config.timeout) + LEASE_MARGIN)
