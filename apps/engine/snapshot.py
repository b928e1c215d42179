"""A whole cluster at one moment: snapshot format 1, as docs/formats.md describes it.

Treat these objects as immutable: snapshots share their parts, and `msgspec.structs.replace` edits a copy.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

MEGABYTE = 1024 * 1024
MAX_BYTES = 64 * MEGABYTE
MAX_RECORD_BYTES = 4 * MEGABYTE  # without white space, and without the records that it lists
MAX_SUPERVISORS = 100_000
MAX_COMPONENTS = 1_000
MAX_EXECUTORS = 2_000_000
MAX_AMOUNT = 100_000_000
MAX_INTEGER = 2**31 - 1
HOST_LISTS = ("blacklist", "suspect", "draining")
LIST_LIMITS = {  # by field of a snapshot: the most items, and what they are called
    "supervisors": (MAX_SUPERVISORS, "supervisors"),
    "tenants": (100_000, "tenants"),
    "topologies": (20_000, "topologies"),
    "workers": (MAX_EXECUTORS, "workers"),
    **dict.fromkeys(HOST_LISTS, (100_000, "hosts")),
}

Name = Annotated[str, Meta(min_length=1, max_length=255)]
Amount = Annotated[float, Meta(ge=0, le=MAX_AMOUNT)]
Count = Annotated[int, Meta(ge=1, le=MAX_EXECUTORS)]
NodeCount = Annotated[int, Meta(ge=0, le=MAX_SUPERVISORS)]
Priority = Annotated[int, Meta(ge=0, le=MAX_INTEGER)]
Uptime = Annotated[float, Meta(ge=0, le=MAX_INTEGER)]
Port = Annotated[int, Meta(ge=1, le=65535)]
Resources = dict[Name, Amount]
Scheduler = Literal["resource-aware", "multitenant"]
Strategy = Literal["default", "fifo", "generic"]
Kind = Literal["spout", "bolt", "system"]


def milli(amount: float) -> int:
    """An amount in whole thousandths, in which all arithmetic is exact."""
    return round(amount * 1000)


def rounded(amount: float) -> float:
    return round(amount * 1000) / 1000


def rounded_each(amounts: dict[str, float]) -> dict[str, float]:
    return {name: rounded(amount) for name, amount in amounts.items()} if amounts else amounts


class Record(Struct, forbid_unknown_fields=True, gc=False):
    """Records hold no cycles, and a large cluster has enough of them to slow the collector."""


class Settings(Record):
    min_worker_cpu: Amount = 0
    priority_strategy: Strategy = "default"
    hold: bool = False
    drain_batch: Count | None = None

    def __post_init__(self) -> None:
        self.min_worker_cpu = rounded(self.min_worker_cpu)


class Supervisor(Record, omit_defaults=True):
    id: Name
    host: Name
    ports: list[Port]
    cpu: Amount
    memory: Amount
    rack: Name = "default"
    resources: Resources = {}
    revocable: dict[Literal["cpu", "memory"], Amount] = {}

    def __post_init__(self) -> None:
        self.cpu, self.memory = rounded(self.cpu), rounded(self.memory)
        self.resources = rounded_each(self.resources)
        if self.revocable:
            self.revocable = {name: rounded(amount) for name, amount in self.revocable.items()}


class Tenant(Record):
    name: Name
    cpu: Amount = 0
    memory: Amount = 0
    resources: Resources = {}
    isolated_nodes: NodeCount = 0

    def __post_init__(self) -> None:
        self.cpu, self.memory = rounded(self.cpu), rounded(self.memory)
        self.resources = rounded_each(self.resources)


class SharedRegion(Record, omit_defaults=True):
    on_heap: Amount = 0
    off_heap_worker: Amount = 0
    off_heap_node: Amount = 0

    def __post_init__(self) -> None:
        self.on_heap = rounded(self.on_heap)
        self.off_heap_worker, self.off_heap_node = rounded(self.off_heap_worker), rounded(self.off_heap_node)


class Component(Record, omit_defaults=True):
    id: Name
    executors: Count
    kind: Kind | None = None  # never None once built
    cpu: Amount = 10
    on_heap: Amount = 128
    off_heap: Amount = 0
    resources: Resources = {}
    inputs: list[Name] = []
    shared_memory: list[Name] = []
    max_per_node: Count | None = None
    incompatible: list[Name] = []

    def __post_init__(self) -> None:
        self.kind = self.kind or ("bolt" if self.inputs else "spout")
        self.cpu, self.resources = rounded(self.cpu), rounded_each(self.resources)
        self.on_heap, self.off_heap = rounded(self.on_heap), rounded(self.off_heap)


Components = Annotated[list[Component], Meta(min_length=1, max_length=MAX_COMPONENTS)]


class Topology(Record, omit_defaults=True):
    id: Name
    owner: Name
    components: Components
    name: Name = ""  # the id, unless given
    priority: Priority = 29
    uptime: Uptime = 0
    best_effort: bool = False
    max_heap: Amount = 768
    one_executor_per_worker: bool = False
    one_component_per_worker: bool = False
    favored_hosts: list[Name] = []
    unfavored_hosts: list[Name] = []
    shared_memory: dict[Name, SharedRegion] = {}
    workers: Count = 1
    isolated_nodes: NodeCount | None = None

    def __post_init__(self) -> None:
        self.name = self.name or self.id
        self.max_heap, self.uptime = rounded(self.max_heap), rounded(self.uptime)

    @property
    def executors(self) -> int:
        return sum(component.executors for component in self.components)

    @property
    def queue_key(self) -> tuple[int, float, str]:
        """Sorts a tenant's queue: by priority, then longest uptime, then id."""
        return self.priority, -self.uptime, self.id


class Worker(Record, omit_defaults=True):
    topology: Name
    supervisor: Name
    port: Port
    executors: Annotated[dict[Name, Count], Meta(min_length=1)]
    # What the cluster reports for this worker; each replaces the computed charge.
    cpu: Amount | None = None
    memory: Amount | None = None

    def __post_init__(self) -> None:
        if self.cpu is not None:
            self.cpu = rounded(self.cpu)
        if self.memory is not None:
            self.memory = rounded(self.memory)


class Snapshot(Record, kw_only=True):
    format: Literal[1]
    name: str
    scheduler: Scheduler = "resource-aware"
    settings: Settings = field(default_factory=Settings)
    supervisors: list[Supervisor] = []
    tenants: list[Tenant] = []
    topologies: list[Topology] = []
    workers: list[Worker] = []
    blacklist: list[Name] = []
    suspect: list[Name] = []
    draining: list[Name] = []
