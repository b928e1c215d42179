import secrets
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction

from apps.accounts.management.clusters import cluster_named
from apps.accounts.models import Account, Role
from apps.accounts.services import lock_accounts, save_account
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
        limit = parser.add_mutually_exclusive_group()
        limit.add_argument(
            "--cluster",
            action="append",
            help="limits the role to this cluster, in place of those it had; repeat it for more",
        )
        limit.add_argument("--all-clusters", action="store_true", help="lifts that limit")

    def handle(self, **options: Any) -> None:
        migrate_if_needed()
        with transaction.atomic():
            lock_accounts()
            told, password = self._save(**options)
        self.stderr.write(told, style_func=self.style.SUCCESS)
        self.stdout.write(password)

    def _save(
        self, name: str, role: str | None, tenant: str | None, manages: str | None, **options: Any
    ) -> tuple[str, str]:
        account = Account.objects.filter(username=name).first() or Account(username=name)
        account.role, account.is_active = role or account.role, True
        account.tenant = account.tenant if tenant is None else tenant
        account.manages = account.manages if manages is None else manages
        clusters = [*map(cluster_named, options["cluster"])] if options["cluster"] else None
        if clusters or options["all_clusters"]:
            account.limited = bool(clusters)
        done = "Reset the password of" if account.pk else "Made"
        password = secrets.token_urlsafe(12)
        try:
            account.full_clean(exclude=["password"])
            save_account(account=account, password=password, clusters=clusters, actor="command line")
        except ValidationError as error:
            raise CommandError(" ".join(error.messages), returncode=2) from None
        except Conflict as error:
            raise CommandError(error, returncode=2) from None
        limit = ""
        if account.limited:
            limit = f", limited to {', '.join(map(str, account.clusters())) or 'no cluster'}"
        return f"{done} the {account.role} {name}{limit}.", password
