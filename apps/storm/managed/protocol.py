"""What the plug-in is told, as docs/managed.md describes it."""

from typing import Literal

from msgspec import Struct

from apps.clusters.merging import Policy
from apps.engine.plans import Plan
from apps.engine.snapshot import Tenant


class NimbusPolicy(Struct):
    """What Nimbus goes on honouring while it cannot reach us."""

    mode: str
    tenants: list[Tenant]
    closed_hosts: list[str]


class Reply(Struct):
    policy: NimbusPolicy
    plan: Plan | None = None
    revocable: dict[str, dict[Literal["cpu", "memory"], float]] = {}  # by supervisor id
    policy_age: float = 0  # seconds since the server read the policy


def for_nimbus(policy: Policy) -> NimbusPolicy:
    if not policy.traits.nimbus_applies:
        return NimbusPolicy(policy.mode, [], [])
    return NimbusPolicy(policy.mode, policy.in_effect, list(policy.closed))
