"""Makes changes only if they still do what was agreed to."""

from collections.abc import Collection, Mapping, Sequence

from django.core.exceptions import PermissionDenied

from apps.accounts.models import Principal
from apps.accounts.permissions import denial, edit_as
from apps.clusters.errors import Conflict
from apps.clusters.models import AuditEntry, Cluster
from apps.clusters.modes import refusal
from apps.clusters.store.locking import locked
from apps.engine.changes import Change, SetSettings
from apps.engine.wording import some
from apps.scheduling.analysis.forecast import Preview
from apps.scheduling.models import Brake
from apps.scheduling.selectors import guarantees
from apps.scheduling.selectors.previews import held_back, preview


class StaleGuarantee(Conflict):
    """Somebody else saved it first."""


class VictimsDiffer(Conflict):
    def __init__(self, evicted: list[str]) -> None:
        victims = some(evicted, 20) or "nothing"
        super().__init__(f"This would evict {victims}, which is not what was expected. Nothing was changed.")


def commit(
    principal: Principal,
    *,
    cluster: Cluster,
    changes: Sequence[Change],
    note: str = "",
    expected_evictions: Collection[str] | None = None,
    expected_versions: Mapping[str, int] | None = None,
) -> tuple[Preview, list[AuditEntry]]:
    """Makes all of the changes or none. Returns their preview, and an entry for each thing that changed.

    `expected_versions` has the version of each tenant's guarantee that the caller last saw, 0 for none.
    Raises PermissionDenied, InputError or Conflict.
    """
    check_allowed(principal, cluster=cluster, changes=changes)
    # Planned before the lock is taken. Under it, the cache answers unless the cluster has changed.
    preview(cluster=cluster, changes=changes)
    with locked(cluster):
        check_versions(cluster=cluster, expected=expected_versions or {})
        found = preview(cluster=cluster, changes=changes)
        check_victims(found.evicted, expected_evictions)
        return found, edit_as(principal, cluster=cluster, changes=changes, note=note)


def check_allowed(principal: Principal, *, cluster: Cluster, changes: Sequence[Change]) -> None:
    if cause := denial(principal, cluster, changes):
        raise PermissionDenied(cause)
    for change in changes:
        if cause := refusal(cluster, change):
            raise Conflict(cause)


def check_victims(evicted: list[str], expected: Collection[str] | None) -> None:
    if expected is not None and set(expected) != set(evicted):
        raise VictimsDiffer(evicted)


def check_versions(*, cluster: Cluster, expected: Mapping[str, int]) -> None:
    if not expected:
        return
    newest = guarantees.newest(cluster=cluster, tenants=expected)
    for tenant, seen in expected.items():
        found = newest.get(tenant)
        if (found.version if found else 0) != seen:
            since = f"{found.author} saved version {found.version}" if found else "it has no versions"
            raise StaleGuarantee(
                f"{tenant}'s guarantee is not at version {seen}: {since}. Nothing was changed."
            )


def approve(
    principal: Principal, *, cluster: Cluster, expected_evictions: Collection[str] | None = None
) -> None:
    """Lifts the hold, and lets the plan that it held back past the brake."""
    held_back(cluster=cluster)  # planned before the lock is taken, as in `commit`
    with locked(cluster):
        if not (found := held_back(cluster=cluster)):
            raise Conflict(f"{cluster.name} is not on hold.")
        check_victims(found.evicted, expected_evictions)
        edit_as(
            principal, cluster=cluster, changes=[SetSettings(hold=False)], note="Approved the waiting plan"
        )
        restarts = {effect.topology: effect.stopped_workers for effect in found.details}
        values = {"tripped_at": None, "restarts": restarts, "approved_revision": cluster.revision}
        Brake.objects.update_or_create(cluster=cluster, defaults=values)
