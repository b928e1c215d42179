from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.clusters.backups import restore
from apps.clusters.errors import Conflict
from apps.clusters.services.encryption import unreadable_report


class Command(BaseCommand):
    help = "Fills an empty database, SQLite or PostgreSQL, from a backup."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, file: Path, **options: Any) -> None:
        try:
            restore(file)
        except (Conflict, OSError) as error:
            raise CommandError(error, returncode=2) from None
        if report := unreadable_report():
            self.stdout.write(f"Everything else is restored. {report}")
