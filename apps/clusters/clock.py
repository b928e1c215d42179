"""Time-outs that a step of the wall clock does not set off.

Moments are stored as wall time, which is all that processes share. A step forward makes every one of them
look older. Each process sees such a step for itself, as a jump of the wall clock against the monotonic one,
and `elapsed` and `ago` leave it out. A step back is dealt with by `scheduling.services.rewinding`.
"""

import threading
import time
from collections import deque
from datetime import datetime, timedelta
from typing import NamedTuple

SMALLEST_STEP = 2  # seconds


class Step(NamedTuple):
    landed: float  # the wall time at which it was noticed
    seconds: float


def steady() -> float:
    """Seconds that only ever pass at their own pace. They mean nothing to another process."""
    return time.monotonic()


class Steps:
    """The latest steps forward that this process has seen."""

    def __init__(self) -> None:
        self._guard = threading.Lock()
        self._steps: deque[Step] = deque(maxlen=100)
        self._offset = time.time() - steady()

    def newest_first(self) -> list[Step]:
        with self._guard:
            before, wall, after = steady(), time.time(), steady()
            if abs(after - before) < SMALLEST_STEP / 2:  # or the process was paused between the readings
                jump, self._offset = wall - after - self._offset, wall - after
                if jump >= SMALLEST_STEP:
                    self._steps.appendleft(Step(wall, jump))
                elif jump <= -SMALLEST_STEP:
                    self._take_back(-jump)
            return list(self._steps)

    def _take_back(self, seconds: float) -> None:
        """A step back undoes the steps forward that it corrects."""
        while self._steps and seconds > 0:
            step = self._steps.popleft()
            if step.seconds > seconds:
                self._steps.appendleft(Step(step.landed - seconds, step.seconds - seconds))
            seconds -= step.seconds


steps = Steps()


def elapsed(since: datetime, now: datetime) -> timedelta:
    """The time that has really passed, which is never negative."""
    began = since.timestamp()
    # A moment can lie within a step, if it was recorded before the clock went back.
    skipped = sum(min(step.seconds, max(0, step.landed - began)) for step in steps.newest_first())
    return max(now - since - timedelta(seconds=skipped), timedelta(0))


def ago(span: timedelta, now: datetime) -> datetime:
    """What the clock read that long before `now`: the cut-off for a query."""
    moment = now - span
    for step in steps.newest_first():
        if moment.timestamp() < step.landed:
            moment -= timedelta(seconds=step.seconds)
    return moment


def due_at(moment: float, now: float, longest_wait: float) -> float:
    """`moment`, or long ago if it is further ahead than it could have been set: the clock has gone back."""
    return 0 if moment > now + longest_wait + SMALLEST_STEP else moment
