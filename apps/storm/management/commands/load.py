from pathlib import Path
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import transaction

from apps.clusters.database import migrate_if_needed
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.engine.validation import InputError
from apps.engine.wording import some
from apps.storm.files import disk
from apps.storm.files.contents import Contents, is_snapshot, read_contents
from apps.storm.files.selectors import DEFAULT_CLUSTER, ImportPlan, choose_cluster, plan_import
from apps.storm.files.services import run_import
from apps.storm.files.source import BadFileError

STEPS_SHOWN = 20


class Command(BaseCommand):
    help = "Imports snapshots, storm.yaml, Flux files, and guarantees in YAML or CSV: all of them, or none."
    requires_system_checks = []
    stealth_options = ("keep_stored",)  # for `serve --load`, which runs at every start
    cluster_name: str | None = None  # the last that was loaded or kept

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("files", metavar="FILE", nargs="+", type=Path)
        parser.add_argument(
            "--cluster",
            metavar="NAME",
            help="made if new; by default the snapshot's name, or the only cluster",
        )
        parser.add_argument("--owner", metavar="TENANT", help="the tenant that owns the Flux topologies")
        parser.add_argument(
            "--prune", action="store_true", help="list the guarantees that the files lack, and remove them"
        )
        parser.add_argument(
            "--dry-run", action="store_true", help="list what would change, and change nothing"
        )

    def handle(self, files: list[Path], cluster: str | None, **options: Any) -> None:
        try:
            imports = _read(files, one_cluster=cluster is not None)
            migrate_if_needed()
            with transaction.atomic():
                plans = [self._load(contents, cluster, options) for contents in imports]
        except (BadFileError, InputError, Conflict) as error:
            raise CommandError(error, returncode=2) from None
        for plan in filter(None, plans):
            self._report(plan, dry_run=options["dry_run"])

    def _load(self, contents: Contents, cluster: str | None, options: dict[str, Any]) -> ImportPlan | None:
        if options.get("keep_stored") and not contents.snapshot:
            cluster = cluster or DEFAULT_CLUSTER
        name = self.cluster_name = choose_cluster(contents=contents) if cluster is None else cluster
        if options.get("keep_stored") and Cluster.objects.filter(name=name).exists():
            self.stdout.write(f"Kept the stored cluster {name}. To change it, use the load command.")
            return None
        owner, prune = options["owner"], options["prune"]
        if options["dry_run"]:
            return plan_import(contents=contents, name=name, owner=owner, prune=prune)
        return run_import(contents=contents, name=name, by="command line", owner=owner, prune=prune)

    def _report(self, plan: ImportPlan, *, dry_run: bool) -> None:
        for warning in plan.warnings:
            self.stderr.write(f"Warning: {warning}", style_func=self.style.WARNING)
        shown = plan.steps if dry_run or len(plan.steps) <= STEPS_SHOWN else plan.removed_guarantees
        lines = [f"  {step.action} {step.kind} {step.name}: {step.detail}" for step in shown]
        if plan.effects and plan.effects.evicted:
            lines.append(f"  the round that follows evicts {some(plan.effects.evicted)}")
        cluster = plan.name if plan.cluster else f"{plan.name} (a new sandbox)"
        lines.append(f"{cluster}: {plan.summary}{', were this not a dry run' if dry_run and shown else ''}.")
        # The import is stored by now, so a name that the terminal cannot show must not fail the command.
        encoding = self.stdout.encoding or "utf-8"
        self.stdout.write("\n".join(lines).encode(encoding, "backslashreplace").decode(encoding))


def _read(files: list[Path], *, one_cluster: bool) -> list[Contents]:
    """Files make one import, but several snapshots alone each make their own."""
    sources = [disk.read_source(Path(file)) for file in dict.fromkeys(files)]
    apart = not one_cluster and all(map(is_snapshot, sources))
    groups = [[source] for source in sources] if apart else [sources]
    imports = [read_contents(group, find_include=disk.find_include) for group in groups]
    first: dict[str, Contents] = {}
    for contents in imports:
        if (
            contents.snapshot
            and first.setdefault(contents.snapshot.name, contents).snapshot != contents.snapshot
        ):
            other = first[contents.snapshot.name].names[0]
            raise BadFileError(
                contents.names[0], f"names its cluster {contents.snapshot.name}, as {other} does"
            )
    return imports
