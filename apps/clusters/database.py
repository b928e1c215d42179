from django.core.management import call_command
from django.db import connections
from django.db.migrations.executor import MigrationExecutor


def unapplied_migrations(database: str = "default") -> bool:
    executor = MigrationExecutor(connections[database])
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))


def migrate_if_needed(database: str = "default") -> None:
    """Lets any command be the first that a new user runs."""
    if unapplied_migrations(database):
        call_command("migrate", database=database, verbosity=0, interactive=False, skip_checks=True)
