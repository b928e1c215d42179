"""Closing many hosts at once, whose author has not looked at each host's present entry."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from msgspec import UNSET
from msgspec.structs import replace

from apps.clusters.models import ClosedHost, Cluster
from apps.engine.changes import LONGEST_REASON, CloseHost


class Closing(NamedTuple):
    changes: list[CloseHost]
    kept: list[str]  # hosts that stay drained, or closed for longer than was asked


def without_weakening(cluster: Cluster, asked: Iterable[CloseHost]) -> Closing:
    """A drain stays a drain, no host opens sooner than it would have, and no reason is lost."""
    entries = {entry.host: entry for entry in cluster.closed_hosts.all()}
    closing = Closing([], [])
    for change in asked:
        if entry := entries.get(change.host):
            stronger = _stronger(entry, change)
            if (stronger.kind, stronger.expires) != (change.kind, change.expires):
                closing.kept.append(change.host)
                if stronger.kind == entry.kind and not _extends(entry, stronger):
                    stronger = replace(stronger, reason=UNSET)  # nothing of what was asked applies
            change = stronger
        closing.changes.append(change)
    return closing


def _stronger(entry: ClosedHost, change: CloseHost) -> CloseHost:
    shortens = isinstance(change.expires, datetime) and (not entry.expires or change.expires < entry.expires)
    return CloseHost(
        change.host,
        "drain" if entry.kind == ClosedHost.Kind.DRAIN else change.kind,
        _both_reasons(entry.reason, change.reason or ""),
        UNSET if shortens else change.expires,
    )


def _extends(entry: ClosedHost, change: CloseHost) -> bool:
    return change.expires not in (UNSET, entry.expires)


def _both_reasons(old: str, new: str) -> str:
    if f"; {new}; " in f"; {old}; ":
        return old
    return "; ".join(filter(None, [old, new]))[:LONGEST_REASON]
