"""The three rules together, as one edit of a topology. The planner has not yet seen it."""

from collections.abc import Callable, Collection
from datetime import UTC, datetime
from typing import Literal

from msgspec import UNSET, Struct
from msgspec.structs import replace

from apps.engine.accounting import Amounts
from apps.engine.changes import EditTopology
from apps.engine.charges import requested
from apps.engine.snapshot import Component, Topology, rounded
from apps.engine.wording import some
from apps.measurements.rollup.spans import STEP
from apps.measurements.rollup.usage import Usage
from apps.scheduling.sizing.cpu import advise_cpu
from apps.scheduling.sizing.figures import HOUR, HOURS_NEEDED, Finding, rounded_up
from apps.scheduling.sizing.memory import advise_heap, heap_limit, peaks_of
from apps.scheduling.sizing.parallelism import advise_parallelism

Piece = Literal["parallelism", "cpu", "memory"]
PIECES: tuple[Piece, ...] = ("parallelism", "cpu", "memory")


class Figure(Struct):
    requested: float
    advised: float


class ComponentEvidence(Struct, kw_only=True):
    """`cpu` and `on_heap` are for each executor. What was not measured for long enough is null."""

    id: str
    executors: Figure
    cpu: Figure
    on_heap: Figure
    busy: float | None  # the share of its time in `execute`, at its busy times
    cpu_used: float | None  # by each of the advised executors at its busy times, before the margin
    worker_heap: float | None  # the most that a worker with this component held after a collection


class Evidence(Struct, kw_only=True):
    start: datetime | None = None
    end: datetime | None = None
    hours: float = 0  # from `start` to `end`, gaps included
    components: list[ComponentEvidence] = []

    @property
    def is_enough(self) -> bool:
        """For some advice."""
        return any((c.busy, c.cpu_used, c.worker_heap) != (None, None, None) for c in self.components)


class Advice(Struct, kw_only=True):
    """`saving` is what it would stop asking for: negative where it should ask for more."""

    changes: list[EditTopology] = []
    saving: Amounts = Amounts()
    evidence: Evidence
    waiting_for: list[str] = []
    notes: list[str] = []

    @property
    def grows(self) -> bool:
        return min(self.saving.cpu, self.saving.memory) < 0


class Resizing(Struct):
    """Advice without its evidence, which changes with every sample."""

    edit: EditTopology
    saving: Amounts


def advise(
    topology: Topology,
    usage: Usage | None,
    *,
    workers: int,
    is_crowded: Callable[[], bool] = lambda: False,
    pieces: Collection[Piece] = PIECES,
) -> Advice:
    """`workers` is how many it has now. Only the `pieces` may change."""
    if usage is None:
        waiting = f"Measurements: there are none yet, and advice needs {HOURS_NEEDED} hours of them."
        return Advice(evidence=Evidence(), waiting_for=[waiting])
    parallelism = _only_if("parallelism" in pieces, advise_parallelism(topology, usage, is_crowded))
    executors = {c.id: int(parallelism.advised.get(c.id, c.executors)) for c in topology.components}
    cpu = _only_if("cpu" in pieces, advise_cpu(topology, usage, executors, workers, is_crowded))
    peaks = peaks_of(topology, usage)
    heap = _only_if("memory" in pieces, advise_heap(topology, usage, peaks, workers))
    components = [_resized(c, executors[c.id], cpu, heap) for c in topology.components]
    edited, findings = replace(topology, components=components), (cpu, heap, parallelism)
    advice = Advice(
        evidence=_evidence(topology, edited, usage, *findings),
        waiting_for=[sentence for finding in findings for sentence in finding.waiting_for],
        notes=[sentence for finding in findings for sentence in finding.notes],
    )
    if edited == topology:
        return advice
    limit = heap_limit(topology, edited, peaks) if heap.advised else topology.max_heap
    if limit != topology.max_heap:
        advice.notes.append(f"The heap limit must rise from {topology.max_heap:,g} MB to {limit:,g} MB.")
    fewer = [c.id for c in topology.components if executors[c.id] < c.executors]
    if unmeasured := [name for name in fewer if name not in cpu.advised or name not in heap.advised]:
        advice.notes.append(
            f"Each executor left in {some(unmeasured)} takes on more work and state. Without measured "
            "CPU and heap, check that its requests still cover that."
        )
    max_heap = UNSET if limit == topology.max_heap else limit
    advice.changes = [EditTopology(topology.id, components=components, max_heap=max_heap)]
    before, after = requested(topology), requested(edited)
    advice.saving = Amounts((before[0] - after[0]) / 1000, (before[1] - after[1]) / 1000)
    return advice


def _only_if(may_change: bool, finding: Finding) -> Finding:
    return finding if may_change else Finding(measured=finding.measured)


def _resized(component: Component, executors: int, cpu: Finding, heap: Finding) -> Component:
    on_heap = heap.advised.get(component.id, component.on_heap)
    if component.id in heap.advised and executors < component.executors and on_heap:
        on_heap = rounded_up(on_heap * component.executors / executors)  # they hold the same state
    each = cpu.advised.get(component.id, component.cpu)
    return replace(component, executors=executors, cpu=each, on_heap=on_heap)


def _evidence(
    topology: Topology, edited: Topology, usage: Usage, cpu: Finding, heap: Finding, parallelism: Finding
) -> Evidence:
    def measured(finding: Finding, name: str) -> float | None:
        return rounded(finding.measured[name]) if name in finding.measured else None

    start, end = int(usage.at[0]), int(usage.at[-1]) + STEP
    return Evidence(
        start=datetime.fromtimestamp(start, UTC),
        end=datetime.fromtimestamp(end, UTC),
        hours=round((end - start) / HOUR, 1),
        components=[
            ComponentEvidence(
                id=old.id,
                executors=Figure(old.executors, new.executors),
                cpu=Figure(old.cpu, new.cpu),
                on_heap=Figure(old.on_heap, new.on_heap),
                busy=measured(parallelism, old.id),
                cpu_used=measured(cpu, old.id),
                worker_heap=measured(heap, old.id),
            )
            for old, new in zip(topology.components, edited.components, strict=True)
        ],
    )
