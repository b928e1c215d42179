"""Ends a wait for a server that is frozen, and no other wait.

A frozen server's kernel still acknowledges packets, and the server cannot time its own statements out. A
limit on every statement would end honest waits too, such as one for a lock. So when a statement has had no
reply for a second, a new connection asks whether the server answers at all.
"""

import time
from collections.abc import Callable
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen
from psycopg.errors import ConnectionTimeout

from apps.clusters.outages.outage import Outage
from scheduler_site.postgresql import serving

T = TypeVar("T")
QUIET_SECONDS = 1
PROBE_SECONDS = 2  # the least that libpq takes

_servers: dict[str, "Server"] = {}


class Connection(psycopg.Connection[Any]):
    is_in_vain: Callable[[float], bool]  # given when the present wait last had a reply
    server: "Server"

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._watched(gen), *args, **kwargs)

    def _watched(self, steps: PQGen[T]) -> PQGen[T]:
        """psycopg resumes this when the socket is ready, and ten times a second while it is not."""
        quiet_since = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                if ready := (yield wanted):
                    quiet_since = self.server.heard_at = time.monotonic()
                elif self.is_in_vain(quiet_since):
                    self.pgconn.finish()
                    raise ConnectionTimeout("the server has stopped answering")
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]


class Server:
    """What this process knows of one server."""

    def __init__(self, parameters: dict[str, Any]) -> None:
        self.parameters = parameters
        self.heard_at = 0.0  # on any connection
        self.outage = Outage("PostgreSQL", self._answers)

    def connect(self, parameters: dict[str, Any]) -> Connection:
        if self.outage.is_on:
            raise ConnectionTimeout("the server has stopped answering")
        started = time.monotonic()
        try:
            return self._open(parameters)
        except ConnectionTimeout as error:
            if serving.is_set() and self.heard_at < started:
                self.outage.begin(str(error))
            raise

    def _is_in_vain(self, quiet_since: float) -> bool:
        if not serving.is_set() or time.monotonic() - max(quiet_since, self.heard_at) < QUIET_SECONDS:
            return False
        self.outage.suspect()
        return self.outage.is_on

    def _open(self, parameters: dict[str, Any]) -> Connection:
        """A pooler takes connections without its server, so only the reply to a statement shows an answer."""
        limit = float(parameters["connect_timeout"])
        options: dict[str, Any] = parameters | {"autocommit": True}
        connection = Connection.connect(**options)
        connection.server = self
        connection.is_in_vain = lambda quiet_since: 0 < limit < time.monotonic() - quiet_since
        connection.execute("SELECT 1")
        connection.is_in_vain = self._is_in_vain
        return connection

    def _answers(self) -> bool:
        started = time.monotonic()
        try:
            self._open(self.parameters | {"connect_timeout": PROBE_SECONDS}).close()
        except ConnectionTimeout:
            return self.heard_at > started
        except psycopg.Error:  # a refusal is an answer, and costs a caller no wait
            self.heard_at = time.monotonic()
        return True


def server_for(parameters: dict[str, Any]) -> Server:
    address = " ".join(str(parameters.get(name)) for name in ("service", "host", "port", "dbname"))
    return _servers.get(address) or _servers.setdefault(address, Server(parameters))
