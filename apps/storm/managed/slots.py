from datetime import datetime, timedelta

from apps.clusters.models import FreedSlot
from apps.engine.snapshot import Snapshot

PATIENCE = timedelta(minutes=5)  # after which a restart would come as a surprise


def ended_requests(requests: list[FreedSlot], facts: Snapshot, now: datetime) -> list[FreedSlot]:
    """A request stands until Nimbus reports its worker gone, since any one reply may be lost."""
    running = {(w.topology, w.supervisor, w.port) for w in facts.workers} if requests else set()
    return [r for r in requests if slot_of(r) not in running or now - r.created_at >= PATIENCE]


def slot_of(request: FreedSlot) -> tuple[str, str, int]:
    return request.topology, request.supervisor, request.port


def delete_requests(requests: list[FreedSlot]) -> None:
    """One that an operator has made again since stays."""
    for request in requests:
        FreedSlot.objects.filter(pk=request.pk, created_at=request.created_at).delete()
