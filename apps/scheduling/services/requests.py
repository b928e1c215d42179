"""Asks, answers and withdraws tenants' requests. The cluster's lock lets only one answer win."""

from collections.abc import Collection
from datetime import datetime

import msgspec
from django.core.exceptions import PermissionDenied
from django.utils import timezone

from apps.accounts.models import Principal
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.selectors.snapshots import read_state
from apps.clusters.services.audit import audit_entry
from apps.clusters.services.reservations import ACTOR
from apps.clusters.store.locking import locked
from apps.engine.changes import parse_changes
from apps.engine.validation import InputError, check_name, check_resources
from apps.scheduling.analysis.forecast import Preview
from apps.scheduling.models import TenantRequest
from apps.scheduling.selectors import requests
from apps.scheduling.selectors.guarantees import newest
from apps.scheduling.selectors.previews import preview
from apps.scheduling.services.changes import StaleGuarantee, check_versions, commit

Kind = TenantRequest.Kind
State = TenantRequest.State
MAX_PENDING = 20  # of one tenant
TERMS = ("kind", "cpu", "memory", "resources", "starts", "ends")
ACTIONS = {
    State.APPROVED: "approve_request",
    State.DECLINED: "decline_request",
    State.WITHDRAWN: "withdraw_request",
    State.EXPIRED: "expire_request",
}


def ask(principal: Principal, asked: TenantRequest, *, now: datetime | None = None) -> TenantRequest:
    """Saves a new request. Raises PermissionDenied, InputError or Conflict."""
    if not requests.may_ask(principal, asked.tenant):
        raise PermissionDenied("This needs an account tied to the tenant, or the operator role.")
    cluster = asked.cluster
    with locked(cluster):
        asked.author, asked.created_at = principal.actor, now or timezone.now()
        _check_terms(asked)
        asked.had = requests.present(asked)
        _check_grantable(asked, principal)
        pending = list(cluster.requests.filter(tenant=asked.tenant, state=State.PENDING))
        if same := next((other for other in pending if _terms(other) == _terms(asked)), None):
            raise Conflict(f"{same.author} has already asked for this, in request {same.pk}.")
        if len(pending) >= MAX_PENDING:
            raise Conflict(f"{asked.tenant} has {MAX_PENDING} requests waiting, which is the limit.")
        asked.save()
        _audit(asked, "make_request", asked.author, asked.reason, asked.created_at)
    return asked


def preview_approval(principal: Principal, asked: TenantRequest) -> Preview:
    """Raises what `approve` would, if the principal may not answer or it is too late."""
    _check_decider(principal, asked)
    _check_pending(asked)
    try:
        return preview(cluster=asked.cluster, changes=requests.granting(asked, principal))
    except InputError as error:
        raise no_longer(error) from None


def approve(
    principal: Principal,
    asked: TenantRequest,
    *,
    answer: str = "",
    expected_evictions: Collection[str] | None = None,
    expected_version: int | None = None,
) -> None:
    """`expected_version` is of the guarantee that the approver saw. A stale request needs it."""
    cluster = asked.cluster
    preview_approval(principal, asked)  # planned before the lock is taken, as in `commit`
    with locked(cluster):
        _check_decider(principal, asked)  # the tenant may have moved in the tree
        _check_pending(asked)
        if expected_version is not None:
            check_versions(cluster=cluster, expected={asked.tenant: expected_version})
        elif stale := requests.staleness(asked):
            found = newest(cluster=cluster, tenants=[asked.tenant]).get(asked.tenant)
            raise StaleGuarantee(
                f"{stale} Nothing was changed. To approve it all the same, "
                f"send `expected_version` {found.version if found else 0}."
            )
        try:
            commit(
                principal,
                cluster=cluster,
                changes=requests.granting(asked, principal),
                note=f"Request {asked.pk} by {asked.author}: {asked.reason}",
                expected_evictions=expected_evictions,
            )
        except InputError as error:
            raise no_longer(error) from None
        if asked.kind == Kind.RESERVATION:
            asked.reservation = cluster.reservations.latest("pk")
        _close(asked, State.APPROVED, principal.actor, answer)


def no_longer(error: InputError) -> Conflict:
    """It made sense when it was asked."""
    return Conflict(f"This can no longer be granted: {_in_its_terms(error)}.")


def decline(principal: Principal, asked: TenantRequest, *, answer: str = "") -> None:
    with locked(asked.cluster):
        _check_decider(principal, asked)
        _check_pending(asked)
        _close(asked, State.DECLINED, principal.actor, answer)


def withdraw(principal: Principal, asked: TenantRequest) -> None:
    if not requests.may_withdraw(principal, asked):
        raise PermissionDenied("Only its author or a member of its tenant may withdraw a request.")
    with locked(asked.cluster):
        _check_pending(asked)
        _close(asked, State.WITHDRAWN, principal.actor)


def expire_requests(now: datetime) -> None:
    overdue = TenantRequest.objects.filter(state=State.PENDING, ends__lte=now)
    for cluster in Cluster.objects.filter(pk__in=overdue.values("cluster")):
        with locked(cluster):
            for asked in overdue.filter(cluster=cluster):
                _close(asked, State.EXPIRED, ACTOR, now=now)


def _check_terms(asked: TenantRequest) -> None:
    check_name(asked.tenant, "tenant")
    check_resources(asked.resources, "")
    if not asked.amounts:
        raise InputError("cpu", "ask for CPU, memory or both")
    if asked.kind != Kind.RESERVATION:
        if timed := next((name for name in ("starts", "ends") if getattr(asked, name)), None):
            raise InputError(timed, "only a reservation has times")
    elif not asked.ends:
        raise InputError("ends", "a reservation needs an end")
    elif asked.resources:
        raise InputError("resources", "a reservation takes only CPU and memory")


def _check_grantable(asked: TenantRequest, principal: Principal) -> None:
    if asked.kind != Kind.RESERVATION and asked.had | asked.amounts == asked.had:
        raise InputError("", f"that is already {asked.tenant}'s {asked.kind}")
    try:
        changes = parse_changes(msgspec.to_builtins(requests.granting(asked, principal)))
        read_state(asked.cluster).after(changes, asked.created_at)
    except InputError as error:
        raise _in_its_terms(error) from None


def _in_its_terms(error: InputError) -> InputError:
    """Names the request's field, not the change's."""
    return InputError(error.within_change().path.removeprefix("limit."), error.cause)


def _check_decider(principal: Principal, asked: TenantRequest) -> None:
    if not requests.may_decide(principal, asked):
        raise PermissionDenied("This needs the admin role, or an account that manages the tenant's parent.")


def _check_pending(asked: TenantRequest) -> None:
    asked.refresh_from_db(fields=["state", "decided_by"])
    if asked.state == State.EXPIRED:
        raise Conflict("This request has expired, as its time has passed. Nothing was changed.")
    if not asked.is_pending:
        raise Conflict(f"This request was already {asked.state} by {asked.decided_by}. Nothing was changed.")


def _close(
    asked: TenantRequest, state: State, actor: str, answer: str = "", now: datetime | None = None
) -> None:
    now = now or timezone.now()
    asked.state, asked.decided_by, asked.decided_at, asked.answer = state, actor, now, answer
    asked.save()
    _audit(asked, ACTIONS[state], actor, answer, now)


def _terms(asked: TenantRequest) -> dict[str, object]:
    return {name: getattr(asked, name) for name in TERMS} | {"kind": str(asked.kind)}


def _audit(asked: TenantRequest, action: str, actor: str, note: str, at: datetime) -> None:
    after = {"request": asked.pk, "asked_by": asked.author} | _terms(asked)
    entry = audit_entry(
        cluster=asked.cluster, actor=actor, action=action, target=asked.tenant, after=after, note=note
    )
    entry.at = at
    entry.save()
