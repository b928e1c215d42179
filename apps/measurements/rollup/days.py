"""Adds readings to the days of a topology and of its supervisors. Each second of a slot counts once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise
from typing import NamedTuple

import msgspec
import numpy as np

from apps.clusters.packing import pack, unpack
from apps.measurements.rollup import spans
from apps.measurements.rollup.readings import ComponentReading, Reading
from apps.measurements.rollup.spans import DAY, Spans
from apps.measurements.rollup.tables import COMPONENT, STREAM, TOTALS, Layout, Table, pack_table, unpack_table

Lane = tuple[str, int, bool]  # supervisor, port, and whether polled: a poll must not hide a worker's own word
ANY_WORKER: Lane = ("", 0, False)
Entries = list[tuple[float, ...]]


class Columns(NamedTuple):
    """A `Day` row's. Charts read only the totals, and only a roll-up needs what was counted."""

    totals: bytes | memoryview = b""
    details: bytes | memoryview = b""
    counted: bytes | memoryview = b""


class Details(msgspec.Struct, array_like=True):
    components: dict[str, bytes] = {}
    streams: dict[tuple[str, str], bytes] = {}  # by source and target
    heaps: bytes = b""


class Heap(NamedTuple):
    peak: float
    executors: dict[str, int]  # at the peak; empty if unknown


class DaySums:
    """A supervisor's day has only totals. A reader of one component, `only`, is spared the other details."""

    def __init__(self, stored: Columns, *, only: str = "") -> None:
        details = msgspec.msgpack.decode(stored.details, type=Details) if stored.details else Details()
        if only:
            details = Details({name: table for name, table in details.components.items() if name == only})
        counted = unpack(stored.counted, dict[Lane, list[int]]) if stored.counted else {}
        self.totals = unpack_table(stored.totals) if stored.totals else TOTALS.empty()
        self.components = {name: unpack_table(table) for name, table in details.components.items()}
        self.streams = {ends: unpack_table(table) for ends, table in details.streams.items()}
        self.heaps = unpack(details.heaps, dict[tuple[str, int], Heap]) if details.heaps else {}
        self.counted: dict[Lane, Spans] = {lane: list(accumulate(gaps)) for lane, gaps in counted.items()}
        self.tenant = ""

    def columns(self) -> Columns:
        details = Details(
            {name: pack_table(table) for name, table in self.components.items()},
            {ends: pack_table(table) for ends, table in self.streams.items()},
            pack(self.heaps) if self.heaps else b"",
        )
        counted = {lane: [b - a for a, b in pairwise([0, *edges])] for lane, edges in self.counted.items()}
        return Columns(pack_table(self.totals), msgspec.msgpack.encode(details), pack(counted))

    def take_new(self, parts: Iterable["Part"]) -> list["Part"]:
        """What is left of these without the time that has been counted. From now on it has been."""
        return [
            Part(reading, *new)
            for reading, start, end in parts
            for new in spans.add(
                self.counted.setdefault((reading.supervisor, reading.port, reading.polled), []), start, end
            )
        ]

    def add_totals(self, parts: Iterable["Part"]) -> None:
        covered = self.counted.setdefault(ANY_WORKER, [])
        entries: Entries = []
        for part in parts:
            if not part.reading.polled:
                spans.add(covered, part.start, part.end)
                figures = _total_figures(part.reading)
                entries += [run + figures for run in spans.runs(part.start, part.end)]
        if entries:
            TOTALS.add(self.totals, entries)
            self.totals[-1] = spans.seconds_by_step(covered).astype(np.float32)

    def add_details(self, parts: Iterable["Part"]) -> None:
        components: defaultdict[str, Entries] = defaultdict(list)
        streams: defaultdict[tuple[str, str], Entries] = defaultdict(list)
        for part in parts:
            reading, runs = part.reading, spans.runs(part.start, part.end)
            self.tenant = reading.tenant or self.tenant
            self._note_heap(reading)
            for component in reading.components:
                figures = _component_figures(component, reading.warming)
                components[component.id] += [run + figures for run in runs]
                for source, rate in (component.inputs or {}).items():
                    streams[source, component.id] += [(*run, rate) for run in runs]
        for name, entries in components.items():
            self.components[name] = _with(COMPONENT, self.components.get(name), entries)
        for ends, entries in streams.items():
            self.streams[ends] = _with(STREAM, self.streams.get(ends), entries)

    def _note_heap(self, reading: Reading) -> None:
        slot = reading.supervisor, reading.port
        if reading.heap is not None and (slot not in self.heaps or reading.heap > self.heaps[slot].peak):
            self.heaps[slot] = Heap(reading.heap, reading.executors)


class Part(NamedTuple):
    """Some of a reading's time, in seconds of one day."""

    reading: Reading
    start: int
    end: int


def parts_by_day(readings: Iterable[Reading]) -> Iterator[tuple[int, list[Part]]]:
    days: defaultdict[int, list[Part]] = defaultdict(list)
    for reading in readings:
        for day, start, end in spans.split(reading.start, reading.end, DAY):
            days[day].append(Part(reading, start, end))
    return iter(days.items())


def add_to_topology(day: DaySums, parts: Iterable[Part]) -> list[Part]:
    """Gives the parts that were new."""
    new = day.take_new(parts)
    day.add_totals(new)
    day.add_details(new)
    return new


def _with(layout: Layout, table: Table | None, entries: Entries) -> Table:
    table = layout.empty() if table is None else table
    layout.add(table, entries)
    return table


def _total_figures(reading: Reading) -> tuple[float, ...]:
    return (
        *(1, reading.warming),
        *(reading.cpu or 0, reading.cpu is not None),
        *(reading.heap or 0, reading.heap is not None),
        *(reading.rss or 0, reading.rss is not None),
        *(reading.requested_cpu or 0, reading.requested_memory or 0, reading.requested_cpu is not None),
        *(reading.heap or 0, 0),
    )


def _component_figures(reading: ComponentReading, warming: bool) -> tuple[float, ...]:
    share, loose = reading.share or 0, not reading.share
    cpu, has_cpu, has_inputs = reading.cpu or 0, reading.cpu is not None, reading.inputs is not None
    busy, weight = reading.busy or 0, (share or 1) * (reading.busy is not None)
    burst = 0 if warming else cpu  # compiling and preparing are not the component's load
    return (
        *(cpu, has_cpu, share * has_cpu, loose and has_cpu),
        *(busy * weight, busy * weight * (reading.executors or 1), weight),
        *(share * has_inputs, loose and has_inputs),
        *((0, burst) if loose else (burst / share, 0)),
        0 if warming else max(busy, reading.busiest or 0),
        *(reading.requested_cpu or 0, reading.tasks or 0),
    )
