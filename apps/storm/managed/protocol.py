"""What the plug-in is told, as docs/managed.md describes it."""

import fnmatch
from typing import Literal

from msgspec import Struct

from apps.clusters.merging import Policy
from apps.engine.plans import Plan
from apps.engine.snapshot import Tenant
from apps.engine.tree import Tree


class NameRule(Struct):
    regex: str
    tenant: str


class TenantLimits(Struct):
    """Already worked out, so that the plug-in only adds requests up."""

    tenants: dict[str, dict[str, float]]
    others: dict[str, float]  # for a tenant that `tenants` lacks
    parents: dict[str, str]
    mappings: list[NameRule]


class NimbusPolicy(Struct, omit_defaults=True):
    """What Nimbus goes on honouring while it cannot reach us."""

    mode: str
    tenants: list[Tenant]
    closed_hosts: list[str]
    limits: TenantLimits | None = None


class Reply(Struct):
    policy: NimbusPolicy
    plan: Plan | None = None
    revocable: dict[str, dict[Literal["cpu", "memory"], float]] = {}  # by supervisor id
    policy_age: float = 0  # seconds since the server read the policy
    digest: str = ""  # once Nimbus has applied the plan, its calls say so with this


def for_nimbus(policy: Policy) -> NimbusPolicy:
    if not policy.traits.nimbus_applies:
        return NimbusPolicy(policy.mode, [], [])
    return NimbusPolicy(policy.mode, policy.in_effect, list(policy.closures), _limits(policy))


def _limits(policy: Policy) -> TenantLimits | None:
    default = policy.settings.default_limit or None
    tree = Tree(policy.in_effect, default)
    limits = {name: tree.limit(name) for name in tree.tenants}
    if not (default or any(limits.values())):
        return None
    return TenantLimits(
        tenants=limits,
        others=default.amounts if default else {},
        parents={name: parent for name in tree.tenants if (parent := tree.parent(name))},
        mappings=[NameRule(fnmatch.translate(pattern), tenant) for pattern, tenant in policy.tenants],
    )
