from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.clusters.backups import back_up
from apps.clusters.errors import Conflict


class Command(BaseCommand):
    help = "Copies the database to a new file, while the product runs."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, file: Path, **options: Any) -> None:
        try:
            back_up(file)
        except (Conflict, OSError) as error:
            raise CommandError(error, returncode=2) from None
