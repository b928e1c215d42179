from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.clusters.database import migrate_if_needed
from apps.clusters.errors import Conflict
from apps.clusters.services.encryption import erase_old_values, rewrite_credentials, unreadable_report


class Command(BaseCommand):
    help = "Encrypts stored credentials with the first of FAIRWEATHER_CREDENTIAL_KEYS, or decrypts them."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("action", choices=["encrypt", "decrypt"])

    def handle(self, action: str, **options: Any) -> None:
        if not settings.CREDENTIAL_KEYS:
            raise CommandError(
                "Set FAIRWEATHER_CREDENTIAL_KEYS first. To make a key: openssl rand -base64 32", returncode=2
            )
        migrate_if_needed()
        changed = rewrite_credentials(encrypted=action == "encrypt")
        self.stdout.write(f"Values {action}ed: {changed}.")
        try:
            if action == "encrypt":
                erase_old_values()
        except Conflict as error:
            raise CommandError(error) from None
        if report := unreadable_report():
            raise CommandError(report)
