"""The rights that a person's groups give. The settings import this, so it imports no models."""

from collections.abc import Collection, Iterable
from typing import Annotated, Literal, get_args

import msgspec

RoleName = Literal["viewer", "operator", "admin"]
TenantName = Annotated[str, msgspec.Meta(max_length=255)]


class Rights(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    role: RoleName = "viewer"
    tenant: TenantName = ""
    manages: TenantName = ""
    clusters: frozenset[str] | None = None  # None is all of them

    def holds_on(self, clusters: frozenset[str] | None) -> bool:
        return self.clusters is None or (clusters is not None and clusters <= self.clusters)

    def includes(self, other: "Rights") -> bool:
        """Whether it allows all that the other does, on a cluster where both hold."""
        return (
            _rank(self.role) >= _rank(other.role)
            and other.tenant in ("", self.tenant)
            and other.manages in ("", self.manages)
        )


def rights_of(groups: Collection[str], mapping: dict[str, Rights]) -> Rights | None:
    """None if no group is in the mapping.

    An account has one role, tenant and list of clusters, so it cannot always hold all that several groups
    give. It never gets more. The strongest group leads, and the first in the mapping wins a tie. Its rights
    spread to the clusters of each group that includes them. A group that holds on all of those clusters
    may then add its tenant.
    """
    given = [rights for group, rights in mapping.items() if group in groups]
    if not given:
        return None
    lead = max(given, key=_strength)
    limits = [rights.clusters for rights in given if rights.includes(lead)]
    clusters = None if None in limits else frozenset(name for limit in limits for name in limit or ())
    throughout = [rights for rights in given if rights.holds_on(clusters)]
    return Rights(
        role=lead.role,
        tenant=lead.tenant or _first(rights.tenant for rights in throughout),
        manages=lead.manages or _first(rights.manages for rights in throughout),
        clusters=clusters,
    )


def _strength(rights: Rights) -> tuple[int, bool, bool]:
    is_more_than_viewer = rights.role != "viewer" or bool(rights.tenant or rights.manages)
    return _rank(rights.role), is_more_than_viewer, rights.clusters is None


def _rank(role: RoleName) -> int:
    return get_args(RoleName).index(role)


def _first(names: Iterable[str]) -> str:
    return next(filter(None, names), "")
