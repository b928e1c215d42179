"""Collections of resources, which add, subtract and compare as they do in Mesos."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from apps.mesos.resources.values import Scalar, Value


class Reservation(NamedTuple):
    type: str
    role: str
    principal: str | None = None
    labels: tuple[tuple[str, str | None], ...] = ()


class Disk(NamedTuple):
    identity: bytes  # canonical JSON of what Mesos compares
    persistent: bool
    exclusive: bool  # a MOUNT or BLOCK disk


class Resource(NamedTuple):
    name: str
    value: Value
    reservations: tuple[Reservation, ...] = ()
    allocated_to: str | None = None
    disk: Disk | None = None
    provider: str | None = None
    revocable: bool = False
    shared: bool = False

    @property
    def role(self) -> str:
        return self.reservations[-1].role if self.reservations else "*"

    @property
    def indivisible(self) -> bool:
        return self.shared or (self.disk is not None and (self.disk.persistent or self.disk.exclusive))

    @property
    def kind(self) -> tuple[object, ...]:
        """Everything but the amount. Two entries match when their kinds are equal."""
        return (self.name, self.value.type, *self[2:])

    def __str__(self) -> str:
        role = f"({self.role})" if self.reservations else ""
        allocation = "" if self.allocated_to is None else f"@{self.allocated_to}"
        markers = ("{REV}" if self.revocable else "") + ("<SHARED>" if self.shared else "")
        return f"{self.name}{role}{allocation}{markers}:{self.value}"


class Resources:
    """An immutable collection. Matching entries are merged; indivisible ones are counted."""

    __slots__ = ("_counted", "_merged")

    def __init__(self, entries: Iterable[Resource] = ()) -> None:
        self._merged: dict[tuple[object, ...], Resource] = {}
        self._counted: dict[Resource, int] = {}
        for entry in entries:
            if entry.value:
                self._add(entry)

    def _add(self, entry: Resource) -> None:
        if entry.indivisible:
            self._counted[entry] = self._counted.get(entry, 0) + 1
        elif match := self._merged.get(kind := entry.kind):
            held: Any = match.value  # of the entry's type, since the kinds are equal
            self._merged[kind] = match._replace(value=held + entry.value)
        else:
            self._merged[kind] = entry

    def __iter__(self) -> Iterator[Resource]:
        yield from self._merged.values()
        for entry, count in self._counted.items():
            yield from [entry] * count

    def __len__(self) -> int:
        return len(self._merged) + sum(self._counted.values())

    def __add__(self, other: "Resources") -> "Resources":
        return Resources([*self, *other])

    def __sub__(self, other: "Resources") -> "Resources":
        """What has no match is ignored, and what would go negative is removed."""
        left = []
        for kind, entry in self._merged.items():
            held: Any = entry.value
            match = other._merged.get(kind)
            left.append(entry._replace(value=held - match.value) if match else entry)
        return Resources([*left, *(Counter(self._counted) - Counter(other._counted)).elements()])

    def contains(self, other: "Resources") -> bool:
        return not other - self

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Resources):
            return NotImplemented
        return self._merged == other._merged and self._counted == other._counted

    def revocable(self) -> "Resources":
        return Resources(entry for entry in self if entry.revocable)

    def as_revocable(self) -> "Resources":
        return Resources(entry._replace(revocable=True) for entry in self)

    def unallocated(self) -> "Resources":
        return Resources(entry._replace(allocated_to=None) for entry in self)

    def thousandths(self, name: str) -> int:
        """The sum of a scalar over every role. Copies of a shared entry count once."""
        entries = [*self._merged.values()]
        for entry, count in self._counted.items():
            entries += [entry] * (1 if entry.shared else count)
        return sum(e.value.thousandths for e in entries if e.name == name and isinstance(e.value, Scalar))

    def __str__(self) -> str:
        return ";".join(map(str, self))

    def __repr__(self) -> str:
        return f"Resources({str(self)!r})"
