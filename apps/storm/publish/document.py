"""The guarantee file. A wrong shape makes Nimbus exit, so every part of it is spelled one way."""

from collections.abc import Iterable

import yaml

from apps.engine.snapshot import Tenant
from apps.storm.files.pools import NODE_POOLS, RESOURCE_POOLS

_HEADER = "# Written by Fairweather, which replaces this file at every edit of a guarantee.\n"


class _QuotingDumper(yaml.SafeDumper):
    """Quotes all text, so that nothing rests on Storm's parser and ours agreeing on what `1e3` is."""


_QuotingDumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"')
)


def render(tenants: Iterable[Tenant]) -> str:
    """ASCII YAML. Both maps are always there: were one missing, Nimbus would fall back on another source."""
    resources, isolated = {}, {}
    for tenant in sorted(tenants, key=lambda tenant: tenant.name):
        if tenant.cpu or tenant.memory or tenant.resources:
            amounts = [("cpu", tenant.cpu), ("memory", tenant.memory), *sorted(tenant.resources.items())]
            resources[tenant.name] = {name: float(amount) for name, amount in amounts}
        # Storm isolates every tenant that is listed, even at 0, so one with no pool is left out.
        if tenant.has_pool:
            isolated[tenant.name] = tenant.isolated_nodes
    pools = {RESOURCE_POOLS: resources, NODE_POOLS: isolated}
    return _HEADER + yaml.dump(pools, Dumper=_QuotingDumper, sort_keys=False, width=10_000)
