"""Which of the database's errors are outages, what to call them, and whether its disk has room."""

import shutil
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from django.db import Error, OperationalError, connection, transaction

NO_ANSWER = "The database does not answer."
DISK_FULL = "The database's disk is full."
UNWRITABLE = "The database cannot be written: its disk may be full, failing or read-only."
READ_ONLY = "The database is read-only."
LOCKED = "The database is locked by another writer."

SQLITE_CAUSES = {
    sqlite3.SQLITE_FULL: DISK_FULL,
    sqlite3.SQLITE_IOERR: UNWRITABLE,
    sqlite3.SQLITE_CANTOPEN: UNWRITABLE,
    sqlite3.SQLITE_READONLY: READ_ONLY,
    sqlite3.SQLITE_BUSY: LOCKED,
}
# By the start of the SQLSTATE: a lost connection, too many connections, a shutdown, an idle transaction.
POSTGRESQL_CAUSES = {"53100": DISK_FULL, "25006": READ_ONLY} | dict.fromkeys(
    ("08", "53300", "57P", "25P03"), NO_ANSWER
)
LEAST_FREE_BYTES = 1024 * 1024


class CommitUnknown(OperationalError):
    """The connection was lost after COMMIT was sent, so the transaction may have been stored."""


def outage_behind(error: BaseException | None) -> str | None:
    """A sentence that anyone may be shown. None if the error is not from an outage of the database."""
    # Cleaning up after the first error often raises others.
    causes = [cause for link in chain_of(error) if (cause := _cause(link))]
    return causes[-1] if causes else None


def chain_of(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and each that was being handled when the one before was raised."""
    while error:
        yield error
        error = error.__context__


def _cause(error: BaseException) -> str | None:
    original = error.__cause__ if isinstance(error, Error) else None  # Django wraps the driver's
    if code := getattr(original, "sqlite_errorcode", None):
        return SQLITE_CAUSES.get(code & 0xFF)
    if state := getattr(original, "sqlstate", None):
        return next((cause for start, cause in POSTGRESQL_CAUSES.items() if state.startswith(start)), None)
    # What psycopg finds itself, such as a refused or lost connection, has no state.
    return NO_ANSWER if isinstance(error, OperationalError) and hasattr(original, "sqlstate") else None


def is_disk_full() -> bool:
    """Small writes go on for a while in room that the database already has, so a write is no test."""
    if connection.vendor == "sqlite":
        return shutil.disk_usage(Path(connection.settings_dict["NAME"]).parent).free < LEAST_FREE_BYTES
    try:
        with transaction.atomic(), connection.cursor() as cursor:
            # The rows do not fit in that memory, so the server needs a temporary file of 140 kB.
            cursor.execute("SET LOCAL work_mem = '64kB'; SELECT count(*) FROM generate_series(1, 10000)")
    except OperationalError as error:
        if outage_behind(error) != DISK_FULL:
            raise
        return True
    return False
