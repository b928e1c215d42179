"""The candidate that makes room by moving running workers."""

from collections.abc import Iterator

from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.difference import in_both, missing
from apps.engine.repacking import moves_to_start
from apps.engine.wording import counted
from apps.scheduling.analysis.remedies.candidates import Candidate, WaitingTopology

MOST_MOVES = 200


def repack(waiting: WaitingTopology) -> Iterator[Candidate]:
    snapshot, planned = waiting.snapshot, waiting.baseline.workers
    if waiting.slots_only or snapshot.settings.hold:
        return
    # The workers that the next round starts anyway take room, and are not there yet to be moved.
    new = [replace(worker, restarting=True) for worker in missing(planned, snapshot.workers)]
    after_round = replace(snapshot, workers=in_both(snapshot.workers, planned) + new)
    if moves := moves_to_start(after_round, waiting.topology.id, MOST_MOVES):
        others = len({move.topology for move in moves})
        whose = "1 other topology" if others == 1 else f"{others:,} other topologies"
        summary = f"Move {counted(len(moves), 'worker')} of {whose}"
        changes: list[ops.Change] = [ops.Repack(waiting.topology.id, moves)]
        yield Candidate("repack", 1, lambda _: (summary, changes), stops_none=True)
