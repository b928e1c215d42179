"""What rounds did to a cluster, and what happened to one topology."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.db.models import Count, OuterRef, Prefetch, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from apps.clusters.models import AuditEntry, Cluster
from apps.clusters.times import ALL_TIME, TimeRange
from apps.engine.wording import counted
from apps.scheduling.models import Event, Round

TIMELINE_DEPTH = 500
EDIT_KINDS = {"submit": "submitted", "edit_topology": "edited", "kill": "killed"}


@dataclass
class Moment:
    """One thing that happened to a topology, perhaps several times running."""

    at: datetime  # of the latest
    first_at: datetime
    kind: str
    summary: str
    cause: str
    code: str = ""
    for_topology: str = ""
    detail: str = ""
    repeats: int = 1


def rounds(cluster: Cluster, *, events_each: int, matching: Q | None = None) -> QuerySet[Round, Any]:
    """Newest first, with `event_count` and the `first_events` that match. Evictions are recorded first."""
    counts = Event.objects.filter(round=OuterRef("pk")).order_by().values("round").annotate(total=Count("pk"))
    return cluster.rounds.annotate(
        event_count=Coalesce(Subquery(counts.values("total")), 0)
    ).prefetch_related(
        Prefetch("events", Event.objects.filter(matching or Q())[:events_each], to_attr="first_events")
    )


def timeline(cluster: Cluster, topology: str, during: TimeRange = ALL_TIME) -> list[Moment]:
    """Newest first: what rounds did to it, and what people did."""
    events = Event.objects.filter(during.holds("round__at"), round__cluster=cluster, topology=topology)
    if not cluster.traits.live:  # the audit has the kill, and who made it
        events = events.exclude(kind=Event.Kind.KILLED)
    events = events.select_related("round").order_by("-id")
    edits = cluster.audit.filter(during.holds("at"), action__in=EDIT_KINDS, target=topology)
    moments = [_from_event(event) for event in events[:TIMELINE_DEPTH]]
    moments += [_from_edit(entry) for entry in edits[:TIMELINE_DEPTH]]
    merged: list[Moment] = []
    for moment in sorted(moments, key=lambda moment: moment.at, reverse=True)[:TIMELINE_DEPTH]:
        if merged and _gist(merged[-1]) == _gist(moment):
            merged[-1].repeats += 1
            merged[-1].first_at = moment.at
        else:
            merged.append(moment)
    return merged


def summary(event: Event) -> str:
    stopped, new = counted(event.stopped_workers, "worker"), counted(event.new_workers, "worker")
    match event.kind:
        case Event.Kind.STARTED:
            return f"Placed on {new}"
        case Event.Kind.REPAIRED:
            return f"Whole again, with {new} started" + (
                f" and {stopped} stopped" if event.stopped_workers else ""
            )
        case Event.Kind.REBALANCED if event.new_workers:
            return f"{event.reason}. It runs again, with {new} started"
        case Event.Kind.MOVED:
            if event.code:  # something other than the plan stopped its workers
                return f"{event.reason}. It runs again, with {new} started"
            return f"Kept running: {stopped} stopped, and {new} started elsewhere"
    if event.for_topology:
        return f"Evicted for {event.for_topology}, {event.entitlement}"
    return event.reason or f"Lost {stopped}"


def _from_event(event: Event) -> Moment:
    at, cause = event.round.at, f"Round after: {event.cause or event.round.trigger}"
    detail = event.reason if event.for_topology else ""
    return Moment(at, at, event.kind, summary(event), cause, event.code, event.for_topology, detail)


def _from_edit(entry: AuditEntry) -> Moment:
    kind = EDIT_KINDS[entry.action]
    text = kind.capitalize()
    if entry.before and entry.after:
        changed = sorted(
            k for k in entry.before.keys() | entry.after.keys() if entry.before.get(k) != entry.after.get(k)
        )
        edits = [_edit_of(name, entry.before.get(name), entry.after.get(name)) for name in changed]
        text = "; ".join(edits) or text
    cause = f"By {entry.actor}" + (f": {entry.note}" if entry.note else "")
    return Moment(entry.at, entry.at, kind, text, cause)


def _edit_of(field: str, before: object, after: object) -> str:
    if field == "priority":
        return f"Priority went from {before} to {after}"
    if field == "best_effort":
        return "Marked best effort" if after else "No longer best effort"
    return f"Changed {field.replace('_', ' ')}"


def _gist(moment: Moment) -> tuple[str, ...]:
    """What repeats have in common. A reason's figures drift between rounds, so its code stands for it."""
    return moment.kind, moment.cause, moment.for_topology, moment.code or moment.summary
