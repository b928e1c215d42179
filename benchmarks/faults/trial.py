import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from benchmarks.faults import checks
from benchmarks.faults.editor import CLUSTER, Editor, starting_snapshot
from benchmarks.faults.injuries import LEASE_SECONDS, Injuries
from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import SETUPS, Product


@dataclass
class Result:
    injected: dict[str, int]
    leases_orphaned: dict[str, int]
    edits: int
    acknowledged: int
    rounds: int
    slowest_recovery: float
    faults: list[str]


def run_trial(setup: str, folder: Path, *, faults: int, seed: int) -> Result:
    with SETUPS[setup](folder, FAIRWEATHER_LEASE_SECONDS=str(LEASE_SECONDS)) as product:
        product.api.post("clusters/", json=starting_snapshot()).raise_for_status()
        editor, injuries = Editor(product, seed), Injuries(product, seed)
        kinds = injuries.kinds()
        schedule = [list(kinds)[number % len(kinds)] for number in range(faults)]
        injuries.random.shuffle(schedule)
        editor.start()
        recoveries = []
        try:
            for kind in schedule:
                kinds[kind]()
                recoveries.append(_recover(product, editor))
        finally:
            editor.stopping.set()
        editor.join()
        product.wait_for_round("faults")
        exported = product.get(CLUSTER + "snapshot/")
        audit, rounds = (checks.oldest_first(product, route) for route in ("audit", "rounds"))
    return Result(
        injected=dict(Counter(schedule)),
        leases_orphaned=dict(injuries.leases_orphaned),
        edits=len(editor.edits),
        acknowledged=sum((edit.status or 500) < 300 for edit in editor.edits),
        rounds=len(rounds),
        slowest_recovery=round(max(recoveries), 1),
        faults=[
            *checks.edit_faults(editor.edits, audit, exported),
            *checks.layout_faults(exported),
            *checks.round_faults(rounds, exported),
        ],
    )


def _recover(product: Product, editor: Editor) -> float:
    """Seconds until a new edit has been acknowledged and planned. Raises TimeoutError if that never comes."""
    start, sent = time.monotonic(), len(editor.edits)
    wait_for(lambda: any((edit.status or 500) < 300 for edit in editor.edits[sent:]), "an edit to be taken")
    product.wait_until_healthy()
    product.wait_for_round("faults")
    return time.monotonic() - start
