"""All that an exchange needs from the database, kept current in each web process."""

import logging
from dataclasses import dataclass
from datetime import datetime, timedelta

from django.db import Error
from django.utils import timezone

from apps.accounts.models import Token
from apps.accounts.tokens import digest_of, exchange_tokens
from apps.clusters import clock
from apps.clusters.merging import Policy
from apps.clusters.models import Cluster, FreedSlot
from apps.clusters.selectors.snapshots import read_policy
from apps.clusters.services.reservations import advance_reservations_of
from apps.clusters.store.reading import is_current, read_rows
from apps.engine.collecting import grouped
from apps.engine.reservations import as_of
from apps.engine.snapshot import Worker
from apps.scheduling.models import Brake
from apps.scheduling.selectors.brake import brake_of
from apps.storm.managed.background import BackgroundJob

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 0.5
OLD = timedelta(seconds=5)  # two readings have been missed
TOO_OLD = timedelta(minutes=5)


@dataclass(frozen=True)
class CachedPolicy:
    """Shared between threads, so nothing in it is ever changed."""

    cluster: Cluster
    policy: Policy
    brake: Brake
    freed_slots: list[FreedSlot]
    tokens: list[Token]  # the plug-in's, unless revoked
    read_at: datetime
    read_at_steady: float  # by `clock.steady`
    workers: list[Worker] | None = None  # as recorded with `policy`, if it watches restarts

    def age(self) -> timedelta:
        return timedelta(seconds=max(clock.steady() - self.read_at_steady, 0))

    def token(self, secret: str) -> Token | None:
        digest = digest_of(secret)
        return next((token for token in self.tokens if token.digest == digest), None)


_cache: dict[str, CachedPolicy] = {}  # by cluster name


def newest_policy(name: str) -> CachedPolicy | None:
    """Read now if the database answers soon, or else the last. None if no plug-in has a token for it."""
    reader.ask(patience=PATIENCE_SECONDS)
    return last_policy(name)


def last_policy(name: str) -> CachedPolicy | None:
    return _cache.get(name)


def any_plugin() -> bool:
    return bool(_cache)


def read_for_exchange(cluster: Cluster, tokens: list[Token], now: datetime) -> CachedPolicy:
    """`cluster` must have been read since `now`."""
    began = clock.steady() - clock.elapsed(now, timezone.now()).total_seconds()
    last = last_policy(cluster.name)
    if last and last.cluster.state_id == cluster.state_id:
        policy, workers = last.policy, last.workers
    else:
        policy, workers = _read(cluster)
        while not is_current(cluster):
            cluster.refresh_from_db()
            policy, workers = _read(cluster)
    freed_slots = list(cluster.freed_slots.all()) if policy.freed else []
    return CachedPolicy(cluster, policy, brake_of(cluster=cluster), freed_slots, tokens, now, began, workers)


def _read(cluster: Cluster) -> tuple[Policy, list[Worker] | None]:
    policy = read_policy(cluster)
    rows = read_rows(cluster) if policy.watches_restarts else None
    return policy, list(rows.layout.worker_facts) if rows else None


def _read_all() -> None:
    now = timezone.now()
    tokens = exchange_tokens().select_related("cluster")
    by_cluster = grouped(tokens, lambda token: token.cluster)
    for name in _cache.keys() - {cluster.name for cluster in by_cluster if cluster}:
        _cache.pop(name, None)
    for cluster, own in by_cluster.items():
        assert cluster
        _cache[cluster.name] = _with_reservations_advanced(read_for_exchange(cluster, own, now))


def _with_reservations_advanced(cached: CachedPolicy) -> CachedPolicy:
    """The tick may be late or down. Storing the change first gives the round its true cause, and the bill."""
    bookings, now = cached.policy.reservations, cached.read_at
    if as_of(bookings, now) == bookings:
        return cached
    try:
        cluster = Cluster.objects.get(pk=cached.cluster.pk)  # the cached one is shared between threads
        advance_reservations_of(cluster, now)
        cluster.refresh_from_db()
    except (Error, Cluster.DoesNotExist) as error:  # the rest of the policy is still news
        logger.warning("The reservations of %s cannot be started or ended: %s", cached.cluster.name, error)
        return cached
    return read_for_exchange(cluster, cached.tokens, now)


reader = BackgroundJob("read the policy for Nimbus", _read_all)
