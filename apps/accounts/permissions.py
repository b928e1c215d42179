"""Who may reach which clusters, and make which changes."""

from collections.abc import Sequence, Set

from django.core.exceptions import PermissionDenied
from django.shortcuts import get_object_or_404

from apps.accounts.delegation import Division, division_denial
from apps.accounts.models import Principal, Role
from apps.clusters.models import AuditEntry, Cluster
from apps.clusters.modes import MOVE_SETTINGS
from apps.clusters.services.edits import edit
from apps.clusters.store.locking import locked
from apps.engine import changes as ops
from apps.engine.validation import InputError

OPERATOR_SETTINGS = {"hold", *MOVE_SETTINGS}
LIMITED = "This needs a role on all clusters, and yours is limited to some."


def find_cluster(principal: Principal, name: str) -> Cluster:
    """Raises the same Http404 for a cluster that is not the principal's as for one that does not exist."""
    return get_object_or_404(principal.clusters(), name=name)


def check_limit(principal: Principal, cluster_name: str | None, *, open_to_limited: bool = False) -> None:
    """Every page and API route asks this, with the cluster that its address names.

    An address that names none is closed to a limited role, unless its view is `open_to_limited`.
    Such a view must keep to `principal.clusters()`.
    """
    if cluster_name is None:
        if not open_to_limited:
            check_unlimited(principal)
    elif principal.limited:
        find_cluster(principal, cluster_name)


def check_unlimited(principal: Principal) -> None:
    """For what reaches past the cluster in its address, as a copy does."""
    if principal.limited:
        raise PermissionDenied(LIMITED)


def check_nothing_new(
    principal: Principal | None, field: str, what: str, *, old: Set[str], new: Set[str]
) -> None:
    """With another cluster's address or keytab, a limited admin would read that cluster or act as it."""
    if principal and principal.limited and not new <= old:
        raise InputError(field, f"a new {what} needs an admin of all clusters")


def edit_as(
    principal: Principal, *, cluster: Cluster, changes: Sequence[ops.Change], note: str = ""
) -> list[AuditEntry]:
    """`edit`, or PermissionDenied."""
    with locked(cluster):
        if cause := denial(principal, cluster, changes):
            raise PermissionDenied(cause)
        return edit(cluster=cluster, changes=changes, actor=principal.actor, note=note)


def denial(principal: Principal, cluster: Cluster, changes: Sequence[ops.Change]) -> str | None:
    """Why the principal may not make these changes, or None."""
    if not principal.may_see(cluster):
        return LIMITED
    lacking = [change for change in changes if not principal.has_role(_role_for(change))]
    if principal.manages and (divisions := [c for c in lacking if isinstance(c, Division)]):
        if cause := division_denial(principal.manages, cluster, divisions):
            return cause
        lacking = [change for change in lacking if not isinstance(change, Division)]
    if not lacking:
        return None
    own = set(cluster.topologies.filter(owner=principal.tenant).values_list("key", flat=True))
    for change in lacking:
        if isinstance(change, ops.Submit) and principal.may_act_for(change.topology.owner):
            own.add(change.topology.id)
        elif not isinstance(change, ops.Submit | ops.EditTopology | ops.Kill):
            return f"This needs the {_role_for(change)} role."
        elif isinstance(change, ops.Submit) or change.id not in own or _gives_away(principal, change):
            return "This needs the operator role, or an account tied to the topology's tenant."
    return None


def manages(principal: Principal, cluster: Cluster, tenant: str) -> bool:
    """Whether it is an admin, or manages this tenant's parent. `denial` still judges each change."""
    if principal.has_role(Role.ADMIN):
        return True
    children = cluster.guarantees.filter(parent=principal.manages)
    return bool(principal.manages) and children.filter(tenant=tenant).exists()


def _gives_away(principal: Principal, change: ops.Change) -> bool:
    return not principal.may_act_for(change.given().get("owner", principal.tenant))


def _role_for(change: ops.Change) -> Role:
    if isinstance(change, ops.SetGuarantee | ops.RemoveGuarantee | ops.ReservationChange):
        return Role.ADMIN
    if isinstance(change, ops.SetSettings) and change.given().keys() - OPERATOR_SETTINGS:
        return Role.ADMIN
    return Role.OPERATOR
