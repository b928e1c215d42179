"""What must hold after any faults, judged through the API alone."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from apps.engine.changes import parse_changes
from apps.engine.difference import compare
from apps.engine.editing import apply_changes
from apps.engine.planner import plan
from apps.engine.snapshot import Snapshot
from apps.engine.validation import parse_snapshot
from benchmarks.checker.layout import Layout
from benchmarks.faults.editor import CLUSTER, Edit, Json, starting_snapshot
from benchmarks.rig.product import Product


def oldest_first(product: Product, route: str) -> list[Json]:
    rows, url = [], f"{CLUSTER}{route}/?page_size=1000"
    while url:
        page = product.get(url)
        rows += page["results"]
        url = page["next"]
    return rows[::-1]


def edit_faults(edits: list[Edit], audit: list[Json], exported: Json) -> Iterator[str]:
    """The state must be exactly the audited edits, replayed; an unanswered edit may be there or not."""
    audited = [entry["note"] for entry in audit if entry["action"] == "set_guarantee"]
    counts, by_note = Counter(audited), {edit.note: edit for edit in edits}
    for edit in edits:
        acknowledged = edit.status is not None and edit.status < 300
        if not acknowledged <= counts[edit.note] <= 1:
            yield f"{edit.note} got {edit.status} and has {counts[edit.note]} audit rows"
    changes = parse_changes([change for note in audited for change in by_note[note].changes])
    if _edited_parts(apply_changes(parse_snapshot(starting_snapshot()), changes)) != _edited_parts(
        parse_snapshot(exported)
    ):
        yield "the state is not the audited edits, replayed"


def _edited_parts(snapshot: Snapshot) -> object:
    topologies = {topology.id: replace(topology, uptime=0) for topology in snapshot.topologies}
    return topologies, {tenant.name: tenant for tenant in snapshot.tenants}, set(snapshot.blacklist)


def layout_faults(exported: Json) -> Iterator[str]:
    layout = Layout(exported, exported["workers"])
    for node, workers in layout.on.items():
        yield from (f"{node} is over its {resource}" for resource in layout.overdrawn(node, workers))
    for worker in layout.workers:
        yield from (f"a worker of {worker['topology']} breaks {rule}" for rule in layout.broken_rules(worker))
    yield from (
        f"{name} is placed in part" for name in {w["topology"] for w in layout.workers} - layout.running()
    )
    snapshot = parse_snapshot(exported)
    if compare(snapshot.topologies, snapshot.workers, plan(snapshot).workers):
        yield "another round would change the workers"


def round_faults(rounds: list[Json], exported: Json) -> Iterator[str]:
    """A round applied twice or in part would leave its record and the workers at odds."""
    revisions = [record["revision"] for record in rounds]
    if revisions != sorted(set(revisions)):
        yield "a revision was applied twice, or out of order"
    recorded: Counter[str] = Counter()
    for event in (event for record in rounds for event in record["events"]):
        recorded[event["topology"]] += event["new_workers"] - event["stopped_workers"]
    actual = Counter(worker["topology"] for worker in exported["workers"])
    for name in (topology["id"] for topology in exported["topologies"]):
        if recorded[name] != actual[name]:
            yield f"{name} has {actual[name]} workers, but the rounds recorded {recorded[name]}"
