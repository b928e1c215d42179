"""A sample, with what the cluster was like when it came. Arrivals store these by position: only append."""

from msgspec import Struct


class ComponentReading(Struct, array_like=True, frozen=True, gc=False):
    id: str
    share: float | None  # of the component's executors that this worker holds
    executors: int | None  # in the whole topology
    tasks: int | None
    requested_cpu: float | None  # by the whole component
    cpu: float | None
    busy: float | None
    busiest: float | None
    inputs: dict[str, float] | None


class Reading(Struct, array_like=True, frozen=True, gc=False):
    start: int  # in seconds since 1970
    end: int
    supervisor: str
    port: int
    polled: bool
    warming: bool
    tenant: str
    executors: dict[str, int]  # empty if unknown
    requested_cpu: float | None
    requested_memory: float | None
    cpu: float | None
    heap: float | None
    rss: float | None
    components: list[ComponentReading]
