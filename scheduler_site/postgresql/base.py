"""It keeps no state in the session, since a pooler may give each transaction another."""

from types import SimpleNamespace
from typing import Any

import psycopg
from django.db import Error
from django.db.backends.postgresql import base

from apps.clusters.outages.database import NO_ANSWER, CommitUnknown, outage_behind
from scheduler_site.postgresql.silence import Connection, server_for


def _connect(**parameters: Any) -> Connection:
    return server_for(parameters).connect(parameters)


class DatabaseWrapper(base.DatabaseWrapper):
    Database = SimpleNamespace(**vars(psycopg) | {"connect": _connect})

    def is_usable(self) -> bool:
        return bool(self.connection) and not self.connection.server.outage.is_on and super().is_usable()

    def chunked_cursor(self) -> Any:
        """A cursor on the server can be relied on only until the transaction ends."""
        return super().chunked_cursor() if self.in_atomic_block else self.cursor()

    def _set_autocommit(self, autocommit: bool) -> None:
        super()._set_autocommit(autocommit)  # type: ignore[misc]
        if not autocommit and (seconds := self.settings_dict["IDLE_TRANSACTION_SECONDS"]):
            # A frozen process must not hold a cluster's lock for ever.
            limit = f"SET LOCAL idle_in_transaction_session_timeout = {round(1000 * seconds)}"
            try:
                with self.wrap_database_errors:
                    self.connection.execute(limit)
            except Error:
                self.close()  # Django would take it to be still in autocommit
                raise

    def _commit(self) -> None:
        try:
            super()._commit()  # type: ignore[misc]
        except Error as error:
            if outage_behind(error) == NO_ANSWER:
                raise CommitUnknown(*error.args) from error
            raise
