"""The parts of the UI's replies that are read. Every other field is dropped as the JSON is decoded.

That makes the two configuration shapes the allow-list: Storm sends its secrets beside these keys.
"""

from typing import Annotated

from msgspec import Meta, Struct, field

from apps.engine.snapshot import MAX_AMOUNT, MAX_EXECUTORS, MAX_INTEGER

Figure = Annotated[float, Meta(ge=-MAX_AMOUNT * 1e4, le=MAX_AMOUNT * 1e4)]
Tally = Annotated[int, Meta(ge=0, le=MAX_EXECUTORS)]


class Reply(Struct, rename="camel", kw_only=True):
    pass


class Nimbus(Reply):
    status: str = ""
    version: str = ""


class Nimbuses(Reply):
    nimbuses: list[Nimbus]


class ClusterConf(Struct):
    scheduler: str | None = field(name="storm.scheduler", default=None)
    priority_strategy: str | None = field(name="resource.aware.scheduler.priority.strategy", default=None)
    min_worker_cpu: Figure | None = field(name="storm.worker.min.cpu.pcore.percent", default=None)
    ports: list[int] | None = field(name="supervisor.slots.ports", default=None)


class SupervisorRow(Reply):
    id: str
    host: str
    slots_total: Annotated[int, Meta(ge=0, le=10_000)]
    total_cpu: Figure = 0
    total_mem: Figure = 0
    used_cpu: Figure = 0
    used_mem: Figure = 0
    total_generic_resources: str | None = None
    blacklisted: bool | None = None  # from Storm 2.2


class Supervisors(Reply):
    supervisors: list[SupervisorRow]


class OwnerRow(Reply):
    """An unset guarantee is "N/A" or -1."""

    owner: str
    cpu_guarantee: Figure | str | None = None
    memory_guarantee: Figure | str | None = None
    isolated_nodes: int | str | None = None


class Owners(Reply):
    owners: list[OwnerRow]


class TopologyRow(Reply):
    """Counts are of what is assigned. `requestedTotalMem` is left out because Storm miscomputes it."""

    id: str
    name: str
    owner: str | None = None
    status: str = "ACTIVE"
    scheduler_info: str | None = None
    uptime_seconds: Annotated[float, Meta(ge=-MAX_INTEGER, le=MAX_INTEGER)] = 0
    workers_total: Tally = 0
    executors_total: Tally = 0
    tasks_total: Tally = 0
    requested_cpu: Figure = 0
    requested_mem_on_heap: Figure = 0
    requested_mem_off_heap: Figure = 0
    assigned_cpu: Figure = 0
    assigned_mem_on_heap: Figure = 0
    assigned_mem_off_heap: Figure = 0


class Topologies(Reply):
    topologies: list[TopologyRow]


class Constraint(Struct):
    max_per_node: int | None = field(name="maxNodeCoLocationCnt", default=None)
    incompatible: list[str] | str | None = field(name="incompatibleComponents", default=None)


class TopologyConf(Struct):
    priority: int | None = field(name="topology.priority", default=None)
    workers: int | None = field(name="topology.workers", default=None)
    max_heap: Figure | None = field(name="topology.worker.max.heap.size.mb", default=None)
    isolated_nodes: int | None = field(name="topology.isolate.machines", default=None)
    cpu: Figure | None = field(name="topology.component.cpu.pcore.percent", default=None)
    on_heap: Figure | None = field(name="topology.component.resources.onheap.memory.mb", default=None)
    off_heap: Figure | None = field(name="topology.component.resources.offheap.memory.mb", default=None)
    one_executor: bool | None = field(name="topology.ras.one.executor.per.worker", default=None)
    one_component: bool | None = field(name="topology.ras.one.component.per.worker", default=None)
    favored: list[str] | None = field(name="topology.scheduler.favored.nodes", default=None)
    unfavored: list[str] | None = field(name="topology.scheduler.unfavored.nodes", default=None)
    strategy: str | None = field(name="topology.scheduler.strategy", default=None)
    spread: list[str] | None = field(name="topology.spread.components", default=None)
    constraints: dict[str, Constraint] | list[list[str]] | None = field(
        name="topology.ras.constraints", default=None
    )


class ComponentRow(Reply):
    """Counts only executors with a heartbeat; if no spout or no bolt has one, those of the submission."""

    spout_id: str = ""
    bolt_id: str = ""
    executors: Tally = 0
    tasks: Tally = 0
    requested_cpu: Figure | None = None
    requested_mem_on_heap: Figure | None = None
    requested_mem_off_heap: Figure | None = None
    requested_generic_resources_comp: str | None = None


class WorkerRow(Reply):
    supervisor_id: str
    host: str
    port: int
    assigned_cpu: Figure = 0
    assigned_mem_on_heap: Figure = 0
    assigned_mem_off_heap: Figure = 0
    component_num_tasks: dict[str, Tally] | None = None


class TopologyPage(Reply):
    spouts: list[ComponentRow]
    bolts: list[ComponentRow]
    workers: list[WorkerRow] = []
    configuration: TopologyConf = field(default_factory=TopologyConf)
    requested_shared_on_heap_mem: Figure = 0
    requested_shared_off_heap_mem: Figure = 0


class Stream(Struct):
    component: str = field(name=":component")


class Executor(Struct):
    host: str = field(name=":host")
    port: int = field(name=":port")


class GraphNode(Struct):
    inputs: list[Stream] = field(name=":inputs", default=[])
    executors: list[Executor] = field(name=":stats", default=[])


Graph = dict[str, GraphNode]


def generic_resources(text: str | None) -> dict[str, float]:
    """Reads "a.b=1.0 gpu.count=2.0". Storm lists every resource that it has heard of, most of them as 0."""
    pairs = (word.rpartition("=") for word in (text or "").split())
    amounts = {name: _number(amount) for name, _, amount in pairs if name}
    return {name: amount for name, amount in amounts.items() if 0 < amount <= MAX_AMOUNT}


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return 0
