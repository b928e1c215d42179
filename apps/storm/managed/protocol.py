"""What the plug-in is told, as docs/managed.md describes it."""

import zlib
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from apps.clusters.merging import Policy
from apps.engine.plans import Plan
from apps.engine.snapshot import Tenant

T = TypeVar("T")


class NimbusPolicy(Struct):
    """What Nimbus goes on honouring while it cannot reach us."""

    mode: str
    tenants: list[Tenant]
    closed_hosts: list[str]


class Reply(Struct):
    policy: NimbusPolicy
    plan: Plan | None = None
    revocable: dict[str, dict[Literal["cpu", "memory"], float]] = {}  # by supervisor id


def for_nimbus(policy: Policy) -> NimbusPolicy:
    if not policy.traits.nimbus_applies:
        return NimbusPolicy(policy.mode, [], [])
    return NimbusPolicy(policy.mode, policy.guarantees, list(policy.closed))


def pack(value: object) -> bytes:
    return zlib.compress(msgspec.msgpack.encode(value), level=1)


def unpack(packed: bytes | memoryview, shape: type[T]) -> T:
    return msgspec.msgpack.decode(zlib.decompress(packed), type=shape)
