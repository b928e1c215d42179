"""What the rules for CPU, memory and parallelism share."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from apps.engine.resource_aware.topology import ACKER
from apps.engine.snapshot import MAX_AMOUNT, Component, rounded
from apps.measurements.rollup.tables import Figures

Moments = NDArray[np.int64]  # seconds since 1970
Steps = NDArray[np.bool_]

HOUR, DAY = 3600, 86_400
HOURS_NEEDED = 24
# A request within these multiples of the advice stays, since every change restarts the topology.
CLOSE_ENOUGH = (0.875, 1.25)


@dataclass
class Finding:
    """What one rule made of a topology. A component that it says nothing about keeps its figure."""

    measured: dict[str, float] = field(default_factory=dict)
    advised: dict[str, float] = field(default_factory=dict)
    waiting_for: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def is_adjustable(component: Component) -> bool:
    """A rebalance cannot change what Storm's own components ask for, except the ackers."""
    return component.id == ACKER or not component.id.startswith("__")


def hours_known(at: Moments, figures: Figures) -> int:
    return len(np.unique(at[np.isfinite(figures)] // HOUR))


def over_both_spans(at: Moments, known: Steps, level: Callable[[Steps], float]) -> float:
    """The higher of a level over all the history and over its last day.

    The first remembers the busy days of a week, and the second follows growth at once.
    """
    return max(level(known), level(last_day(at, known)))


def last_day(at: Moments, known: Steps) -> Steps:
    """It reaches back across a gap, so that the first sample after one does not stand for a day."""
    hours = np.unique(at[known] // HOUR)[-HOURS_NEEDED:]
    steps: Steps = known & ((at > at[known][-1] - DAY) | (at >= hours[0] * HOUR))
    return steps


def percentile(figures: Figures, percent: float) -> float:
    return float(np.percentile(figures, percent))


def rounded_up(figure: float) -> float:
    """To two significant digits, so that advice stays the same from one sample to the next."""
    unit = 10.0 ** (math.floor(math.log10(figure)) - 1)
    return min(rounded(math.ceil(round(figure / unit, 4)) * unit), MAX_AMOUNT)


def settled(requested: float, needed: float) -> float:
    least, most = CLOSE_ENOUGH
    advised = rounded_up(needed)
    return requested if least * needed <= requested <= most * advised else advised
