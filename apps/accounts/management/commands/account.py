import secrets
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.accounts.models import Account, Role
from apps.accounts.services import save_account
from apps.clusters.database import migrate_if_needed
from apps.clusters.errors import Conflict


class Command(BaseCommand):
    help = "Makes an account, or resets one, and prints its new password."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name")
        parser.add_argument("--role", choices=Role.values, help="viewer for a new account, else unchanged")
        parser.add_argument("--tenant", help="may also act on this tenant's topologies")
        parser.add_argument("--manages", help="may divide this tenant's guarantee among its children")

    def handle(
        self, name: str, role: str | None, tenant: str | None, manages: str | None, **options: Any
    ) -> None:
        migrate_if_needed()
        account = Account.objects.filter(username=name).first() or Account(username=name)
        account.role, account.is_active = role or account.role, True
        account.tenant = account.tenant if tenant is None else tenant
        account.manages = account.manages if manages is None else manages
        done = "Reset the password of" if account.pk else "Made"
        password = secrets.token_urlsafe(12)
        try:
            account.full_clean(exclude=["password"])
            save_account(account=account, password=password, actor="command line")
        except ValidationError as error:
            raise CommandError(" ".join(error.messages), returncode=2) from None
        except Conflict as error:
            raise CommandError(error, returncode=2) from None
        self.stderr.write(f"{done} the {account.role} {name}.", style_func=self.style.SUCCESS)
        self.stdout.write(password)
