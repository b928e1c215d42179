"""Builds the v1 answers of an agent from a description of what runs on it."""

from dataclasses import dataclass, field
from typing import Any
from uuid import NAMESPACE_DNS, uuid5

import msgspec

from apps.mesos import messages
from apps.mesos.fetching import Reading
from apps.mesos.resources import Resources, parse_resources, to_json

Json = dict[str, Any]


@dataclass
class SimulatedTask:
    """A task with an executor and a container of its own."""

    name: str
    framework: str
    cpus: float
    mem: float
    revocable: bool = False
    labels: dict[str, str] = field(default_factory=dict)
    started: float = 0
    cpu_seconds: float = 0
    mem_used: float = 0

    def ids(self) -> Json:
        return {"framework_id": {"value": f"{self.framework}-0001"}, "executor_id": {"value": self.name}}

    def resources(self) -> Resources:
        resources = parse_resources(f"cpus:{self.cpus};mem:{self.mem}")
        return Resources(entry._replace(revocable=self.revocable, allocated_to="*") for entry in resources)


@dataclass
class SimulatedAgent:
    hostname: str
    cpus: float = 16
    mem: float = 65_536
    load: float = 1
    tasks: list[SimulatedTask] = field(default_factory=list)

    def answer(self, call: str, now: float) -> Json | None:
        """None for a call that an agent does not know."""
        match call:
            case "GET_AGENT":
                body: Json = {"agent_info": self.info()}
            case "GET_STATE":
                body = self._state()
            case "GET_CONTAINERS":
                body = {"containers": [self._container(task, now) for task in self.tasks]}
            case "GET_METRICS":
                body = {
                    "metrics": [{"name": name, "value": value} for name, value in self._metrics().items()]
                }
            case _:
                return None
        return {"type": call, call.lower(): body}

    def reading(self, now: float) -> Reading:
        """What a poll would read."""
        containers = [self._container(task, now) for task in self.tasks]
        return Reading(
            self.hostname,
            self.info()["id"]["value"],
            msgspec.convert(self._state(), messages.State),
            msgspec.convert(containers, list[messages.Container]),
            self._metrics(),
        )

    def info(self) -> Json:
        return {"hostname": self.hostname, "port": 5051, "id": {"value": f"simulated-{self.hostname}"}}

    def _state(self) -> Json:
        frameworks = {task.framework: task.ids()["framework_id"] for task in self.tasks}
        return {
            "get_frameworks": {
                "frameworks": [
                    {"framework_info": {"id": key, "name": name}} for name, key in frameworks.items()
                ]
            },
            "get_executors": {
                "executors": [{"executor_info": task.ids() | {"source": task.name}} for task in self.tasks]
            },
            "get_tasks": {"launched_tasks": [self._task(task) for task in self.tasks]},
        }

    def _task(self, task: SimulatedTask) -> Json:
        return task.ids() | {
            "task_id": {"value": task.name},
            "state": "TASK_RUNNING",
            "resources": to_json(task.resources()),
            "labels": {"labels": [{"key": key, "value": value} for key, value in task.labels.items()]},
            "statuses": [{"state": "TASK_RUNNING", "timestamp": task.started}],
        }

    def _container(self, task: SimulatedTask, now: float) -> Json:
        return task.ids() | {
            "container_id": {
                "value": str(uuid5(NAMESPACE_DNS, f"{task.name}.{task.framework}.{self.hostname}"))
            },
            "resource_statistics": {
                "timestamp": now,
                "cpus_user_time_secs": task.cpu_seconds * 0.9,
                "cpus_system_time_secs": task.cpu_seconds * 0.1,
                "cpus_soft_limit": task.cpus,
                "mem_rss_bytes": int(task.mem_used * 2**20),
                "mem_limit_bytes": int(task.mem * 2**20),
            },
        }

    def _metrics(self) -> dict[str, float]:
        metrics = {"slave/cpus_total": self.cpus, "slave/mem_total": self.mem}
        for suffix, revocable in [("used", False), ("revocable_used", True)]:
            tasks = [task for task in self.tasks if task.revocable == revocable]
            metrics[f"slave/cpus_{suffix}"] = sum(task.cpus for task in tasks)
            metrics[f"slave/mem_{suffix}"] = sum(task.mem for task in tasks)
        return metrics | {"system/load_5min": self.load, "system/load_15min": round(self.load * 0.8, 2)}
