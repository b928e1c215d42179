"""Tells Storm's YAML files apart by what they hold, and folds includes into the Flux files that name them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import PureWindowsPath

from apps.storm.files import guarantee_file
from apps.storm.files.flux import FLUX_KEYS, Definition
from apps.storm.files.placeholders import Properties
from apps.storm.files.pools import POOL_KEYS
from apps.storm.files.source import BadFileError, Source, Warnings, is_storm_yaml, quoted
from apps.storm.files.storm_yaml import describes_daemon, has_only_pools
from apps.storm.files.yaml_tree import Budget, Node, read_yaml

# Given the including file, the path it names and whether that is a classpath resource.
IncludeFinder = Callable[[Source, str, bool], Source | None]

_STORM_KEY = re.compile(
    r"(storm|nimbus|supervisor|topology|worker|scheduler|resource|blacklist|ui|logviewer|drpc|java)\."
)
_POOLS_FILE = re.compile(r"user-resource-pools|multitenant-scheduler", re.IGNORECASE)
_FILLED = ", once its placeholders are filled; quotes in a .properties file are part of the value"


@dataclass
class YamlFiles:
    configs: list[Node] = field(default_factory=list)
    topology_settings: list[Node] = field(default_factory=list)
    pools: list[Node] = field(default_factory=list)
    declared: list[Node] = field(default_factory=list)
    flux: list[Definition] = field(default_factory=list)


def sort_yaml(
    sources: list[Source], *, properties: Properties, find_include: IncludeFinder | None, warnings: Warnings
) -> YamlFiles:
    budget = Budget()

    def read(source: Source) -> Node:
        text = properties.fill(source)
        return read_yaml(source.name, text, warnings, budget, "" if text == source.text() else _FILLED)

    roots = {source: read(source) for source in sources}
    includes = _Includes(roots, read, budget, find_include, warnings)
    flux = {source: includes.fold(source) for source, root in roots.items() if _is_flux(root)}
    files = YamlFiles()
    for source, root in roots.items():
        if source in includes.used:
            continue
        if source in flux:
            files.flux.append(flux[source])
        elif _is_declared(root):
            files.declared.append(root)
        elif _is_pools(source, root):
            files.pools.append(root)
        elif _is_topology_settings(source, root):
            files.topology_settings.append(root)
        elif _is_config(root):
            files.configs.append(root)
        else:
            raise BadFileError(source.name, _why_unknown(root))
    if roots and len(includes.used) == len(roots):
        raise BadFileError(sources[0].name, "is included by a file that it includes")
    return files


def _keys(root: Node) -> set[str]:
    return set(root.value) if isinstance(root.value, dict) else set()


def _is_flux(root: Node) -> bool:
    return bool(_keys(root) & FLUX_KEYS) and not any(map(_STORM_KEY.match, _keys(root)))


def _is_declared(root: Node) -> bool:
    keys = {key.lower() for key in _keys(root)}
    return bool(keys.intersection(guarantee_file.KEYS)) and not any(map(_STORM_KEY.match, keys))


def _is_pools(source: Source, root: Node) -> bool:
    """A file of nothing but pools, unless it is called storm.yaml, which a pools file overrules."""
    if not root:
        return bool(_POOLS_FILE.search(source.path.name))
    return bool(_keys(root)) and has_only_pools(root) and not is_storm_yaml(source.name)


def _is_topology_settings(source: Source, root: Node) -> bool:
    """A file that a topology is submitted with. It may say where Nimbus is, but describes no daemon."""
    keys = {key for key in _keys(root) if key in POOL_KEYS or _STORM_KEY.match(key)}
    if not keys or describes_daemon(root):
        return False
    if "topology.name" in keys and root["topology.name"]:
        return True
    is_for_workers = all(key.startswith(("topology.", "worker.")) for key in keys)
    return is_for_workers and not is_storm_yaml(source.name)


def _is_config(root: Node) -> bool:
    return not root or any(key in POOL_KEYS or _STORM_KEY.match(key) for key in _keys(root))


def _why_unknown(root: Node) -> str:
    entries = root.value.values() if isinstance(root.value, dict) else []
    if any(_keys(entry) & {"cpu", "memory"} for entry in entries):
        cause = f"looks like guarantees, but Storm needs them under the key {POOL_KEYS[0]}"
        return f"{cause}; our own file has them under the key guarantees"
    return "is not a storm.yaml, a pools file or a Flux file; name a snapshot .json and a table .csv"


@dataclass
class _Includes:
    roots: dict[Source, Node]
    read: Callable[[Source], Node]
    budget: Budget
    find: IncludeFinder | None
    warnings: Warnings
    used: set[Source] = field(default_factory=set)
    _definitions: dict[Source, Definition] = field(default_factory=dict)

    def fold(self, source: Source) -> Definition:
        root = self.roots[source]
        definition = Definition.of(root, self.warnings)
        for entry in root["includes"].items():
            self.budget.spend(len(self.roots), entry.file, entry.line)  # the search among them
            if found := self._locate(source, entry):
                included = self._definition(found)
                self.budget.spend(included.size, entry.file, entry.line)
                definition.include(included, override=entry["override"].flag())
        return definition

    def _locate(self, parent: Source, entry: Node) -> Source | None:
        wanted, is_resource = entry["file"].name(), entry["resource"].flag()
        if given := self._among_given(parent, entry["file"]):
            self.used.add(given)
            if {"name", "spouts"} <= _keys(self.roots[given]):
                self.warnings.add(given.name, f"read as an include of {parent.name}, not as a topology")
            return given
        if self.find and (found := self.find(parent, wanted, is_resource)):
            return found
        if not is_resource:
            entry.fail(f"names {quoted(wanted)}, which was not found; import that file with this one")
        text = f"the include {quoted(wanted)} lives in the topology's jar, so its settings are left out"
        entry.warn(self.warnings, text)
        return None

    def _among_given(self, parent: Source, file: Node) -> Source | None:
        name = PureWindowsPath(file.name()).name
        matches = [source for source in self.roots if source != parent and source.path.name == name]
        near = [source for source in matches if source.path.is_relative_to(parent.path.parent)]
        if len(near or matches) > 1:
            file.fail(f"is {quoted(name)}, and more than one file has that name")
        return next(iter(near or matches), None)

    def _definition(self, source: Source) -> Definition:
        if source not in self._definitions:
            root = self.roots[source] if source in self.roots else self.read(source)
            if root["includes"]:
                root["includes"].warn(self.warnings, "Flux does not follow the includes of an include")
            self._definitions[source] = Definition.of(root, self.warnings)
        return self._definitions[source]
