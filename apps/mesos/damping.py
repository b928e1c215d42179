"""Turns a noisy estimate into an amount that seldom changes, and is never above the estimate."""

from msgspec import Struct

MARGIN = 0.1  # kept back, so that a small dip takes nothing away
POLLS_TO_GROW = 4
SECONDS_TO_GROW = 300  # also, unless nothing has been lent yet

CPU_STEP = 100  # a tenth of a core
MEMORY_STEP = 64_000  # 64 MiB


class Rise(Struct, frozen=True):
    since: float
    polls: int
    lowest: int


class Damper(Struct, frozen=True):
    """The state for one resource of one agent, in thousandths."""

    amount: int = 0
    has_lent: bool = False
    rise: Rise | None = None

    def follow(self, estimate: int, *, step: int, now: float) -> "Damper":
        """Shrinks at once. Grows only when the estimate has stayed well above."""
        target = int(estimate * (1 - MARGIN)) // step * step
        if estimate < self.amount:
            return Damper(target, has_lent=True)
        if target - self.amount < max(2 * step, self.amount * MARGIN):
            return Damper(self.amount, self.has_lent)
        last = self.rise or Rise(now, 0, target)
        rise = Rise(last.since, last.polls + 1, min(last.lowest, target))
        if rise.polls >= POLLS_TO_GROW and (not self.has_lent or now - rise.since >= SECONDS_TO_GROW):
            return Damper(rise.lowest, has_lent=True)
        return Damper(self.amount, self.has_lent, rise)
