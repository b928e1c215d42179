"""What must hold after any faults. Each check compares the product's record with what its clients saw."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from apps.engine.changes import parse_changes
from apps.engine.difference import compare
from apps.engine.editing import apply_changes
from apps.engine.planner import plan
from apps.engine.snapshot import Snapshot
from apps.engine.validation import InputError, parse_snapshot
from benchmarks.checker.layout import Layout
from benchmarks.faults.clusters import SANDBOX, Json, starting_snapshot
from benchmarks.faults.editor import Edit
from benchmarks.faults.record import Record
from benchmarks.faults.sampler import SAMPLES_IN_A_BATCH, Batch


def edit_failures(edits: list[Edit], record: Record) -> Iterator[str]:
    """The state must be exactly the audited edits, replayed; an unanswered edit may be there or not."""
    audited = [entry["note"] for entry in record.audited("set_guarantee")]
    counts, by_note = Counter(audited), {edit.note: edit for edit in edits}
    for edit in edits:
        if not edit.acknowledged <= counts[edit.note] <= (not edit.refused):
            yield f"{edit.note} got {edit.status} and has {counts[edit.note]} audit rows"
    changes = [
        c for note in dict.fromkeys(audited) for c in by_note[note].changes if c["op"] != "add_reservation"
    ]
    start = parse_snapshot(starting_snapshot(record.snapshot["name"]))
    try:
        replayed = apply_changes(start, parse_changes(changes))
    except InputError as error:
        yield f"the audited edits cannot be replayed: {error}"
        return
    if _edited_parts(replayed) != _edited_parts(parse_snapshot(record.snapshot)):
        yield "the state is not the audited edits, replayed"


def _edited_parts(snapshot: Snapshot) -> object:
    topologies = {t.id: replace(t, uptime=0) for t in snapshot.topologies if snapshot.name == SANDBOX}
    return topologies, {tenant.name: tenant for tenant in snapshot.tenants}, set(snapshot.blacklist)


def reservation_failures(edits: list[Edit], record: Record) -> Iterator[str]:
    """Each audited edit's reservation is there once, and has started once and ended once."""
    audited = {entry["note"] for entry in record.audited("set_guarantee")}
    made = Counter(e.note for e in edits if e.note in audited and e.changes[1]["op"] == "add_reservation")
    yield from _differences("reservations of {}", made, Counter(r["reason"] for r in record.reservations))
    starts = Counter(entry["after"]["reservation"] for entry in record.audited("start_reservation"))
    ends = Counter(entry["before"]["reservation"] for entry in record.audited("end_reservation"))
    for found in record.reservations:
        key = found["id"]
        times = starts[key] + (found["started_at"] == found["created_at"]), ends[key]
        if (found["state"], times) != ("ended", (1, 1)):
            yield f"the reservation of {found['reason']} is {found['state']}, with (starts, ends) of {times}"


def eviction_failures(happened: Counter[str], record: Record) -> Iterator[str]:
    """`happened` is by topology."""
    evicted = [event for event in record.events if event["kind"] == "evicted"]
    yield from _differences("evictions of {}", happened, Counter(event["topology"] for event in evicted))
    reported: Counter[str] = Counter()
    for row in record.delivery:
        reported[row["tenant"]] += row["evictions"]
    by_tenant = Counter(event["tenant"] for event in evicted)
    yield from _differences("evictions in the delivery report of {}", by_tenant, reported)


def sample_failures(batches: list[Batch], record: Record) -> Iterator[str]:
    for batch in batches:
        found = record.measured.get(batch.start)
        once = SAMPLES_IN_A_BATCH, SAMPLES_IN_A_BATCH * batch.cpu
        if found != once and (found or batch.acknowledged):
            yield f"the samples of {batch.start} add up to {found}, not {once}"


def maintenance_failures(finished: dict[int, set[str]], record: Record) -> Iterator[str]:
    """`finished` has each acknowledged maintenance, with the hosts whose report was acknowledged."""
    states = {
        job["id"]: {host["host"]: host["state"] for host in job["hosts"]} for job in record.maintenances
    }
    yield from (f"maintenance {key} is lost" for key in finished.keys() - states.keys())
    for key in finished.keys() & states.keys():
        for host in finished[key]:
            if states[key][host] != "patched":
                yield f"{host} was reported as patched to maintenance {key}, and is {states[key][host]}"


def layout_failures(record: Record) -> Iterator[str]:
    exported = record.snapshot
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


def round_failures(workers: list[Json], record: Record) -> Iterator[str]:
    """A round applied twice or in part would leave its record at odds with the `workers` that run."""
    revisions = [found["revision"] for found in record.rounds]
    if record.snapshot["name"] == SANDBOX and revisions != sorted(set(revisions)):
        yield "a revision was applied twice, or out of order"
    if set(map(_placement, workers)) != set(map(_placement, record.snapshot["workers"])):
        yield "the stored workers are not those that run"
    recorded: Counter[str] = Counter()
    for event in record.events:
        recorded[event["topology"]] += event["new_workers"] - event["stopped_workers"]
    yield from _differences("workers of {}", Counter(worker["topology"] for worker in workers), recorded)


def _placement(worker: Json) -> object:
    return worker["topology"], worker["supervisor"], worker["port"], frozenset(worker["executors"].items())


def _differences(what: str, real: Counter[str], recorded: Counter[str]) -> Iterator[str]:
    for key in sorted(real.keys() | recorded.keys()):
        if real[key] != recorded[key]:
            yield f"{what.format(key)}: {real[key]}, but {recorded[key]} recorded"
