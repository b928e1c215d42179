"""Figures as people read them. A figure that is not known is a dash."""

from datetime import datetime
from decimal import Decimal

from django.utils import timezone

from apps.engine import units, wording
from apps.engine.snapshot import Limit

Figure = float | Decimal | None

UNKNOWN = "–"
CPU_PER_CORE = 100
MB_PER_GIB = 1024
PER_UNIT = {"cpu": CPU_PER_CORE, "memory": MB_PER_GIB}
UNITS = {"cpu": "Cores", "memory": "GiB"}
RESOURCES = {"cpu": "CPU", "memory": "Memory"}
_TIME_UNITS = ((86400, "d"), (3600, "h"), (60, "min"), (1, "s"))

count = wording.counted


def number(value: Figure) -> str:
    return UNKNOWN if value is None else units.number(value)


def cores(cpu: float | None) -> str:
    return UNKNOWN if cpu is None else number(cpu / CPU_PER_CORE)


def gib(memory: float | None) -> str:
    return UNKNOWN if memory is None else number(memory / MB_PER_GIB)


def rate_label(name: str) -> str:
    """`borrowed_gib_hour` is "borrowed GiB-hour"."""
    return name.replace("_hour", "-hour").replace("_", " ").replace("gib", "GiB")


def percent(ratio: float | None) -> str:
    """Only nothing shows as 0%, and only the whole as 100%."""
    if ratio is None:
        return UNKNOWN
    shown, exact = f"{ratio:,.0%}", round(ratio, 12)  # sums of floats miss the whole by a little
    if 0 < ratio < 0.01:
        return "<1%"
    if shown == "100%" and exact != 1:
        return ">99%" if exact < 1 else ">100%"
    return shown


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    if 0 < seconds < 1:
        return f"{max(1, round(seconds * 1000))} ms"
    size, unit = _largest_unit(seconds)
    return f"{number(round(seconds / size, 1))} {unit}"


def age(moment: datetime) -> str:
    """Such as "3 min ago" or "in 2 h". static/js/page.js keeps it ticking."""
    seconds = (timezone.now() - moment).total_seconds()
    if abs(seconds) < 5:
        return "just now"
    size, unit = _largest_unit(abs(seconds))
    span = f"{int(abs(seconds) // size)} {unit}"
    return f"{span} ago" if seconds > 0 else f"in {span}"


def _largest_unit(seconds: float) -> tuple[int, str]:
    return next((pair for pair in _TIME_UNITS if seconds >= pair[0]), _TIME_UNITS[-1])


def limit(value: Limit | None) -> str:
    if value is None:
        return "none"
    return " and ".join(units.exact_amount(*cap) for cap in value.amounts.items()) or "uncapped"
