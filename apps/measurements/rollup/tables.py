"""A day's figures, a column for each step. Every row is a sum or a maximum, so order does not matter."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from apps.measurements.rollup.spans import STEPS

Table = NDArray[np.float32]
Figures = NDArray[np.float64]
DROPPED_BITS = 11  # of float32's 24: what is left is exact to 1 part in 8,000, and compresses


class Layout(NamedTuple):
    """Stored tables hold these rows by position, so a change to one needs a migration."""

    sums: tuple[str, ...]
    peaks: tuple[str, ...] = ()

    def empty(self) -> Table:
        return np.zeros((len(self.sums) + len(self.peaks), STEPS), np.float32)

    def add(self, table: Table, entries: Sequence[Sequence[float]]) -> None:
        """An entry is a run (see `spans.runs`) and a figure for each row. A sum grows by figure × seconds."""
        given, count = np.array(entries), len(self.sums)
        first, stop = given[:, :2].astype(int).T
        sums, peaks = given[:, 3 : 3 + count] * given[:, 2:3], given[:, 3 + count :]
        np.add.at(table[:count].T, first, sums)
        np.maximum.at(table[count:].T, first, peaks)
        for n in np.flatnonzero(stop - first > 1):
            rest = table[:, first[n] + 1 : stop[n]].T
            rest[:, :count] += sums[n]
            np.maximum(rest[:, count:], peaks[n], out=rest[:, count:])

    def rows(self, table: Table) -> dict[str, Figures]:
        return dict(zip(self.sums + self.peaks, table.astype(float), strict=True))


# `x_seconds` is the workers' time for which x was known. `covered` is the time for which any worker reported.
TOTALS = Layout(
    sums=(
        *("seconds", "warming", "cpu", "cpu_seconds", "heap", "heap_seconds", "rss", "rss_seconds"),
        *("requested_cpu", "requested_memory", "requested_seconds"),
    ),
    peaks=("heap_peak", "covered"),
)
# `x_share` sums the share of the component's executors in each worker that gave x. Where that share is
# unknown, the worker's time goes in `x_loose`, and its peak in `loose_peak`.
COMPONENT = Layout(
    sums=(
        *("cpu", "cpu_seconds", "cpu_share", "cpu_loose"),
        *("busy", "busy_executors", "busy_share", "inputs_share", "inputs_loose"),
    ),
    peaks=("cpu_peak", "loose_peak", "busy_peak", "requested_cpu", "tasks"),
)
STREAM = Layout(sums=("tuples",))


def pack_table(table: Table) -> bytes:
    bits = (table.astype("<f4").view("<u4") + (1 << DROPPED_BITS - 1)) >> DROPPED_BITS << DROPPED_BITS
    # Each figure's first bytes together, then its second: neighbours differ mostly in the last.
    return zlib.compress(bits.astype("<u4").view(np.uint8).reshape(-1, 4).T[1:].tobytes(), level=3)


def unpack_table(packed: bytes | memoryview) -> Table:
    planes = np.frombuffer(zlib.decompress(packed), np.uint8).reshape(3, -1)
    figures = np.zeros((planes.shape[1], 4), np.uint8)
    figures[:, 1:] = planes.T
    return figures.view("<f4").reshape(-1, STEPS)


def ratio(top: Figures, bottom: Figures) -> Figures:
    """NaN, for unknown, where the bottom is 0."""
    return np.asarray(np.divide(top, bottom, out=np.full(top.shape, np.nan), where=bottom > 0))
