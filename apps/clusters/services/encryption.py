"""Work on every `CredentialField` at once: to encrypt, rotate or decrypt them, and to list the unreadable."""

from collections.abc import Iterator, Sequence
from typing import Any

from django.apps import apps
from django.conf import settings
from django.db import connections, models
from django.db.models import Value
from django.db.models.functions import Cast
from django.views.decorators.debug import sensitive_variables

from apps.clusters.credentials import CredentialField, from_stored, is_stored_with, to_stored, unreadable
from apps.clusters.errors import Conflict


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
            busy, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            if busy:
                raise Conflict(
                    "A long read keeps old values in SQLite's log. Run `credentials encrypt` again."
                )
        else:
            for model, _ in _credential_fields():
                cursor.execute(f"VACUUM FULL {connection.ops.quote_name(model._meta.db_table)}")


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
