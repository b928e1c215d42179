"""The broker and the cache are one Redis, so a time-out of either spares the callers of both."""

from collections.abc import Iterator
from contextlib import contextmanager

import kombu.exceptions
import redis
from django.core.cache import cache

from apps.clusters.outages.outage import Outage

NO_ANSWER = (redis.ConnectionError, redis.TimeoutError, kombu.exceptions.OperationalError)


class RedisAway(redis.ConnectionError):
    """The log already has the cause."""


def _answers() -> bool:
    try:
        cache.set("answers", True, 1)  # a write, since a paused Redis may still serve reads
    except redis.RedisError as error:
        return not isinstance(error, RedisAway)
    return True


outage = Outage("Redis", _answers)


@contextmanager
def asking_redis() -> Iterator[None]:
    """Raises RedisAway if it does not answer, and from then on at once, until it does."""
    if outage.is_on:
        raise RedisAway("Redis does not answer.")
    try:
        yield
    except NO_ANSWER as error:
        outage.begin(str(error))
        raise RedisAway(str(error)) from error
