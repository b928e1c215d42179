"""Django's Redis cache, which here fails at once during an outage, and can find its server by Sentinel."""

from typing import Any

import redis
from django.core.cache.backends import redis as django

from apps.clusters.outages.redis import asking_redis


class Redis(redis.Redis):
    def execute_command(self, *args: Any, **options: Any) -> Any:
        with asking_redis():
            return super().execute_command(*args, **options)  # type: ignore[no-untyped-call]


class Client(django.RedisCacheClient):
    def __init__(self, servers: Any, **options: Any) -> None:
        super().__init__(servers, **options)
        self._client = Redis


class SentinelClient(Client):
    def __init__(self, servers: Any, *, master_name: str, sentinel_kwargs: Any, **options: Any) -> None:
        super().__init__(servers)
        sentinel = redis.Sentinel(servers, sentinel_kwargs=sentinel_kwargs)
        self._master_pool = redis.SentinelConnectionPool(master_name, sentinel, **options)  # type: ignore[no-untyped-call]

    def _get_connection_pool(self, write: bool) -> redis.ConnectionPool:
        return self._master_pool


class RedisCache(django.RedisCache):
    client: type[Client] = Client

    def __init__(self, server: Any, params: dict[str, Any]) -> None:
        super().__init__(server, params)
        self._class = self.client


class SentinelCache(RedisCache):
    client = SentinelClient
