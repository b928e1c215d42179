"""A container's labels, by the rule that cAdvisor used for Mesos."""

from typing import NamedTuple

from apps.mesos import messages
from apps.mesos.messages import storable

RESERVED = ("framework", "source", "scheduler_sla")
MOST_LABELS = 100
LONGEST_VALUE = 1024

ExecutorKey = tuple[str, str]  # executor ids repeat across frameworks, so the framework's id comes first


class Labelling(NamedTuple):
    labels: dict[str, str]
    task: str = ""
    unmatched: str = ""  # why no task was found


def executor_key(info: messages.ExecutorInfo) -> ExecutorKey:
    return (info.framework_id.value if info.framework_id else "", info.executor_id.value)


def task_key(task: messages.Task) -> ExecutorKey:
    """A command task names no executor: its executor has the task's id."""
    return (task.framework_id.value, (task.executor_id or task.task_id).value)


class Labeller:
    def __init__(self, state: messages.State) -> None:
        infos = [framework.framework_info for framework in state.get_frameworks.frameworks]
        self.frameworks = {info.id.value: info.name for info in infos if info.id}
        # Reversed, so that the first of each key is the one kept.
        executors = reversed(state.get_executors.executors)
        self._executors = {executor_key(each.executor_info): each.executor_info for each in executors}
        tasks = reversed(state.get_tasks.launched_tasks + state.get_tasks.queued_tasks)
        self._tasks = {task_key(task): task for task in tasks}
        self._pending = {task_key(task) for task in state.get_tasks.pending_tasks}

    def label(self, container: messages.Container) -> Labelling:
        if container.framework_id is None or container.executor_id is None:
            kind = "nested" if container.container_id.parent else "standalone"
            return Labelling({}, unmatched=f"A {kind} container names no framework or executor.")
        key = (container.framework_id.value, container.executor_id.value)
        if key[0] not in self.frameworks:
            return Labelling({}, unmatched="The agent does not list its framework; a view ACL may hide it.")
        labels = {"framework": storable(self.frameworks[key[0]])}
        if key not in self._executors:
            return Labelling(labels, unmatched="The agent does not list its executor.")
        labels["source"] = storable(self._executors[key].source)
        if task := self._tasks.get(key):
            return Labelling(labels | _task_labels(task), task=storable(task.task_id.value))
        if key in self._pending:
            return Labelling(labels, unmatched="Its task is still pending.")
        return Labelling(labels, unmatched="No launched or queued task names its executor or has its id.")


def _task_labels(task: messages.Task) -> dict[str, str]:
    labels = {}
    if cpus := next((resource for resource in task.resources if resource.name == "cpus"), None):
        labels["scheduler_sla"] = "non_revocable" if cpus.revocable is None else "revocable"
    for label in ((task.labels and task.labels.labels) or [])[:MOST_LABELS]:
        if label.key not in RESERVED:
            labels[storable(label.key)] = storable(label.value or "", LONGEST_VALUE)
    return labels
