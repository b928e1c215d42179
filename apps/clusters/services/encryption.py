"""Work on every `CredentialField` at once: to encrypt, rotate or decrypt them, and to list the unreadable."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import connections, models
from django.db.backends.utils import CursorWrapper
from django.db.models import Value
from django.db.models.functions import Cast
from django.views.decorators.debug import sensitive_variables

from apps.clusters.credentials import CredentialField, from_stored, is_stored_with, to_stored, unreadable
from apps.clusters.errors import Conflict

PATIENCE_SECONDS = 10
STILL_READ = "A long transaction keeps old values in the database's files. Run `credentials encrypt` again."
# Autovacuum has no user, and holds nothing back.
OLDER_TRANSACTIONS = """
    SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() AND usesysid IS NOT NULL
    AND greatest(age(backend_xid), age(backend_xmin)) > age(%s::xid)
"""


@sensitive_variables()
def rewrite_credentials(*, encrypted: bool, database: str = "default") -> int:
    """Stores each value under the first key, or plain, and counts those that changed.

    One that cannot be read is left alone, and so is one that somebody edits meanwhile.
    """
    key, changed = settings.CREDENTIAL_KEYS[0] if encrypted else None, 0
    for model, names in _credential_fields():
        for name in names:
            rows = models.QuerySet[Any](model, using=database).annotate(raw=Cast(name, models.TextField()))
            for pk, old in list(rows.values_list("pk", "raw")):
                value = from_stored(old or "", settings.CREDENTIAL_KEYS)
                if value and not unreadable(value) and not is_stored_with(old, key):
                    new = Value(to_stored(value, [key] if key else []), models.TextField())
                    changed += rows.filter(pk=pk, raw=old).update(**{name: new})
    return changed


def erase_old_values(database: str = "default") -> None:
    """A database keeps what an UPDATE replaced in its files, until it writes them afresh."""
    connection = connections[database]
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("VACUUM")
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            busy, *_ = cursor.fetchone()
            if busy:
                raise Conflict(STILL_READ)
        else:
            _await_older_transactions(cursor)
            for model, _ in _credential_fields():  # with ANALYZE, since the statistics quote values
                cursor.execute(f"VACUUM (FULL, ANALYZE) {connection.ops.quote_name(model._meta.db_table)}")


def _await_older_transactions(cursor: CursorWrapper) -> None:
    """VACUUM would keep the rows that they can see, or wait for a backup while all others wait for it."""
    cursor.execute("SELECT pg_current_xact_id()::xid::text")
    now, deadline = cursor.fetchone(), time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        cursor.execute(OLDER_TRANSACTIONS, now)
        if not cursor.fetchone():
            return
        time.sleep(0.05)
    raise Conflict(STILL_READ)


def unreadable_report() -> str:
    """Names the rows whose credentials none of our keys opens. Empty if there are none."""
    lines = [
        f"  {row}: {', '.join(lost)}"
        for model, names in _credential_fields(with_disposable=False)
        for row in model._base_manager.order_by("pk")
        if (lost := [name for name in names if unreadable(getattr(row, name))])
    ]
    heading = (
        "These credentials cannot be read, since the key that encrypted them is not in"
        " FAIRWEATHER_CREDENTIAL_KEYS. Add that key, or enter them again:"
    )
    return "\n".join([heading, *lines]) if lines else ""


def _credential_fields(with_disposable: bool = True) -> Iterator[tuple[type[models.Model], Sequence[str]]]:
    for model in apps.get_models():
        fields = (field for field in model._meta.fields if isinstance(field, CredentialField))
        if names := [field.name for field in fields if with_disposable or not field.disposable]:
            yield model, names
