import sqlite3
from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from apps.clusters.backups import back_up
from apps.clusters.errors import Conflict
from apps.clusters.outages.database import chain_of


class Command(BaseCommand):
    help = "Copies the database to a new file, while the product runs."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, file: Path, **options: Any) -> None:
        try:
            back_up(file)
        except Conflict as error:
            raise CommandError(error, returncode=2) from None
        except OSError as error:  # it names a temporary folder
            raise CommandError(f"Cannot write {file}: {error.strerror}", returncode=2) from None
        except DatabaseError as error:  # it would seem to be about the database, which is only read
            if sqlite3.SQLITE_FULL in (getattr(link, "sqlite_errorcode", None) for link in chain_of(error)):
                raise CommandError(f"Cannot write {file}: the disk is full", returncode=2) from None
            raise
