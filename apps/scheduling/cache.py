"""The cache that analysis shares between processes. While Redis is down it behaves as an empty one."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.cache import cache
from redis import RedisError

from apps.clusters.outages.redis import RedisAway

logger = logging.getLogger(__name__)


def get(key: str) -> Any:
    with _tolerant():
        return cache.get(key)
    return None


def put(key: str, value: object, seconds: float) -> None:
    with _tolerant():
        cache.set(key, value, seconds)


def is_first(key: str, seconds: float) -> bool:
    """Whether the caller is the first to ask for this key in that long."""
    with _tolerant():
        if cache.get(key, 0) > time.time() + seconds:  # the clock has gone back, so it would not expire
            cache.delete(key)
        return cache.add(key, time.time(), seconds)
    return False


def drop(key: str) -> None:
    with _tolerant():
        cache.delete(key)


@contextmanager
def _tolerant() -> Iterator[None]:
    try:
        yield
    except RedisAway:
        pass
    except RedisError as error:
        logger.warning("The cache refuses: %s", error)
