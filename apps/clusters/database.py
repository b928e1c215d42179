from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

from django.core.management import call_command
from django.db import connections
from django.db.migrations.executor import MigrationExecutor
from django.db.models import QuerySet

T = TypeVar("T")
BATCH = 500


def unapplied_migrations(database: str = "default") -> bool:
    executor = MigrationExecutor(connections[database])
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def migrate_if_needed(database: str = "default") -> None:
    """Lets any command be the first that a new user runs."""
    if unapplied_migrations(database):
        call_command("migrate", database=database, verbosity=0, interactive=False, skip_checks=True)


def keep_newest(rows: QuerySet[Any], count: int) -> None:
    """Deletes all of the rows but the last `count` that were added."""
    for newest_dropped in rows.order_by("-pk").values_list("pk", flat=True)[count : count + 1]:
        rows.filter(pk__lte=newest_dropped).delete()


def batches(items: Iterable[T], size: int = BATCH) -> Iterator[list[T]]:
    """For `__in` lookups: SQLite limits the parameters of a query, in some builds to 32,766."""
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch
