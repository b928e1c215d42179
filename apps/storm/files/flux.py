"""A Flux file and its includes as a topology."""

from dataclasses import dataclass, field, replace
from pathlib import PureWindowsPath
from typing import Any

from apps.storm.files import topology_conf
from apps.storm.files.source import BadFileError, Warnings, quoted
from apps.storm.files.yaml_tree import Node

FLUX_KEYS = {"spouts", "bolts", "streams", "includes", "topologySource", "config", "components"}
# Nimbus adds this to every topology, as the source of tick tuples. It has no executors to place.
_SYSTEM = "__system"


@dataclass
class Definition:
    """A Flux file with its includes folded in."""

    file: str
    name: Node
    config: dict[str, Node] = field(default_factory=dict)
    spouts: dict[str, Node] = field(default_factory=dict)
    bolts: dict[str, Node] = field(default_factory=dict)
    streams: list[Node] = field(default_factory=list)

    @classmethod
    def of(cls, root: Node, warnings: Warnings) -> "Definition":
        if root["topologySource"]:
            root["topologySource"].fail(
                "builds the topology in Java, so the file has no spouts or bolts to import; "
                "observe the running cluster instead"
            )
        return cls(
            file=root.file,
            name=root["name"],
            config=dict(root["config"].mapping()),
            spouts=_by_id(root["spouts"], warnings),
            bolts=_by_id(root["bolts"], warnings),
            streams=root["streams"].items(),
        )

    @property
    def size(self) -> int:
        return len(self.config) + len(self.spouts) + len(self.bolts) + len(self.streams)

    def include(self, other: "Definition", *, override: bool) -> None:
        if other.name and (override or not self.name):
            self.name = other.name
        pairs = ((self.config, other.config), (self.spouts, other.spouts), (self.bolts, other.bolts))
        for mine, theirs in pairs:
            mine.update({key: node for key, node in theirs.items() if override or key not in mine})
        self.streams += other.streams


def _by_id(node: Node, warnings: Warnings) -> dict[str, Node]:
    components: dict[str, Node] = {}
    for item in node.items():
        name = item["id"].name()
        if name.startswith("__"):
            item["id"].fail(f"is {quoted(name)}, but Storm keeps ids that start with __ for itself")
        if name in components:
            item.warn(warnings, f"{quoted(name)} is defined twice; the last one counts, as in Flux")
        components[name] = item
    return components


def read_topology(
    definition: Definition, *, defaults: dict[str, Node], resource_aware: bool, warnings: Warnings
) -> dict[str, Any]:
    """The topology as in a snapshot, but with no id, and an owner only if the file names one."""
    if not definition.spouts:
        raise BadFileError(definition.file, "has no spouts; if it is an include, add the file that names it")
    conf = Node(defaults | definition.config, definition.file, 1, "config")
    inputs = _inputs(definition)
    fed = {name: bolt for name, bolt in definition.bolts.items() if name in inputs}
    for name, bolt in definition.bolts.items():
        if name not in fed:
            bolt.warn(warnings, f"no stream enters the bolt {quoted(name)}, so Flux drops it")

    components = []
    heap_of_tasks = 0.0
    default_request = topology_conf.default_request(conf)
    for name, node in (definition.spouts | fed).items():
        parallelism = node["parallelism"].whole(1, least=1)
        tasks = topology_conf.tasks(conf, asked=_optional(node["numTasks"]), parallelism=parallelism)
        component = {
            "id": name,
            "kind": "bolt" if name in fed else "spout",
            "executors": min(parallelism, tasks),
            "inputs": list(inputs.get(name, {})),
            **default_request,
            **_loads(node, warnings),
        }
        components.append(component)
        heap_of_tasks += component["on_heap"] * tasks
    components += topology_conf.system_components(conf, heap_of_tasks, resource_aware=resource_aware)
    topology_conf.add_constraints(conf, components, warnings)
    return {"name": _name(definition, warnings), "components": components, **topology_conf.fields(conf)}


def _name(definition: Definition, warnings: Warnings) -> str:
    if definition.name and "${" not in str(definition.name.value):
        return definition.name.name()
    stem = replace(definition.name, value=PureWindowsPath(definition.file).stem, key="the file's name").name()
    cause = f"no .properties file fills {definition.name.value}" if definition.name else "it has no name"
    definition.name.warn(warnings, f"{cause}, so the topology is named {quoted(stem)}, after the file")
    return stem


def _inputs(definition: Definition) -> dict[str, dict[str, None]]:
    """Bolt -> the components that feed it, in order and each once."""
    for name in sorted(definition.spouts.keys() & definition.bolts.keys()):
        definition.bolts[name]["id"].fail(f"{quoted(name)} names both a spout and a bolt")
    inputs: dict[str, dict[str, None]] = {}
    for stream in definition.streams:
        target = stream["to"].name()
        if target not in definition.bolts:
            stream["to"].fail(f"names {quoted(target)}, which is not a bolt")
        sources = inputs.setdefault(target, {})
        if (source := stream["from"].name()) != _SYSTEM:
            sources[source] = None
    for stream in definition.streams:
        source = stream["from"].name()
        if source != _SYSTEM and source not in definition.spouts and source not in inputs:
            cause = "a bolt that no stream enters" if source in definition.bolts else "no spout or bolt"
            stream["from"].fail(f"names {quoted(source)}, which is {cause}")
    return inputs


def _optional(node: Node) -> float | None:
    """Flux spells "not set" as -1."""
    number = node.number(-1, least=-1)
    return None if number < 0 else number


def _loads(node: Node, warnings: Warnings) -> dict[str, float]:
    loads = {
        "cpu": _optional(node["cpuLoad"]),
        "on_heap": _optional(node["onHeapMemoryLoad"]),
        "off_heap": _optional(node["offHeapMemoryLoad"]),
    }
    if loads["on_heap"] is None and loads.pop("off_heap") is not None:
        node["offHeapMemoryLoad"].warn(warnings, "Flux ignores offHeapMemoryLoad without onHeapMemoryLoad")
    if node["config"]:
        node["config"].warn(warnings, "a component's own config is ignored, as in Flux 2")
    return {name: amount for name, amount in loads.items() if amount is not None}
