"""What is planned in place of a topology that a snapshot cannot hold as it is, and the way back."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from msgspec.structs import replace

from apps.engine.charges import charge_workers
from apps.engine.snapshot import MAX_COMPONENTS, Component, Topology, Worker
from apps.storm.managed.fitting.values import fit_amount, fit_name

NOT_PLACED = Component("(not placed)", 1, "system", cpu=0, on_heap=0)


@dataclass(frozen=True)
class Substitute:
    topology: Topology
    workers: list[Worker]
    sent_id: str
    sent_workers: list[Worker]  # in the order of `workers`
    # By component of `topology`: the components that it stands for, with their executors.
    members: dict[str, dict[str, int]] = field(default_factory=dict)

    @property
    def differs(self) -> bool:
        return self.topology.id != self.sent_id or self.workers != self.sent_workers or bool(self.members)

    def restore(self, planned: list[Worker]) -> list[Worker]:
        """A worker that the plan keeps goes back exactly as it was sent, so that it does not restart."""
        running = {
            (ours.supervisor, ours.port): (ours.executors, sent)
            for ours, sent in zip(self.workers, self.sent_workers, strict=True)
        }
        kept, new = [], []
        for worker in planned:
            executors, sent = running.get((worker.supervisor, worker.port), (None, worker))
            if worker.executors == executors:
                kept.append(sent)
            else:
                new.append(worker)
        placed: Counter[str] = Counter()
        for worker in kept:
            placed.update(worker.executors)
        return kept + [replace(w, topology=self.sent_id, executors=self._take(w, placed)) for w in new]

    def _take(self, worker: Worker, placed: Counter[str]) -> dict[str, int]:
        """Executors for a new worker, which it adds to `placed`."""
        if not self.members:
            return worker.executors
        executors = {}
        for component, wanted in worker.executors.items():
            for member, count in self.members[component].items():
                if taken := min(wanted, count - placed[member]):
                    executors[member] = taken
                    placed[member] += taken
                    wanted -= taken
        return executors


def rename(sent_id: str, topology: Topology, sent_workers: list[Worker]) -> Substitute:
    """The same topology, under an id that a snapshot allows."""
    return Substitute(
        topology, [replace(w, topology=topology.id) for w in sent_workers], sent_id, sent_workers
    )


def fold(whole: Substitute) -> Substitute:
    """Components that ask for the same and have no constraints become one, which every rule treats alike."""
    topology = whole.topology
    groups = _interchangeable(topology)
    ids = {c.id: _group_id(group) for group in groups for c in group}
    components = [
        replace(
            group[0],
            id=ids[group[0].id],
            executors=sum(c.executors for c in group),
            inputs=sorted({ids.get(source, source) for c in group for source in c.inputs}),
        )
        for group in groups
    ]
    warning = (
        f"Its {len(topology.components):,} components are past the limit of {MAX_COMPONENTS:,}, "
        "so those that ask for the same are planned and shown as one"
    )
    workers = []
    for worker in whole.workers:
        executors: Counter[str] = Counter()
        for component, count in worker.executors.items():
            executors[ids[component]] += count
        workers.append(replace(worker, executors=dict(executors)))
    return Substitute(
        replace(topology, components=components, warnings=[*topology.warnings, warning]),
        workers,
        whole.sent_id,
        whole.sent_workers,
        {ids[group[0].id]: {c.id: c.executors for c in group} for group in groups},
    )


def stand_in(whole: Substitute, why: str, min_worker_cpu: float) -> Substitute:
    """Only its workers, each as one executor, so that they stay charged to their supervisors."""
    topology = whole.topology
    charges = charge_workers([topology], whole.workers, min_worker_cpu)
    # A worker can state its CPU and memory, but generic resources must come from a component.
    by_resources: dict[frozenset[tuple[str, float]], list[int]] = defaultdict(list)
    for index, resources in enumerate(_generic_resources(topology, whole.workers)):
        by_resources[frozenset(resources.items())].append(index)
    components, workers = [], list(whole.workers)
    for number, (amounts, indexes) in enumerate(by_resources.items(), 1):
        name = "(workers)" if len(by_resources) == 1 else f"(workers of kind {number})"
        cpu, memory = (
            fit_amount(sum(charges[i][part] for i in indexes) / len(indexes) / 1000) for part in (0, 1)
        )
        components.append(Component(name, len(indexes), "system", cpu, 0, memory, dict(amounts)))
        for i in indexes:
            cpu, memory = (fit_amount(amount / 1000) for amount in charges[i])
            workers[i] = replace(workers[i], executors={name: 1}, cpu=cpu, memory=memory)
    if not workers or sum(sum(w.executors.values()) for w in whole.workers) < topology.executors:
        components.append(NOT_PLACED)
    reduced = replace(
        topology, components=components, shared_memory={}, unschedulable=topology.unschedulable or why
    )
    return Substitute(reduced, workers, whole.sent_id, whole.sent_workers)


def _interchangeable(topology: Topology) -> list[list[Component]]:
    constrained = {name for c in topology.components for name in c.incompatible}
    unmixed = topology.one_component_per_worker and not topology.one_executor_per_worker
    groups: dict[object, list[Component]] = defaultdict(list)
    for c in topology.components:
        alone = unmixed or c.max_per_node or c.incompatible or c.id in constrained
        request = (
            c.kind,
            c.cpu,
            c.on_heap,
            c.off_heap,
            frozenset(c.resources.items()),
            frozenset(c.shared_memory),
        )
        groups[c.id if alone else request].append(c)
    return list(groups.values())


def _group_id(group: list[Component]) -> str:
    return group[0].id if len(group) == 1 else fit_name(f"{group[0].id} and {len(group) - 1:,} more")


def _generic_resources(topology: Topology, workers: list[Worker]) -> list[dict[str, float]]:
    """What each worker holds. If too many differ, each is charged the most that any holds."""
    requests = {c.id: c.resources for c in topology.components}
    held: list[dict[str, float]] = []
    most: dict[str, float] = {}
    for worker in workers:
        total: dict[str, float] = {}
        for component, count in worker.executors.items():
            for name, amount in requests[component].items():
                total[name] = fit_amount(total.get(name, 0) + amount * count)
                most[name] = max(most.get(name, 0), total[name])
        held.append(total)
    kinds = {frozenset(total.items()) for total in held}
    return held if len(kinds) < MAX_COMPONENTS else [most] * len(held)
