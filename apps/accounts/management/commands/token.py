from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.accounts.models import Role
from apps.accounts.tokens import create_token
from apps.clusters.database import migrate_if_needed
from apps.engine.validation import InputError


class Command(BaseCommand):
    help = "Prints a new API token. It cannot be read again."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="what the audit calls this token")
        parser.add_argument("--role", choices=Role.values, default=Role.VIEWER.value)
        parser.add_argument("--tenant", default="", help="may also act on this tenant's topologies")

    def handle(self, name: str, role: str, tenant: str, **options: Any) -> None:
        migrate_if_needed()
        try:
            self.stdout.write(create_token(name=name, role=role, tenant=tenant, actor="command line"))
        except InputError as error:
            raise CommandError(error, returncode=2) from None
