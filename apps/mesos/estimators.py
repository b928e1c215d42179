"""How much of an agent can be lent as revocable capacity."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from apps.mesos.amounts import Amounts
from apps.mesos.resources import Resources, parse_resources
from apps.mesos.usage import ExecutorUsage, Usage

SATURATION = 0.95  # of the agent's cpus or memory; a busier agent has none of it to lend


class EstimatorError(Exception):
    pass


class Estimate(NamedTuple):
    pool: Amounts = Amounts()  # all the revocable capacity there is
    allocated: Amounts = Amounts()  # what Mesos has given to executors, ours included
    estimate: Amounts = Amounts()  # what is left
    available: Amounts = Amounts()  # what would be left if our own framework held none


class Estimator(ABC):
    """As in Mesos: initialized once with a way to read usage, then asked for estimates."""

    title: ClassVar[str]
    _read_usage: Callable[[], Usage] | None = None

    def initialize(self, read_usage: Callable[[], Usage]) -> None:
        if self._read_usage is not None:
            raise EstimatorError(f"{self.title} resource estimator has already been initialized")
        self._read_usage = read_usage

    def estimate(self) -> Estimate:
        if self._read_usage is None:
            raise EstimatorError(f"{self.title} resource estimator is not initialized")
        usage = self._read_usage()
        pool, left, available = self._divide(usage)
        hidden = usage.hidden_revocable
        return Estimate(pool, Amounts.of(usage.revocable()) + hidden, left - hidden, available - hidden)

    @abstractmethod
    def _divide(self, usage: Usage) -> tuple[Amounts, Amounts, Amounts]:
        """The pool; the pool less what every executor holds; the pool less what others' hold."""


class NoEstimator(Estimator):
    title = "Noop"

    def _divide(self, usage: Usage) -> tuple[Amounts, Amounts, Amounts]:
        return Amounts(), Amounts(), Amounts()


class FixedEstimator(Estimator):
    """A pool that the operator states. Measured use plays no part."""

    title = "Fixed"

    def __init__(self, resources: str) -> None:
        self.pool: Resources = parse_resources(resources).as_revocable()

    def _divide(self, usage: Usage) -> tuple[Amounts, Amounts, Amounts]:
        return (
            Amounts.of(self.pool),
            Amounts.of(self.pool - usage.revocable()),
            Amounts.of(self.pool - usage.revocable(with_ours=False)),
        )


class UsageEstimator(Estimator):
    """What ordinary executors hold but do not use, as far as the agent stays under a threshold."""

    title = "Usage-based"

    def __init__(self, *, cpu_threshold: float, memory_threshold: float, warmup: float) -> None:
        self.cpu_threshold, self.memory_threshold, self.warmup = cpu_threshold, memory_threshold, warmup

    def _divide(self, usage: Usage) -> tuple[Amounts, Amounts, Amounts]:
        pool = self._pool(usage)
        return pool, pool - Amounts.of(usage.revocable()), pool - Amounts.of(usage.revocable(with_ours=False))

    def _pool(self, usage: Usage) -> Amounts:
        if usage.capacity is None:
            raise EstimatorError(
                "The usage-based estimator needs the metrics slave/cpus_total and mem_total."
            )
        lenders_hold, lenders_use, others_need, others_use = Amounts(), Amounts(), usage.hidden, usage.hidden
        for executor in usage.executors.values():
            held, revocable = Amounts.of(executor.allocated), Amounts.of(executor.allocated.revocable())
            ordinary, used = held - revocable, _used(executor, unknown=held)
            if executor.ours:
                # Rounds may fill what our framework holds at any time, and what it does with
                # revocable capacity must not count against that capacity.
                others_need, others_use = others_need + ordinary, others_use + ordinary
            elif revocable:
                others_need, others_use = others_need + ordinary, others_use + used
            elif executor.age < self.warmup:
                expected = held + (used - held)
                others_need, others_use = others_need + expected, others_use + used
            else:
                lenders_hold, lenders_use = lenders_hold + held, lenders_use + used
        ceiling = _share(usage.capacity, self.cpu_threshold, self.memory_threshold)
        pool = (lenders_hold - lenders_use).capped(ceiling - lenders_use - others_need)
        spare = _share(usage.capacity, SATURATION, SATURATION) - lenders_use - others_use
        return Amounts(
            pool.millicpus * bool(spare.millicpus), pool.millimebibytes * bool(spare.millimebibytes)
        )


def _used(executor: ExecutorUsage, *, unknown: Amounts) -> Amounts:
    meter = executor.meter
    return Amounts(
        unknown.millicpus if meter is None or meter.cpus is None else round(meter.cpus * 1000),
        unknown.millimebibytes if meter is None or meter.mem is None else round(meter.mem * 1000),
    )


def _share(amounts: Amounts, cpu: float, memory: float) -> Amounts:
    return Amounts(round(amounts.millicpus * cpu), round(amounts.millimebibytes * memory))
