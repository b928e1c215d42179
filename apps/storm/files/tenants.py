"""The tenants as an import's files would have them."""

import math
from typing import Any

from msgspec import to_builtins
from msgspec.structs import replace

from apps.engine.snapshot import Limit, Settings, Snapshot, Tenant
from apps.engine.validation import InputError, check_settings, check_tenants, decode
from apps.engine.wording import some
from apps.storm.files.contents import Contents
from apps.storm.files.source import BadFileError, quoted


def with_guarantees(cluster: Snapshot, contents: Contents, *, prune: bool = False) -> Snapshot:
    """With `prune`, a tenant that the files do not name loses its guarantee, parent and limit."""
    tenants = {tenant.name: tenant for tenant in cluster.tenants}
    if prune:
        named = _named(contents)
        tenants = {name: tenant for name, tenant in tenants.items() if name in named}
    for guarantees in (contents.guarantees, contents.declared.guarantees, contents.table):
        for name, fields in guarantees.items():
            old = to_builtins(tenants.get(name) or Tenant(name))
            new = _laid_over(old, fields) if guarantees is contents.table else old | fields
            try:
                tenants[name] = decode(new, Tenant)
            except InputError as error:
                raise BadFileError(f"the guarantee of {quoted(name)}", str(error)) from None
    _warn_of_unused_pools(cluster, contents)
    try:
        settings = decode(to_builtins(cluster.settings) | contents.declared.settings, Settings)
        check_settings(settings, "")
        check_tenants(tenants.values())
    except InputError as error:
        pruned = "; pruning removes every tenant that the files do not name" if prune else ""
        raise BadFileError(some(contents.names), f"{error.cause}{pruned}") from None
    return replace(cluster, tenants=list(tenants.values()), settings=settings)


def _named(contents: Contents) -> set[str]:
    named = contents.entries.keys() | contents.blank_rows
    if contents.snapshot:
        return named | {tenant.name for tenant in contents.snapshot.tenants}
    if not (named or contents.yaml.declared):
        raise BadFileError(some(contents.names), "holds no guarantees, so pruning would remove them all")
    return named


def _laid_over(old: dict[str, Any], cells: dict[str, Any]) -> dict[str, Any]:
    """A table names single amounts, and the others stay."""
    new = old | cells | {"resources": old["resources"] | cells.get("resources", {})}
    if "limit" in cells:
        new["limit"] = _limit(decode(old.get("limit", {}), Limit).amounts | cells["limit"])
    return new


def _limit(cells: dict[str, float | None]) -> dict[str, Any] | None:
    """None and infinity both lift a cap, but only infinity is a limit, which exempts from the default."""
    caps = {name: most for name, most in cells.items() if most is not None and most < math.inf}
    if not caps and math.inf not in cells.values():
        return None
    return {"cpu": caps.pop("cpu", None), "memory": caps.pop("memory", None), "resources": caps}


def _warn_of_unused_pools(cluster: Snapshot, contents: Contents) -> None:
    isolated = [
        name for name, g in contents.entries.items() if g.get("isolated_nodes") or g.get("empty_pool")
    ]
    if isolated and cluster.scheduler != "multitenant":
        text = (
            f"isolated pools count only under the multitenant scheduler, and this one is {cluster.scheduler}"
        )
        contents.warnings.add(some(isolated), text)
