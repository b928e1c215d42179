"""One step for one agent: from its last state and a reading to what it may lend now."""

from dataclasses import dataclass, replace

from msgspec import Struct, field

from apps.mesos import messages
from apps.mesos.amounts import Amounts
from apps.mesos.config import EstimatorConfig, Qos
from apps.mesos.damping import CPU_STEP, MEMORY_STEP, Damper
from apps.mesos.estimators import Estimate, FixedEstimator
from apps.mesos.fetching import Reading
from apps.mesos.labels import Labeller, Labelling
from apps.mesos.qos import Overload, watch_load
from apps.mesos.usage import Meter, Usage, read_meters, read_usage


class Tracking(Struct, frozen=True):
    """What one poll hands to the next."""

    meters: dict[str, Meter] = {}
    cpu: Damper = field(default_factory=Damper)
    memory: Damper = field(default_factory=Damper)
    overload: Overload | None = None
    hidden: tuple[Amounts, Amounts] | None = None


@dataclass(frozen=True, slots=True)
class LabelledContainer:
    mesos_id: str
    executor: str
    labelling: Labelling
    allocated: Amounts


@dataclass(frozen=True, slots=True)
class Assessment:
    estimate: Estimate
    offer: Amounts  # what may be lent, load aside
    load_5min: float | None
    load_15min: float | None
    containers: list[LabelledContainer]
    warnings: list[str]
    tracking: Tracking


def assess(
    reading: Reading, before: Tracking, *, estimator: EstimatorConfig, qos: Qos, framework: str, now: float
) -> Assessment:
    """Raises EstimatorError."""
    meters = read_meters(reading.containers, before.meters)
    usage = read_usage(
        state=reading.state,
        containers=reading.containers,
        meters=meters,
        metrics=reading.metrics,
        framework=framework,
    )
    hidden = (usage.hidden, usage.hidden_revocable)
    usage = _without_races(usage, before)
    instance = estimator.build()
    instance.initialize(lambda: usage)
    estimate = instance.estimate()
    if estimator.kind == "usage":
        cpu = before.cpu.follow(estimate.available.millicpus, step=CPU_STEP, now=now)
        memory = before.memory.follow(estimate.available.millimebibytes, step=MEMORY_STEP, now=now)
    else:
        cpu, memory = Damper(estimate.available.millicpus), Damper(estimate.available.millimebibytes)
    load_5min, load_15min = reading.metrics.get("system/load_5min"), reading.metrics.get("system/load_15min")
    overload = watch_load(qos, before.overload, load_5min=load_5min, load_15min=load_15min, now=now)
    labeller = Labeller(reading.state)
    warnings = list(reading.warnings)
    if (qos.load_5min is not None and load_5min is None) or (
        qos.load_15min is not None and load_15min is None
    ):
        warnings.append("Its load cannot be read, so the load thresholds do not protect it.")
    if usage.hidden_revocable:
        warnings.append("Its metrics show revocable allocations that its state does not; they are counted.")
    if estimator.kind == "fixed" and not estimate.pool:
        warnings.append("The pool holds no `cpus` and no `mem`, so there is nothing to lend.")
    elif isinstance(instance, FixedEstimator) and (idle := {e.name for e in instance.pool} - {"cpus", "mem"}):
        warnings.append(f"Only `cpus` and `mem` are lent, and not the pool's {', '.join(sorted(idle))}.")
    return Assessment(
        estimate=estimate,
        offer=Amounts(cpu.amount, memory.amount),
        load_5min=load_5min,
        load_15min=load_15min,
        containers=[_labelled(container, labeller, usage) for container in reading.containers],
        warnings=warnings,
        tracking=Tracking(meters, cpu, memory, overload, hidden),
    )


def _without_races(usage: Usage, before: Tracking) -> Usage:
    """A task that starts between two calls looks hidden for one poll. Only what lasts is believed."""
    if before.hidden is None:
        return usage
    return replace(
        usage,
        hidden=usage.hidden.capped(before.hidden[0]),
        hidden_revocable=usage.hidden_revocable.capped(before.hidden[1]),
    )


def _labelled(container: messages.Container, labeller: Labeller, usage: Usage) -> LabelledContainer:
    framework, executor = (
        each.value if each else "" for each in (container.framework_id, container.executor_id)
    )
    held = usage.executors.get((framework, executor))
    return LabelledContainer(
        mesos_id=messages.storable(container.container_id.value),
        executor=messages.storable(executor),
        labelling=labeller.label(container),
        allocated=Amounts.of(held.allocated) if held else Amounts(),
    )
