"""What changes would do, worked out in the caller's own thread."""

import hashlib
from collections.abc import Sequence

import msgspec
from django.utils import timezone

from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import read_state
from apps.engine import changes as ops
from apps.scheduling import cache
from apps.scheduling.analysis.effects import Effects
from apps.scheduling.analysis.forecast import Forecaster, Preview
from apps.scheduling.selectors.brake import allowance_of, brake_of
from apps.scheduling.turns import turn

KEPT_SECONDS = 120


def forecaster_for(*, cluster: Cluster) -> Forecaster:
    """`cluster` is refreshed to the moment that was read."""
    return Forecaster(read_state(cluster), allowance_of(brake_of(cluster=cluster)))


def basis_of(*, cluster: Cluster) -> str:
    """A key for all that a forecast depends on. While it stays the same, so does the forecast."""
    return digest(cluster.state_id, allowance_of(brake_of(cluster=cluster)))


def preview(*, cluster: Cluster, changes: Sequence[ops.Change]) -> Preview:
    """Any change, in any mode. Raises InputError. `cluster` is refreshed to the moment previewed."""
    # Changes built in code have skipped the bounds that reading JSON checks.
    changes = ops.parse_changes(msgspec.to_builtins(list(changes)))
    cluster.refresh_from_db()
    now = timezone.now()
    # The same reservation has other effects once its start or its end has passed.
    passed = [((c.starts or now) <= now, c.ends <= now) for c in changes if isinstance(c, ops.AddReservation)]
    found: Preview | None = cache.get(f"preview:{digest(basis_of(cluster=cluster), changes, passed)}")
    if not found:
        forecaster = forecaster_for(cluster=cluster)
        found = forecaster.preview(changes, now)
        basis = digest(cluster.state_id, forecaster.allowance)
        cache.put(f"preview:{digest(basis, changes, passed)}", found, KEPT_SECONDS)
    return found


def preview_in_turn(*, cluster: Cluster, changes: Sequence[ops.Change]) -> Preview:
    """For a preview that is only to be looked at. May raise Busy, which must never stop an edit."""
    with turn():
        return preview(cluster=cluster, changes=changes)


def held_back(*, cluster: Cluster) -> Effects | None:
    """What the first round would do if the hold were lifted. None if there is no hold."""
    return preview(cluster=cluster, changes=[]).after_hold if cluster.hold else None


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:32]
