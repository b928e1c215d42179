"""A topology's components and streams, with the load and traffic that they had last."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np
from django.utils import timezone

from apps.clusters.models import Cluster
from apps.engine.snapshot import Component, Topology
from apps.measurements.rollup.spans import STEPS
from apps.measurements.rollup.tables import Figures
from apps.measurements.rollup.usage import ComponentUsage, Usage, shown
from apps.measurements.selectors.usage import read_usages

LAST_STEPS = 12  # the UI is polled slowly, so components' latest figures differ in age
CURRENT = timedelta(minutes=20)
SATURATED = 0.8
FEW_ARRIVALS = 300  # more take too long to add up for a page, and are rolled up within five minutes


@dataclass(frozen=True)
class MeasuredComponent:
    id: str
    kind: Literal["spout", "bolt", "system"] | None
    executors: int
    requested_cpu: float  # this and `cpu` are of all its executors
    cpu: float | None
    reported: float | None  # the share of its executors from which `cpu` is scaled
    busy: float | None
    busiest: float | None

    @property
    def load(self) -> float | None:
        """How near it is to its limit. An executor is one thread, so it can use at most one core."""
        if self.busiest is not None or self.cpu is None:
            return self.busiest
        return min(1, self.cpu / self.executors / 100)


@dataclass(frozen=True)
class MeasuredStream:
    source: str
    target: str
    tuples_per_second: float | None


@dataclass(frozen=True)
class MeasuredGraph:
    at: datetime | None  # the start of the last step with a sample
    components: list[MeasuredComponent]
    streams: list[MeasuredStream]
    bottleneck: str | None  # the component nearest to its limit
    saturated: bool  # whether it is at that limit

    @property
    def is_current(self) -> bool:
        return bool(self.at and timezone.now() - self.at <= CURRENT)


def read_graph(cluster: Cluster, topology: Topology) -> MeasuredGraph:
    return read_graphs(cluster, [topology])[topology.id]


def read_graphs(cluster: Cluster, topologies: Sequence[Topology]) -> dict[str, MeasuredGraph]:
    """By id."""
    arrivals = (
        cluster.arrivals.filter(topology=topologies[0].name) if len(topologies) == 1 else cluster.arrivals
    )
    waiting = arrivals.all()[: FEW_ARRIVALS + 1].count() <= FEW_ARRIVALS
    usages = dict(read_usages(cluster, topologies, LAST_STEPS / STEPS, waiting=waiting))
    return {topology.id: _graph(topology, usages.get(topology.name)) for topology in topologies}


def _graph(topology: Topology, usage: Usage | None) -> MeasuredGraph:
    used = usage.components if usage else {}
    components = [_component(each, used.get(each.id)) for each in topology.components]
    traffic = usage.traffic if usage else {}
    streams = [
        MeasuredStream(source, target.id, _latest(traffic.get((source, target.id))))
        for target in topology.components
        for source in dict.fromkeys(target.inputs)
    ]
    bottleneck = _bottleneck(components, streams)
    return MeasuredGraph(
        at=datetime.fromtimestamp(int(usage.at[-1]), UTC) if usage else None,
        components=components,
        streams=streams,
        bottleneck=bottleneck.id if bottleneck else None,
        saturated=bool(bottleneck and (bottleneck.load or 0) >= SATURATED),
    )


def _component(component: Component, usage: ComponentUsage | None) -> MeasuredComponent:
    figures = (usage.cpu, usage.reported, usage.busy, usage.busy_peak) if usage else (None,) * 4
    cpu, reported, busy, busiest = map(_latest, figures)
    requested = round(component.cpu * component.executors, 3)
    return MeasuredComponent(
        component.id, component.kind, component.executors, requested, cpu, reported, busy, busiest
    )


def _latest(figures: Figures | None) -> float | None:
    known = [] if figures is None else figures[np.isfinite(figures)].tolist()
    return shown(known[-1]) if known else None


def _bottleneck(
    components: Sequence[MeasuredComponent], streams: Sequence[MeasuredStream]
) -> MeasuredComponent | None:
    """A bolt that waits on a full queue looks busy too, so the last of a saturated run is the cause."""
    saturated = {each.id for each in components if (each.load or 0) >= SATURATED}
    waiting = {s.source for s in streams if s.target in saturated and s.source != s.target}
    causes = saturated - waiting or saturated
    loaded = [each for each in components if each.load and (not causes or each.id in causes)]
    return max(loaded, key=lambda each: each.load or 0, default=None)
