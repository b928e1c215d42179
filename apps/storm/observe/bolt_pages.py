"""Turns the UI's page for a bolt into each worker's traffic and busy time. It has no CPU or memory."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime
from statistics import fmean
from typing import Annotated

from msgspec import Meta, Struct

from apps.engine.snapshot import MAX_INTEGER
from apps.measurements.samples import ComponentSample, WorkerSample
from apps.storm.observe.client import StormUi
from apps.storm.observe.replies import Reply, Tally

WINDOW_SECONDS = 600  # the UI's shortest, and the only one for capacity
MAX_RATE = 1e12

Tuples = Annotated[int, Meta(ge=0, le=2**63 - 1)]
Address = tuple[str, int]  # a worker's host and port


class ExecutorRow(Reply):
    host: str
    port: int
    uptime_seconds: Annotated[int, Meta(le=MAX_INTEGER)] = 0
    executed: Tuples | None = None
    capacity: float | str | None = None


class InputRow(Reply):
    component: str
    executed: Tuples = 0


class BoltPage(Reply):
    """Lists only executors with a heartbeat."""

    executor_stats: list[ExecutorRow]
    input_stats: list[InputRow] = []
    tasks: Tally = 0


class BoltPart(Struct):
    """A bolt's executors in one worker."""

    host: str
    port: int
    seconds: int
    figures: ComponentSample


def read_bolt(ui: StormUi, topology_id: str, bolt: str, executors: int) -> list[BoltPart]:
    page = ui.get(BoltPage, "topology", topology_id, "component", bolt, window=WINDOW_SECONDS)
    by_worker: defaultdict[Address, list[ExecutorRow]] = defaultdict(list)
    for row in page.executor_stats:
        if row.uptime_seconds > 0:
            by_worker[row.host, row.port].append(row)
    tasks = page.tasks if page.tasks >= executors == len(page.executor_stats) else None
    mix = _mix(page.input_stats)
    return [
        BoltPart(host, port, min(map(_seconds, rows)), _figures(rows, mix, tasks))
        for (host, port), rows in by_worker.items()
    ]


def to_samples(
    name: str, bolts: Mapping[str, list[BoltPart]], supervisors: Mapping[Address, str], now: datetime
) -> list[WorkerSample]:
    """One for each of the topology's workers in `supervisors` that has figures."""
    by_worker: defaultdict[Address, dict[str, BoltPart]] = defaultdict(dict)
    for bolt, parts in bolts.items():
        for part in parts:
            by_worker[part.host, part.port][bolt] = part
    return [
        WorkerSample(
            at=now,
            seconds=min(part.seconds for part in held.values()),
            topology=name,
            supervisor=supervisors[host, port],
            port=port,
            components={bolt: part.figures for bolt, part in held.items()},
        )
        for (host, port), held in by_worker.items()
        if (host, port) in supervisors
    ]


def _mix(inputs: list[InputRow]) -> dict[str, float]:
    """Each source's share of the tuples. The page gives it only for the whole bolt."""
    counts: Counter[str] = Counter()
    for row in inputs:
        counts[row.component] += row.executed
    total = counts.total()
    return {source: count / total for source, count in counts.items() if count}


def _figures(rows: list[ExecutorRow], mix: dict[str, float], tasks: int | None) -> ComponentSample:
    rates = [row.executed / _seconds(row) for row in rows if row.executed is not None]
    shares = [share for row in rows if (share := _share(row.capacity)) is not None]
    rate, all_busy = min(sum(rates), MAX_RATE), len(shares) == len(rows)
    all_counted = len(rates) == len(rows) and bool(mix or not rate)
    return ComponentSample(
        executors=len(rows),
        tasks=tasks,
        busy=fmean(shares) if all_busy else None,
        busiest=max(shares) if all_busy else None,
        inputs={source: rate * share for source, share in mix.items()} if all_counted else None,
    )


def _seconds(row: ExecutorRow) -> int:
    return min(row.uptime_seconds, WINDOW_SECONDS)


def _share(capacity: float | str | None) -> float | None:
    """Storm writes it in the UI's locale, and sampling can take it past 1."""
    try:
        share = float(str(capacity).replace(",", "."))
    except ValueError:
        return None
    return min(share, 1) if share >= 0 else None
