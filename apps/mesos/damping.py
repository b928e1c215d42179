"""Turns a noisy estimate into an amount that seldom changes, and is never above the estimate."""

from msgspec import Struct
from msgspec.structs import replace

MARGIN = 0.1  # kept back, so that a small dip takes nothing away
POLLS_TO_GROW = 4
QUIET_AFTER_SHRINKING = 300  # seconds

CPU_STEP = 100  # a tenth of a core
MEMORY_STEP = 64_000  # 64 MiB


class Damper(Struct, frozen=True):
    """The state for one resource of one agent, in thousandths."""

    amount: int = 0
    shrunk_at: float | None = None
    high_polls: int = 0
    lowest_high: int = 0

    def follow(self, estimate: int, *, step: int, now: float) -> "Damper":
        """Shrinks at once. Grows when the estimate has stayed well above for several polls."""
        target = int(estimate * (1 - MARGIN)) // step * step
        if estimate < self.amount:
            return Damper(target, shrunk_at=now)
        if target - self.amount < max(2 * step, self.amount * MARGIN):
            return replace(self, high_polls=0, lowest_high=0)
        if self.shrunk_at is not None and now - self.shrunk_at < QUIET_AFTER_SHRINKING:
            return self
        lowest = min(target, self.lowest_high) if self.high_polls else target
        if self.high_polls + 1 >= POLLS_TO_GROW:
            return Damper(lowest)
        return replace(self, high_polls=self.high_polls + 1, lowest_high=lowest)
