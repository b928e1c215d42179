from dataclasses import dataclass
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Step(Generic[T]):
    """How far a long analysis has come, and what it has just found."""

    done: int
    total: int
    found: T | None = None
