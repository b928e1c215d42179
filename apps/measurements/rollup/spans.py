"""Sets of seconds, as the sorted edges of their spans: [0, 60, 120, 180] is the first and third minutes."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

DAY = 86_400
STEP = 300
STEPS = DAY // STEP
Spans = list[int]


def add(spans: Spans, start: int, end: int) -> list[tuple[int, int]]:
    """Adds a span, and gives the parts of it that were not there."""
    first, last = bisect_left(spans, start), bisect_right(spans, end)
    opens, closes = [start] * (first % 2 == 0), [end] * (last % 2 == 0)
    gaps = opens + spans[first:last] + closes
    spans[first:last] = opens + closes
    return [(a, b) for a, b in zip(gaps[::2], gaps[1::2], strict=True) if a < b]


def split(start: int, end: int, length: int) -> Iterator[tuple[int, int, int]]:
    """Each period of this length that the span touches, with the span's start and end within it."""
    for period in range(start // length, (end - 1) // length + 1):
        yield period, max(start - period * length, 0), min(end - period * length, length)


def runs(start: int, end: int) -> list[tuple[int, int, int]]:
    """A span as up to three runs of steps: the first, the one after the last, and the seconds in each."""
    first, stop = -(-start // STEP), end // STEP  # of the steps that it fills
    if first > stop:
        return [(stop, first, end - start)]
    found = [(first - 1, first, first * STEP - start), (first, stop, STEP), (stop, stop + 1, end % STEP)]
    return [run for run in found if run[0] < run[1] and run[2]]


def seconds_by_step(spans: Spans) -> NDArray[np.float64]:
    if not spans:
        return np.zeros(STEPS)
    inside = np.diff(spans, prepend=0)
    inside[::2] = 0
    return np.diff(np.interp(np.arange(0, DAY + 1, STEP), spans, np.cumsum(inside)))
