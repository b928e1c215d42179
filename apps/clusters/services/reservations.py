"""Stores reservations, and starts and ends them when their time comes."""

from collections.abc import Iterable, Sequence
from copy import copy
from datetime import datetime

from django.db.models import Q

from apps.clusters.models import AuditEntry, Cluster, Reservation
from apps.clusters.services.audit import audit_entry
from apps.clusters.store.locking import locked
from apps.clusters.store.writing import writing
from apps.engine import changes as ops
from apps.engine.reservations import Booking
from apps.engine.wording import some

State = Reservation.State
ACTOR = "schedule"
TERMS = ("cpu", "memory", "starts", "ends", "within_parent")


def store_reservations(
    cluster: Cluster, changes: Sequence[ops.Change], *, actor: str, note: str, now: datetime
) -> list[AuditEntry]:
    """Inside `writing`, once the changes are known to be good. Returns their entries, unsaved."""
    entries = []
    for change in changes:
        if isinstance(change, ops.AddReservation):
            row = _add(cluster, change, actor, note, now)
            entries.append(_entry(row, change.op, actor, note, after=True))
        elif isinstance(change, ops.CancelReservation):
            row = cluster.reservations.get(pk=change.id)
            _close(row, State.CANCELLED, now)
            entries.append(_entry(row, change.op, actor, note, after=False))
    return entries


def copy_reservations(cluster: Cluster, rows: Iterable[Reservation]) -> None:
    """Inside `writing`: another cluster's, as they stand."""
    copies = [copy(row) for row in rows]
    for row in copies:
        row.pk, row.cluster = None, cluster
    Reservation.objects.bulk_create(copies, batch_size=500)


def advance_reservations(now: datetime) -> None:
    for cluster in Cluster.objects.filter(pk__in=Reservation.objects.filter(_due(now)).values("cluster")):
        advance_reservations_of(cluster, now)


def advance_reservations_of(cluster: Cluster, now: datetime) -> None:
    """Starts and ends all that are due, in the order of their times, however long ago those were."""
    # One transaction, or a round in between would evict for a reservation that has already ended.
    with locked(cluster):
        while rows := list(cluster.reservations.filter(_due(now)).order_by("pk")):
            moment = min(map(_next_moment, rows))
            _advance(cluster, [row for row in rows if _next_moment(row) == moment], moment)


def _due(now: datetime) -> Q:
    return Q(state=State.UPCOMING, starts__lte=now) | Q(state=State.ACTIVE, ends__lte=now)


def _next_moment(row: Reservation) -> datetime:
    return row.starts if row.state == State.UPCOMING else row.ends


def _advance(cluster: Cluster, rows: list[Reservation], moment: datetime) -> None:
    """In one write, so that a reservation that follows another leaves no gap."""
    # What has been recorded since that moment did happen without this, and a history cannot run backwards.
    at = max(moment, cluster.changed_at, cluster.seen_at or moment)
    starting, ending = ([row for row in rows if row.state == state] for state in Reservation.OPEN)
    trigger = "; ".join(filter(None, [_news(ending, "ended"), _news(starting, "started")]))
    with writing(cluster, trigger=trigger, now=at):
        for row in ending:
            _close(row, State.ENDED, at)
        for row in starting:
            row.state, row.started_at = State.ACTIVE, at
            row.save(update_fields=["state", "started_at"])
        entries = [_entry(row, "end_reservation", ACTOR, "", after=False) for row in ending]
        entries += [_entry(row, "start_reservation", ACTOR, "", after=True) for row in starting]
        for entry in entries:
            entry.at = at
        AuditEntry.objects.bulk_create(entries)


def _news(rows: list[Reservation], verb: str) -> str:
    tenants = some(sorted({row.tenant for row in rows}))
    return f"the reservation{'s' if len(rows) > 1 else ''} for {tenants} {verb}" if rows else ""


def _add(cluster: Cluster, change: ops.AddReservation, actor: str, note: str, now: datetime) -> Reservation:
    booking = Booking.of(change, now)
    return cluster.reservations.create(
        **{name: getattr(booking, name) for name in ("tenant", *TERMS)},
        reason=change.reason or note,
        author=actor,
        created_at=now,
        state=State.ACTIVE if booking.active else State.UPCOMING,
        started_at=now if booking.active else None,
    )


def _close(row: Reservation, state: State, at: datetime) -> None:
    row.state, row.ended_at = state, at
    row.save(update_fields=["state", "ended_at"])


def _entry(row: Reservation, action: str, actor: str, note: str, *, after: bool) -> AuditEntry:
    terms = {"reservation": row.pk} | {name: getattr(row, name) for name in (*TERMS, "reason")}
    sides = {"after" if after else "before": terms}
    return audit_entry(cluster=row.cluster, actor=actor, action=action, target=row.tenant, note=note, **sides)
