"""Storm's maps of resources, where CPU and memory go by several names."""

from apps.storm.files.yaml_tree import Node

STANDARD_FIELDS = {
    "supervisor.cpu.capacity": "cpu",
    "topology.component.cpu.pcore.percent": "cpu",
    "cpu.pcore.percent": "cpu",
    "supervisor.memory.capacity.mb": "memory",
    "memory.mb": "memory",
    "topology.component.resources.onheap.memory.mb": "on_heap",
    "onheap.memory.mb": "on_heap",
    "topology.component.resources.offheap.memory.mb": "off_heap",
    "offheap.memory.mb": "off_heap",
}


def split_resources(node: Node) -> tuple[dict[str, float], dict[str, float]]:
    """CPU and memory under a snapshot's field names, and then the generic resources."""
    standard, generic = {}, {}
    for name, amount in node.mapping().items():
        if name in STANDARD_FIELDS:
            standard[STANDARD_FIELDS[name]] = amount.number()
        else:
            amount.check_key("a resource's name")
            generic[name] = amount.number()
    return standard, generic
