"""CPU and memory together, exact to a thousandth of a Mesos cpu and of a MiB."""

from collections.abc import Iterable

from msgspec import Struct

from apps.engine.units import cores, gib
from apps.mesos.resources import Resources


class Amounts(Struct, frozen=True, array_like=True):
    millicpus: int = 0
    millimebibytes: int = 0

    @classmethod
    def of(cls, resources: Resources) -> "Amounts":
        return cls(resources.thousandths("cpus"), resources.thousandths("mem"))

    @classmethod
    def from_mesos(cls, cpus: float, mem: float) -> "Amounts":
        return cls(round(cpus * 1000), round(mem * 1000))

    @classmethod
    def from_columns(cls, cpu: float, memory: float) -> "Amounts":
        return cls(round(cpu * 10), round(memory * 1000))

    @classmethod
    def total(cls, amounts: Iterable["Amounts"]) -> "Amounts":
        return sum(amounts, cls())

    @property
    def cpu(self) -> float:
        """In percent of a core, as everywhere else in Fairweather."""
        return self.millicpus / 10

    @property
    def memory(self) -> float:
        """In MiB."""
        return self.millimebibytes / 1000

    def __add__(self, other: "Amounts") -> "Amounts":
        return Amounts(self.millicpus + other.millicpus, self.millimebibytes + other.millimebibytes)

    def __sub__(self, other: "Amounts") -> "Amounts":
        """Stops at zero."""
        return Amounts(
            max(0, self.millicpus - other.millicpus), max(0, self.millimebibytes - other.millimebibytes)
        )

    def capped(self, limit: "Amounts") -> "Amounts":
        return self - (self - limit)

    def __str__(self) -> str:
        return " and ".join(show(x) for show, x in [(cores, self.cpu), (gib, self.memory)] if x) or "nothing"

    def __bool__(self) -> bool:
        return bool(self.millicpus or self.millimebibytes)
