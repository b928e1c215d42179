"""Turns REDIS_URL into settings for Celery's broker and Django's cache, which spell them differently."""

import re
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlencode, urlsplit

import redis
from django.core.exceptions import ImproperlyConfigured

TIMEOUTS = {"socket_connect_timeout": 1, "socket_timeout": 2}
TRANSPORT = TIMEOUTS | {
    # An acknowledgement that fails while Redis restarts would use up the worker's prefetch for good, and it
    # would take no more tasks. Nothing needs redelivery, so none is sent.
    "ack_emulation": False,
    "max_retries": 0,  # for whoever sends a task; workers and beat reconnect for ever
    "health_check_interval": 5,  # how soon a worker leaves a server that has stopped answering
}
DEFAULT_PORTS = {"redis": 6379, "rediss": 6379, "sentinel": 26379, "sentinels": 26379}
SENTINEL_OPTIONS = {"master_name", "sentinel_username", "sentinel_password"}
# redis-py's own, which Celery ignores in a URL.
CACHE_OPTIONS = {
    *("client_name", "db", "health_check_interval", "max_connections", "protocol", "retry_on_timeout"),
    *("socket_connect_timeout", "socket_keepalive", "socket_read_size", "socket_timeout"),
}
TLS_FILES = {"ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile"}
TLS_OPTIONS = TLS_FILES | {
    "ssl_cert_reqs",
    "ssl_check_hostname",
    "ssl_ca_data",
    "ssl_password",
    "ssl_ciphers",
}
CERTIFICATE_CHECKS = {"required": ssl.CERT_REQUIRED, "optional": ssl.CERT_OPTIONAL, "none": ssl.CERT_NONE}
# No message quotes the URL, which holds a password.
MALFORMED = (
    "REDIS_URL must look like redis://:PASSWORD@HOST:PORT/0, or begin with rediss://, sentinel:// or "
    "sentinels://. Percent-encode the password."
)


@dataclass(frozen=True)
class RedisSettings:
    cache: dict[str, Any]
    broker_url: str
    broker_options: dict[str, Any]
    broker_tls: dict[str, Any]


def redis_settings(url: str) -> RedisSettings:
    if not url:
        cache = {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "OPTIONS": {"MAX_ENTRIES": 1000}}
        return RedisSettings(cache, "memory://localhost/", {"polling_interval": 0.05}, {})
    try:
        return _for_servers([urlsplit(part) for part in re.split(r";(?=\w+://)", url.strip())])
    except (ValueError, KeyError):
        raise ImproperlyConfigured(MALFORMED) from None


def _for_servers(urls: list[SplitResult]) -> RedisSettings:
    """Servers are URLs joined by semicolons, as Celery has them, or hosts joined by commas in one URL."""
    first = urls[0]
    servers = [address for url in urls for address in _addresses(url)]
    options = dict(pair for url in urls for pair in parse_qsl(url.query))
    database = int(next((url.path.strip("/") for url in urls if url.path.strip("/")), 0))
    by_sentinel = first.scheme.startswith("sentinel")
    known = TLS_OPTIONS | (SENTINEL_OPTIONS if by_sentinel else CACHE_OPTIONS)
    if options.keys() - known:
        raise ImproperlyConfigured(f"REDIS_URL takes only these options: {', '.join(sorted(known))}.")
    tls = _tls(options) if first.scheme in ("rediss", "sentinels") or options.keys() & TLS_OPTIONS else {}

    user, password = (quote(unquote(part or ""), safe="") for part in (first.username, first.password))
    login = f"{user}:{password}@" if user or password else ""

    def url_of(scheme: str, host: str, port: int) -> str:
        return f"{scheme}://{login}{f'[{host}]' if ':' in host else host}:{port}/{database}"

    cache: dict[str, Any] = {"BACKEND": "scheduler_site.redis_cache.RedisCache", "OPTIONS": TIMEOUTS | tls}
    if not by_sentinel:
        locations = [url_of("rediss" if tls else "redis", *server) for server in servers]
        cache["LOCATION"] = [_with_cache_options(location, options) for location in locations]
        return RedisSettings(cache, ";".join(locations), TRANSPORT, tls)

    sentinel_login = {name: options.get(f"sentinel_{name}") for name in ("username", "password")}
    sentinel = {
        "master_name": options.get("master_name", "mymaster"),
        "sentinel_kwargs": TIMEOUTS | tls | sentinel_login | {"ssl": bool(tls)},
    }
    master = {"username": unquote(user) or None, "password": unquote(password) or None, "db": database}
    cache = {
        "BACKEND": "scheduler_site.redis_cache.SentinelCache",
        "LOCATION": servers,
        "OPTIONS": TIMEOUTS | tls | sentinel | master | {"ssl": bool(tls)},
    }
    broker_url = ";".join(url_of("sentinel", *server) for server in servers)
    return RedisSettings(cache, broker_url, TRANSPORT | sentinel, tls)


def _with_cache_options(url: str, options: dict[str, str]) -> str:
    if query := urlencode({name: value for name, value in options.items() if name in CACHE_OPTIONS}):
        url = f"{url}?{query}"
        redis.ConnectionPool.from_url(url)  # raises ValueError now, rather than in each request
    return url


def _addresses(url: SplitResult) -> list[tuple[str, int]]:
    if url.fragment:
        raise ValueError("a # in the password")
    default_port = DEFAULT_PORTS[url.scheme]
    hosts = [urlsplit(f"//{host}") for host in url.netloc.rpartition("@")[2].split(",")]
    return [(host.hostname or "localhost", host.port or default_port) for host in hosts]


def _tls(options: dict[str, str]) -> dict[str, Any]:
    """The certificate and its host name are checked, unless the URL says otherwise."""
    for name in sorted(options.keys() & TLS_FILES):
        if not Path(options[name]).exists():
            raise ImproperlyConfigured(f"REDIS_URL's {name} does not exist: {options[name]}")
    check = CERTIFICATE_CHECKS[options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")]
    by_name = options.get("ssl_check_hostname", "true").lower() not in ("false", "f", "no", "n", "0")
    given = {name: value for name, value in options.items() if name in TLS_OPTIONS}
    return given | {"ssl_cert_reqs": check, "ssl_check_hostname": by_name and check != ssl.CERT_NONE}
