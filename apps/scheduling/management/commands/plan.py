from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from django.core.management.base import BaseCommand, CommandError, CommandParser

from apps.engine import planner
from apps.engine.difference import compare
from apps.engine.plans import Plan
from apps.engine.snapshot import MAX_BYTES, Snapshot
from apps.engine.validation import InputError, parse_snapshot


class Command(BaseCommand):
    help = "Plans one round of a snapshot, with no database."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("snapshot", type=Path)
        parser.add_argument("--json", action="store_true", help="print the plan instead of a summary")

    def handle(self, snapshot: Path, json: bool, **options: Any) -> None:
        try:
            with snapshot.open("rb") as file:
                parsed = parse_snapshot(file.read(MAX_BYTES + 1))
        except OSError as error:
            raise CommandError(f"{snapshot}: {error.strerror}", returncode=2) from None
        except InputError as error:
            raise CommandError(f"{snapshot}: {error}", returncode=2) from None
        plan = planner.plan(parsed)
        self.stdout.write(msgspec.json.encode(plan).decode() if json else "\n".join(_summary(parsed, plan)))


def _summary(snapshot: Snapshot, plan: Plan) -> Iterator[str]:
    states = Counter(outcome.state for outcome in plan.topologies.values())
    difference = compare(snapshot.topologies, snapshot.workers, plan.workers)
    in_use = len({worker.supervisor for worker in plan.workers})
    yield f"{snapshot.name}: planned in {plan.seconds:.3f} s"
    yield f"Topologies: {states['running']} running, {states['pending']} pending, {states['invalid']} invalid"
    yield f"Workers: {len(plan.workers):,} on {in_use:,} of {len(snapshot.supervisors):,} supervisors"
    yield (
        f"This round: {len(difference.started)} started, {len(difference.repaired)} repaired, "
        f"{len(difference.moved)} moved, {len(difference.evicted)} evicted; "
        f"workers restarted: {difference.restarted:,}"
    )
    for eviction in plan.evictions:
        yield f"  evicted  {eviction.topology}: {eviction.reason}"
    for key in plan.order:
        if (outcome := plan.topologies[key]).state != "running":
            yield f"  {outcome.state}  {key}: {outcome.reason}"
    for host in plan.released:
        yield f"  released {host}"
    for stuck in plan.stuck:
        yield f"  stuck    {stuck.supervisor}:{stuck.port}: {stuck.reason}"
