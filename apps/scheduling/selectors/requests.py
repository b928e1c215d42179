"""Tenants' requests: who may answer one, and the changes that would grant it."""

from django.db.models import Case, QuerySet, When
from msgspec import UNSET

from apps.accounts.models import Principal, Role
from apps.accounts.permissions import manages
from apps.clusters.models import Cluster
from apps.clusters.models.limits import limit_of
from apps.clusters.selectors import lists
from apps.engine import changes as ops
from apps.engine.snapshot import Limit, Tenant
from apps.engine.tree import Tree
from apps.engine.units import exact_amount
from apps.scheduling.models import TenantRequest

Kind, State = TenantRequest.Kind, TenantRequest.State


def requests(*, cluster: Cluster) -> QuerySet[TenantRequest]:
    """Those that wait come first, and then the newest."""
    return cluster.requests.order_by(Case(When(state=State.PENDING, then=0), default=1), "-pk")


def awaiting(principal: Principal, *, cluster: Cluster) -> QuerySet[TenantRequest]:
    """Those that this principal is to answer."""
    pending = cluster.requests.filter(state=State.PENDING)
    if principal.has_role(Role.ADMIN):
        return pending
    if not principal.manages:
        return pending.none()
    return pending.filter(tenant__in=cluster.guarantees.filter(parent=principal.manages).values("tenant"))


def may_decide(principal: Principal, asked: TenantRequest) -> bool:
    return manages(principal, asked.cluster, asked.tenant)


def may_ask(principal: Principal, tenant: str) -> bool:
    return principal.may_act_for(tenant)


def may_withdraw(principal: Principal, asked: TenantRequest) -> bool:
    return principal.tenant == asked.tenant or principal.actor == asked.author


def present(asked: TenantRequest) -> dict[str, float]:
    """By resource, the guarantee or the limit that it would replace. A reservation replaces nothing."""
    if asked.kind == Kind.RESERVATION:
        return {}
    tenant = _tenant(asked)
    if asked.kind == Kind.GUARANTEE:
        return tenant.amounts
    cluster = asked.cluster
    children = [row.as_tenant() for row in cluster.guarantees.filter(parent=asked.tenant)[:1]]
    return Tree([tenant, *children], limit_of(cluster.default_limit)).limit(asked.tenant)


def staleness(asked: TenantRequest) -> str | None:
    """A sentence, if what it would replace has changed since it was asked."""
    if not asked.is_pending or (now := present(asked)) == asked.had:
        return None
    then = f"{asked.tenant}'s {asked.kind} was {in_words(asked.had)} when this was asked"
    return f"{then}, and is now {in_words(now)}."


def in_words(amounts: dict[str, float]) -> str:
    names = sorted(amounts, key=lambda name: (name not in ("cpu", "memory"), name))
    return " and ".join(exact_amount(name, amounts[name]) for name in names) or "none"


def granting(asked: TenantRequest, by: Principal) -> list[ops.Change]:
    """Whoever manages a parent can give only what the parent has."""
    if asked.kind == Kind.RESERVATION:
        assert asked.ends
        within_parent = may_decide(by, asked) and not by.has_role(Role.ADMIN)
        amounts = asked.cpu or 0, asked.memory or 0
        return [
            ops.AddReservation(asked.tenant, asked.ends, *amounts, asked.starts, within_parent, asked.reason)
        ]
    wanted = present(asked) | asked.amounts
    others = {name: amount for name, amount in wanted.items() if name not in ("cpu", "memory")}
    if asked.kind == Kind.LIMIT:
        return [ops.SetGuarantee(asked.tenant, limit=Limit(wanted.get("cpu"), wanted.get("memory"), others))]
    return [
        ops.SetGuarantee(asked.tenant, wanted["cpu"], wanted["memory"], others if asked.resources else UNSET)
    ]


def _tenant(asked: TenantRequest) -> Tenant:
    return lists.guarantee(asked.cluster, asked.tenant).as_tenant()
