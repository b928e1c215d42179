"""A backup is a SQLite database, whichever database made it, so migrations open it in any later release."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.apps import apps
from django.conf import settings
from django.core.management.color import no_style
from django.db import DatabaseError, connection, connections, models, transaction
from django.db.migrations.loader import MigrationLoader

from apps.clusters.database import batches, migrate_if_needed, unapplied_migrations
from apps.clusters.errors import Conflict
from apps.clusters.services.encryption import erase_old_values, rewrite_credentials

FILE = "backup"  # the alias of the file's connection
BATCH = 2000


def back_up(path: Path) -> None:
    """A consistent copy, made while the product runs. The file appears whole or not at all."""
    if path.exists():
        raise Conflict(f"{path} exists. Choose a new name.")
    if unapplied_migrations():
        raise Conflict(
            "The database is empty, or from another release. Back it up with the release that wrote it."
        )
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, "draft")
        if connection.vendor == "sqlite":
            connection.cursor().execute("VACUUM INTO %s", [str(draft)])
            with _attached(draft):  # some may have been stored before the key was set
                if settings.CREDENTIAL_KEYS and rewrite_credentials(encrypted=True, database=FILE):
                    erase_old_values(FILE)
        else:
            with _attached(draft):
                migrate_if_needed(FILE)
                with transaction.atomic(), transaction.atomic(FILE):
                    connection.cursor().execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
                    _copy("default", FILE)
        draft.chmod(0o600)
        draft.rename(path)


def restore(path: Path) -> None:
    """Fills an empty database, wholly or not at all."""
    migrate_if_needed()
    if any(model._base_manager.exists() for model in _our_models()):
        raise Conflict("The database is not empty. Restore into a new one.")
    with (
        tempfile.TemporaryDirectory() as folder,
        _attached(Path(shutil.copyfile(path, Path(folder, "copy")))),
    ):
        _check_origin(path)
        migrate_if_needed(FILE)
        with transaction.atomic():
            _copy(FILE, "default")
            for statement in connection.ops.sequence_reset_sql(no_style(), _our_models()):
                connection.cursor().execute(statement)


def _check_origin(path: Path) -> None:
    try:
        with connections[FILE].cursor() as cursor:  # what `execute` returns would raise SQLite's own errors
            cursor.execute("PRAGMA quick_check")
            whole = cursor.fetchone() == ("ok",)
        loader = MigrationLoader(connections[FILE])
    except DatabaseError:
        whole = False
    if not whole:
        raise Conflict(f"{path} is not a Fairweather backup, or is damaged.")
    if ("clusters", "0001_initial") not in loader.applied_migrations:
        raise Conflict(f"{path} is not a Fairweather backup.")
    if loader.applied_migrations.keys() - loader.disk_migrations.keys():
        raise Conflict(f"{path} is from a later release. Upgrade first.")


def _our_models() -> list[type[models.Model]]:
    every = apps.get_models(include_auto_created=True)  # with the tables of many-to-many fields
    return [model for model in every if model.__module__.startswith("apps.")]


def _copy(source: str, target: str) -> None:
    # Foreign keys are checked at the commit, so the order of tables does not matter.
    for model in _our_models():
        rows = model._base_manager.using(source).order_by("pk").iterator(chunk_size=BATCH)
        for batch in batches(rows, BATCH):
            # A plain query, since the model's own refuses a write outside `writing`.
            models.QuerySet[models.Model](model, using=target).bulk_create(batch)


@contextmanager
def _attached(path: Path) -> Iterator[None]:
    given = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": str(path)}}
    connections.settings[FILE] = connections.configure_settings(given)["default"]
    try:
        yield
    finally:
        connections[FILE].close()
        del connections[FILE], connections.settings[FILE]
