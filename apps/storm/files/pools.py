"""Guarantees as Storm spells them, in a pools file or in storm.yaml."""

from dataclasses import replace
from typing import Any

import yaml

from apps.engine.wording import some
from apps.storm.files.source import Warnings, quoted
from apps.storm.files.unfilled import unfilled_cause
from apps.storm.files.yaml_tree import Node

RESOURCE_POOLS = "resource.aware.scheduler.user.pools"
NODE_POOLS = "multitenant.scheduler.user.pools"
POOL_KEYS = (RESOURCE_POOLS, NODE_POOLS)

# Tenant -> the fields of its `set_guarantee` change.
Guarantees = dict[str, dict[str, Any]]

_RESOLVER = yaml.resolver.Resolver()


def read_pools(*, configs: list[Node], pools_files: list[Node], warnings: Warnings) -> Guarantees:
    """Merges by tenant. A pools file wins over storm.yaml, and a later file over an earlier one."""
    guarantees: Guarantees = {}
    for key, read in ((RESOURCE_POOLS, _resources), (NODE_POOLS, _nodes)):
        from_configs = _entries(configs, key, warnings)
        from_files = _entries(pools_files, key, warnings)
        winner = next((file[key] for file in reversed(pools_files) if file[key]), None)
        if from_configs and winner:
            _warn_of_merge(winner, sorted(from_configs.keys() - from_files.keys()), warnings)
        for tenant, entry in (from_configs | from_files).items():
            guarantees.setdefault(tenant, {}).update(read(entry, warnings))
    return guarantees


def _entries(files: list[Node], key: str, warnings: Warnings) -> dict[str, Node]:
    entries: dict[str, Node] = {}
    for file in files:
        for tenant, entry in file[key].mapping().items():
            entry.check_key("a tenant's name")
            if not entry.key_is_quoted and not _reads_as_text(tenant):
                entry.warn(warnings, f"Storm needs quotes around the name {tenant}, or Nimbus exits")
            if unfilled_cause(tenant):  # in quotes, or check_key would have refused it
                entry.warn(warnings, f"{quoted(tenant)} looks like a placeholder that is not filled")
            entries[tenant] = entry
    return entries


def _reads_as_text(word: str) -> bool:
    tag: str = _RESOLVER.resolve(yaml.ScalarNode, word, (True, False))  # type: ignore[no-untyped-call]
    return tag == _RESOLVER.DEFAULT_SCALAR_TAG


def _warn_of_merge(pools: Node, only_in_config: list[str], warnings: Warnings) -> None:
    text = "merged with the pools in storm.yaml, and this file wins; Apache Storm would read only this file"
    if only_in_config:
        text += f", and give no guarantee to {some(only_in_config)}"
    pools.warn(warnings, text)


def _resources(entry: Node, warnings: Warnings) -> dict[str, Any]:
    if not entry:
        entry.fail("has no amounts; give it cpu and memory")
    amounts = {}
    for name, node in entry.mapping().items():
        node.check_key(f"a resource of {entry.key}")
        amounts[name] = replace(node, key=f"{name} of {entry.key}").number()
        if node.is_quoted:
            node.warn(warnings, f"Storm needs {name} of {quoted(entry.key)} without quotes, or Nimbus exits")
        if name not in ("cpu", "memory") and name.lower().startswith(("cpu", "mem")):
            node.warn(warnings, f"{quoted(name)} counts as a generic resource; pools use cpu and memory")
    return {"cpu": amounts.pop("cpu", 0), "memory": amounts.pop("memory", 0), "resources": amounts}


def _nodes(entry: Node, warnings: Warnings) -> dict[str, Any]:
    if entry.is_quoted:
        entry.warn(warnings, f"Storm needs the node count of {quoted(entry.key)} without quotes")
    supervisors = entry.whole()
    if not supervisors:
        entry.warn(
            warnings,
            f"{quoted(entry.key)} is isolated with no supervisors, so none of its topologies can start",
        )
    return {"isolated_nodes": supervisors, "empty_pool": not supervisors}
