"""The three kinds of value. Each adds, subtracts and prints, and is false when empty."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar, Self

LARGEST_SCALAR = 1e12  # a double still tells thousandths apart here
LARGEST_BOUND = 2**64 - 1


class ResourceError(ValueError):
    """Resources that Mesos would refuse."""


@dataclass(frozen=True, slots=True)
class Scalar:
    type: ClassVar[str] = "SCALAR"
    thousandths: int

    @classmethod
    def of(cls, number: float) -> Self:
        if not math.isfinite(number) or number > LARGEST_SCALAR:
            raise ResourceError(f"{number} is not a number up to {LARGEST_SCALAR:,.0f}")
        if number < 0:
            raise ResourceError(f"{number:g} is negative")
        # Mesos rounds the product of doubles half away from zero; round() and Decimal both differ.
        fraction, whole = math.modf(number * 1000)
        thousandths = int(whole) + (fraction >= 0.5)
        if number and not thousandths:
            raise ResourceError(f"{number:g} rounds to 0; the smallest amount is 0.001")
        return cls(thousandths)

    def __add__(self, other: Self) -> "Scalar":
        return Scalar(self.thousandths + other.thousandths)

    def __sub__(self, other: Self) -> "Scalar":
        return Scalar(max(0, self.thousandths - other.thousandths))

    def __bool__(self) -> bool:
        return self.thousandths > 0

    def __str__(self) -> str:
        whole, fraction = divmod(self.thousandths, 1000)
        return f"{whole}.{fraction:03}".rstrip("0").rstrip(".")


@dataclass(frozen=True, slots=True)
class Ranges:
    """Sorted spans that include both ends, and neither touch nor overlap."""

    type: ClassVar[str] = "RANGES"
    spans: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, spans: Iterable[tuple[int, int]]) -> Self:
        joined: list[tuple[int, int]] = []
        for begin, end in sorted(spans):
            if begin > end:
                raise ResourceError(f"the range {begin}-{end} begins above its end")
            if begin < 0 or end > LARGEST_BOUND:
                raise ResourceError(f"the range {begin}-{end} is outside 0-{LARGEST_BOUND}")
            if joined and begin <= joined[-1][1] + 1:
                joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
            else:
                joined.append((begin, end))
        return cls(tuple(joined))

    def __add__(self, other: Self) -> "Ranges":
        return Ranges.of(self.spans + other.spans)

    def __sub__(self, other: Self) -> "Ranges":
        kept = []
        holes = list(reversed(other.spans))
        for begin, end in self.spans:
            while holes and holes[-1][0] <= end:
                low, high = holes[-1]
                if low > begin:
                    kept.append((begin, low - 1))
                begin = max(begin, high + 1)
                if high > end:
                    break  # this hole may reach into the next span too
                holes.pop()
            if begin <= end:
                kept.append((begin, end))
        return Ranges(tuple(kept))

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __str__(self) -> str:
        return "[" + ", ".join(f"{begin}-{end}" for begin, end in self.spans) + "]"


@dataclass(frozen=True, slots=True)
class Items:
    type: ClassVar[str] = "SET"
    items: frozenset[str]

    @classmethod
    def of(cls, items: Iterable[str]) -> Self:
        seen: set[str] = set()
        for item in items:
            if item in seen:
                raise ResourceError(f"the item {item!r} is repeated")
            seen.add(item)
        return cls(frozenset(seen))

    def __add__(self, other: Self) -> "Items":
        return Items(self.items | other.items)

    def __sub__(self, other: Self) -> "Items":
        return Items(self.items - other.items)

    def __bool__(self) -> bool:
        return bool(self.items)

    def __str__(self) -> str:
        return "{" + ", ".join(sorted(self.items)) + "}"


Value = Scalar | Ranges | Items
