from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.clusters.database import migrate_if_needed
from apps.clusters.models import Cluster
from apps.clusters.store.writing import rebuild


class Command(BaseCommand):
    help = "Works out every derived column again from the facts and the policy, while the product runs."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", nargs="?", metavar="CLUSTER", help="all clusters by default")

    def handle(self, name: str | None, **options: Any) -> None:
        migrate_if_needed()
        clusters = Cluster.objects.all() if name is None else Cluster.objects.filter(name=name)
        if name is not None and not clusters:
            raise CommandError(f"There is no cluster named {name}.", returncode=2)
        for cluster in clusters:
            self.stdout.write(f"{cluster.name}: {'repaired' if rebuild(cluster) else 'nothing to repair'}")
