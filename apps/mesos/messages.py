"""The fields that we read from v1 responses.

Decoding skips every other field, so an executor's environment never becomes an object that could
be stored or logged. Mesos omits empty lists before 1.10, hence the defaults.
"""

from typing import Annotated

from msgspec import Meta, Struct, field

from apps.mesos.resources.json_form import Id, Labels, ResourceJSON

Quantity = Annotated[float, Meta(ge=0, le=1e19)]


class FrameworkInfo(Struct):
    id: Id | None = None
    name: str = ""


class Framework(Struct):
    framework_info: FrameworkInfo


class ExecutorInfo(Struct):
    executor_id: Id
    framework_id: Id | None = None
    source: str = ""
    resources: list[ResourceJSON] = []


class Executor(Struct):
    executor_info: ExecutorInfo


class TaskStatus(Struct):
    timestamp: Quantity | None = None
    executor_id: Id | None = None


class Task(Struct):
    task_id: Id
    framework_id: Id
    executor_id: Id | None = None
    resources: list[ResourceJSON] = []
    labels: Labels | None = None
    statuses: list[TaskStatus] = []


class Frameworks(Struct):
    frameworks: list[Framework] = []


class Executors(Struct):
    executors: list[Executor] = []


class Tasks(Struct):
    pending_tasks: list[Task] = []
    queued_tasks: list[Task] = []
    launched_tasks: list[Task] = []


class State(Struct):
    get_frameworks: Frameworks = field(default_factory=Frameworks)
    get_executors: Executors = field(default_factory=Executors)
    get_tasks: Tasks = field(default_factory=Tasks)


class Statistics(Struct):
    timestamp: Quantity
    cpus_user_time_secs: Quantity | None = None
    cpus_system_time_secs: Quantity | None = None
    mem_rss_bytes: Quantity | None = None
    mem_total_bytes: Quantity | None = None


class ContainerId(Struct):
    value: str
    parent: Id | None = None


class Container(Struct):
    container_id: ContainerId
    framework_id: Id | None = None
    executor_id: Id | None = None
    resource_statistics: Statistics | None = None


class Containers(Struct):
    containers: list[Container] = []


class Metric(Struct):
    name: str
    value: float | None = None


class Metrics(Struct):
    metrics: list[Metric] = []


class Flag(Struct):
    name: str
    value: str = ""


class Flags(Struct):
    flags: list[Flag] = []


class AgentInfo(Struct):
    hostname: str
    port: int = 5051
    id: Id | None = None


class Identity(Struct):
    agent_info: AgentInfo


class ListedAgent(Struct):
    agent_info: AgentInfo
    active: bool = True
    deactivated: bool = False
    pid: str = ""


class Agents(Struct):
    agents: list[ListedAgent] = []
    recovered_agents: list[AgentInfo] = []


class Response(Struct):
    """The envelope: `type`, and one field of the same name in lower case."""

    type: str
    get_agent: Identity | None = None
    get_agents: Agents | None = None
    get_containers: Containers | None = None
    get_flags: Flags | None = None
    get_metrics: Metrics | None = None
    get_state: State | None = None


def storable(text: str, longest: int = 255) -> str:
    """An agent's text, made to fit a column. PostgreSQL cannot store NUL."""
    return text[:longest].replace("\0", "\N{REPLACEMENT CHARACTER}")
