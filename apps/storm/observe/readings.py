"""Turns the two replies about one topology into that topology and its workers."""

from collections import Counter, defaultdict

import msgspec
from msgspec.structs import replace

from apps.engine.snapshot import SharedRegion, Topology, Worker
from apps.engine.validation import check_topology, decode
from apps.storm.files.schedulers import is_round_robin
from apps.storm.observe.components import read_components
from apps.storm.observe.gaps import Gap
from apps.storm.observe.replies import Graph, TopologyPage, TopologyRow, WorkerRow

UNKNOWN_OWNER = "unknown"
SHARED_REGION = "(estimated)"


class Reading(msgspec.Struct):
    """One topology, as it was when last read. It is kept between polls, so that Nimbus is spared."""

    topology: Topology
    workers: list[Worker]
    hosts: dict[str, str]  # of the workers' supervisors, which may stop reporting
    gaps: list[Gap]
    summary: str
    read_at: float
    settled: bool  # if not, Storm was in mid-change or its workers had not all started


def fingerprint(row: TopologyRow) -> str:
    """The summary, less what changes by itself. Storm words its refusals anew in every round."""
    return msgspec.json.encode(
        replace(row, uptime_seconds=0, scheduler_info=row.scheduler_info if row.workers_total else None)
    ).decode()


def make_reading(
    row: TopologyRow, page: TopologyPage, graph: Graph, *, earlier: Reading | None, now: float
) -> Reading:
    """Raises InputError if the result is not a topology that a snapshot could hold."""
    contents, exact = _contents(page, graph)
    placed: Counter[str] = Counter()
    for executors in contents:
        placed.update(executors)
    components, gaps = read_components(
        row, page, graph, placed, earlier.topology.components if earlier else []
    )
    conf = page.configuration
    topology = Topology(
        id=row.id,
        name=row.name,
        owner=row.owner or UNKNOWN_OWNER,
        components=components,
        priority=29 if conf.priority is None else max(conf.priority, 0),
        max_heap=conf.max_heap or 768,
        one_executor_per_worker=bool(conf.one_executor),
        one_component_per_worker=bool(conf.one_component),
        favored_hosts=conf.favored or [],
        unfavored_hosts=conf.unfavored or [],
        workers=max(conf.workers or 1, 1),
        isolated_nodes=conf.isolated_nodes or None,
        round_robin=is_round_robin(conf.strategy),
    )
    if components and (shared := page.requested_shared_on_heap_mem + page.requested_shared_off_heap_mem):
        topology = replace(topology, shared_memory={SHARED_REGION: SharedRegion(off_heap_worker=shared)})
        components[0] = replace(components[0], shared_memory=[SHARED_REGION])
        gaps.add(Gap.SHARED_MEMORY)
    if not exact:
        gaps.add(Gap.PLACEMENT)
    if row.workers_total and not page.workers:
        gaps.add(Gap.WORKERS)
    workers = [
        _worker(row.id, w, executors)
        for w, executors in zip(page.workers, contents, strict=True)
        if executors
    ]
    in_flux = bool(graph) and (not exact or len(workers) != row.workers_total)
    reading = Reading(
        topology=topology,
        workers=sorted(workers, key=lambda worker: (worker.supervisor, worker.port)),
        hosts={worker.supervisor_id: worker.host for worker in page.workers},
        gaps=sorted(gaps),
        summary=fingerprint(row),
        read_at=now,
        settled=not in_flux and not gaps & {Gap.REQUESTS, Gap.WORKERS},
    )
    check_topology(topology, "topology")
    return decode(msgspec.to_builtins(reading), Reading)


def _contents(page: TopologyPage, graph: Graph) -> tuple[list[dict[str, int]], bool]:
    """Each worker's executors, and whether they were counted rather than estimated."""
    slots: defaultdict[tuple[str, int], Counter[str]] = defaultdict(Counter)
    for name, node in sorted(graph.items()):
        for executor in node.executors:
            slots[executor.host, executor.port][name] += 1
    addresses = [(worker.host, worker.port) for worker in page.workers]
    if sorted(addresses) == sorted(slots):
        return [dict(slots[address]) for address in addresses], True
    return _from_tasks(page), False


def _from_tasks(page: TopologyPage) -> list[dict[str, int]]:
    """Rounds running totals, so that the executors of a component add up."""
    ratio = {r.spout_id or r.bolt_id: r.executors / r.tasks for r in page.spouts + page.bolts if r.tasks}
    tasks: Counter[str] = Counter()
    given: Counter[str] = Counter()
    contents = []
    for worker in page.workers:
        executors = {}
        for name, count in sorted((worker.component_num_tasks or {}).items()):
            if count and name != "__system":
                tasks[name] += count
                executors[name] = max(1, round(tasks[name] * ratio.get(name, 1)) - given[name])
                given[name] += executors[name]
        contents.append(executors)
    return contents


def _worker(topology: str, row: WorkerRow, executors: dict[str, int]) -> Worker:
    """Storm's own charge is the truth: it knows the shared memory. Some schedulers report none."""
    memory = row.assigned_mem_on_heap + row.assigned_mem_off_heap
    reported = bool(row.assigned_cpu or memory)
    return Worker(
        topology=topology,
        supervisor=row.supervisor_id,
        port=row.port,
        executors=executors,
        cpu=row.assigned_cpu if reported else None,
        memory=memory if reported else None,
    )
