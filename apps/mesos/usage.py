"""What an agent's executors hold and use: the input of an estimator."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from msgspec import Struct

from apps.mesos import messages
from apps.mesos.amounts import Amounts
from apps.mesos.labels import ExecutorKey, executor_key, task_key
from apps.mesos.resources import ResourceJSON, Resources, read_resources

LARGEST_FIGURE = 1e8  # cpus or MiB; anything above is a broken counter


class Meter(Struct, frozen=True, array_like=True):
    """One container's counters at the last poll, and the use that they showed."""

    first_seen: float
    timestamp: float
    cpu_seconds: float | None
    cpus: float | None
    mem: float | None


@dataclass(frozen=True, slots=True)
class ExecutorUsage:
    allocated: Resources
    ours: bool = False
    meter: Meter | None = None
    age: float = 0


@dataclass(frozen=True, slots=True)
class Usage:
    executors: Mapping[ExecutorKey, ExecutorUsage]
    capacity: Amounts | None = None
    # Allocated by the agent's metrics, but to no executor that we can see: a view ACL hides it.
    hidden: Amounts = Amounts()  # noqa: RUF009 (frozen)
    hidden_revocable: Amounts = Amounts()  # noqa: RUF009

    def revocable(self, *, with_ours: bool = True) -> Resources:
        """Without `allocation_info`, which would keep it from matching a pool."""
        holders = [each for each in self.executors.values() if with_ours or not each.ours]
        return Resources(e for each in holders for e in each.allocated if e.revocable).unallocated()


def read_meters(containers: list[messages.Container], before: Mapping[str, Meter]) -> dict[str, Meter]:
    """Container id to its meter. CPU use is known from the second poll."""
    meters = {}
    for container in containers:
        if statistics := container.resource_statistics:
            name = messages.storable(container.container_id.value)
            meters[name] = _meter(statistics, before.get(name))
    return meters


def _meter(statistics: messages.Statistics, last: Meter | None) -> Meter:
    now, user, system = statistics.timestamp, statistics.cpus_user_time_secs, statistics.cpus_system_time_secs
    seconds = None if user is None or system is None else user + system
    cpus = None
    if last and seconds is not None and last.cpu_seconds is not None and seconds >= last.cpu_seconds:
        if now > last.timestamp:
            cpus = min((seconds - last.cpu_seconds) / (now - last.timestamp), LARGEST_FIGURE)
        elif now == last.timestamp:
            cpus = last.cpus  # the same sample again says nothing new, least of all "idle"
    size = statistics.mem_total_bytes if statistics.mem_rss_bytes is None else statistics.mem_rss_bytes
    mem = None if size is None else min(size / 2**20, LARGEST_FIGURE)
    return Meter(min(last.first_seen, now) if last else now, now, seconds, cpus, mem)


def read_usage(
    *,
    state: messages.State,
    containers: list[messages.Container],
    meters: Mapping[str, Meter],
    metrics: Mapping[str, float],
    framework: str,
) -> Usage:
    """`framework` is the name or id of our own."""
    infos = [each.framework_info for each in state.get_frameworks.frameworks]
    ours = {
        info.id.value for info in infos if info.id and framework and framework in (info.name, info.id.value)
    }
    metered = {
        (each.framework_id.value, each.executor_id.value): meters.get(
            messages.storable(each.container_id.value)
        )
        for each in containers
        if each.framework_id and each.executor_id and not each.container_id.parent
    }
    held, started = _allocations(state)
    executors = {}
    for key, entries in held.items():
        meter = metered.get(key)
        age = meter.timestamp - min(meter.first_seen, started.get(key, meter.first_seen)) if meter else 0
        executors[key] = ExecutorUsage(read_resources(entries), key[0] in ours, meter, age)
    # The metrics count pending tasks too.
    pending = read_resources(entry for task in state.get_tasks.pending_tasks for entry in task.resources)
    listed = [pending, *(each.allocated for each in executors.values())]
    seen = Amounts.total(map(Amounts.of, listed))
    seen_revocable = Amounts.total(Amounts.of(each.revocable()) for each in listed)
    return Usage(
        executors,
        capacity=_pair(metrics, "total")
        if {"slave/cpus_total", "slave/mem_total"} <= metrics.keys()
        else None,
        hidden=_pair(metrics, "used") - (seen - seen_revocable),
        hidden_revocable=_pair(metrics, "revocable_used") - seen_revocable,
    )


def _allocations(
    state: messages.State,
) -> tuple[dict[ExecutorKey, list[ResourceJSON]], dict[ExecutorKey, float]]:
    """Each executor's own resources plus its live tasks', and when its newest task started."""
    held: dict[ExecutorKey, list[ResourceJSON]] = defaultdict(list)
    started: dict[ExecutorKey, float] = {}
    for executor in state.get_executors.executors:
        held[executor_key(executor.executor_info)] += executor.executor_info.resources
    for task in state.get_tasks.launched_tasks + state.get_tasks.queued_tasks:
        key = task_key(task)
        if key not in held:  # its statuses may still say where it runs
            key = next(((key[0], each.executor_id.value) for each in task.statuses if each.executor_id), key)
        held[key] += task.resources
        if times := [each.timestamp for each in task.statuses if each.timestamp]:
            started[key] = max(started.get(key, 0), min(times))
    return held, started


def _pair(metrics: Mapping[str, float], suffix: str) -> Amounts:
    return Amounts.from_mesos(metrics.get(f"slave/cpus_{suffix}", 0), metrics.get(f"slave/mem_{suffix}", 0))
