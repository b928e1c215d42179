from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.accounts.management.clusters import cluster_named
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
        parser.add_argument(
            "--manages", default="", help="may divide this tenant's guarantee among its children"
        )
        parser.add_argument(
            "--cluster", action="append", help="limits the role to this cluster; repeat it for more"
        )
        parser.add_argument(
            "--reports-for", metavar="CLUSTER", help="may post this cluster's measurements, and nothing else"
        )

    def handle(self, name: str, role: str, tenant: str, reports_for: str | None, **options: Any) -> None:
        migrate_if_needed()
        cluster = None if reports_for is None else cluster_named(reports_for)
        limited_to = [*map(cluster_named, options["cluster"])] if options["cluster"] else None
        try:
            secret = create_token(
                name=name,
                role=role,
                tenant=tenant,
                manages=options["manages"],
                cluster=cluster,
                reports_only=cluster is not None,
                limited_to=limited_to,
                actor="command line",
            )
        except InputError as error:
            raise CommandError(error, returncode=2) from None
        self.stdout.write(secret)
