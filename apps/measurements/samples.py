"""What a worker used over an interval, as docs/measuring.md describes it. A missing figure is unknown."""

from collections import defaultdict
from datetime import datetime, timedelta
from typing import Annotated

from msgspec import Meta

from apps.engine.decoding import past_limit
from apps.engine.snapshot import MAX_COMPONENTS, Amount, Count, Name, Port, Record
from apps.engine.validation import InputError, check_name, decode

CLOCK_SKEW = timedelta(minutes=10)
FIRST_YEAR = 2000
MOST_COMPONENTS, MOST_STREAMS = 2 * MAX_COMPONENTS, 20 * MAX_COMPONENTS  # in a topology, over a batch

Moment = Annotated[datetime, Meta(tz=True)]
Share = Annotated[float, Meta(ge=0, le=1)]
Inputs = Annotated[dict[Name, Annotated[float, Meta(ge=0, le=1e12)]], Meta(max_length=MAX_COMPONENTS)]


class ComponentSample(Record, frozen=True, omit_defaults=True):
    """Of a component's executors in one worker."""

    cpu: Amount | None = None  # their sum
    executors: Count | None = None
    tasks: Count | None = None  # in the whole topology
    busy: Share | None = None  # their mean share of the time in `execute`
    busiest: Share | None = None
    inputs: Inputs | None = None  # tuples a second, by the component that sent them


class WorkerSample(Record, frozen=True, omit_defaults=True):
    """One worker, over the `seconds` that end `at`."""

    at: Moment
    seconds: Annotated[float, Meta(gt=0, le=86_400)]
    topology: Name  # its name
    supervisor: Name
    port: Port
    cpu: Amount | None = None  # of the whole process
    heap: Amount | None = None  # after collection
    components: Annotated[dict[Name, ComponentSample], Meta(max_length=MAX_COMPONENTS)] = {}
    topology_id: Name | None = None
    heap_max: Amount | None = None
    rss: Amount | None = None
    started_at: Moment | None = None
    ready: bool | None = None  # whether every executor is in its loop

    @property
    def has_load(self) -> bool:
        return bool(self.components) or any(figure is not None for figure in (self.cpu, self.heap, self.rss))

    @property
    def has_traffic(self) -> bool:
        """Whether it gives both of the figures that Storm's UI does."""
        return any(part.inputs is not None and part.busy is not None for part in self.components.values())


class Batch(Record, frozen=True):
    samples: list[WorkerSample]


def parse_batch(source: object, now: datetime) -> list[WorkerSample]:
    samples = decode(source, Batch).samples
    components: defaultdict[str, set[str]] = defaultdict(set)
    streams: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)
    for index, sample in enumerate(samples):
        try:
            _check(sample, now)
            _check_names(sample, components[sample.topology], streams[sample.topology])
        except InputError as error:
            raise error.below(f"samples[{index}]") from None
    return samples


def _check(sample: WorkerSample, now: datetime) -> None:
    for field, moment in (("at", sample.at), ("started_at", sample.started_at)):
        if moment and moment.year < FIRST_YEAR:
            raise InputError(field, f"is before the year {FIRST_YEAR}")
        if moment and moment > now + CLOCK_SKEW:
            raise InputError(field, f"is in the future: the server's time is {now:%Y-%m-%dT%H:%M:%SZ}")


def _check_names(sample: WorkerSample, components: set[str], streams: set[tuple[str, str]]) -> None:
    """The sets hold what the batch has named in this topology. Each will take a table for each day."""
    check_name(sample.topology, "topology")
    check_name(sample.supervisor, "supervisor")
    for name, component in sample.components.items():
        check_name(name, "components")
        components.add(name)
        for source in component.inputs or ():
            check_name(source, f"components.{name}.inputs")
            streams.add((source, name))
    for named, limit, what in (
        (components, MOST_COMPONENTS, "components"),
        (streams, MOST_STREAMS, "streams"),
    ):
        if len(named) > limit:
            raise past_limit("components", limit, f"{what} in one topology")
