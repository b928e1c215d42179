"""Amounts as people type and read them: `8 cores`, `16 GiB`, `16384`."""

import re
from decimal import Decimal

from apps.engine.snapshot import MAX_AMOUNT, rounded

CPU_UNITS = {"": 1, "%": 1, "cpu": 1, "core": 100, "cores": 100}
# Storm's MB is a MiB, so GB is a GiB here too.
MEMORY_UNITS = {"": 1} | {
    prefix + suffix: 1024**power for power, prefix in enumerate("mgt") for suffix in ("", "b", "ib")
}
AMOUNT = re.compile(r"(\d{1,3}(?:,\d{3})+|\d*)(\.\d+)?\s*([a-z%]*)", re.ASCII)


def parse_cpu(text: str) -> float:
    """Percent of a core. Raises ValueError with the cause."""
    return _parse(text, CPU_UNITS, "8 cores, or 800 for percent of a core")


def parse_memory(text: str) -> float:
    """MB. Raises ValueError with the cause."""
    return _parse(text, MEMORY_UNITS, "16 GiB, or 16384 for MB")


def _parse(text: str, units: dict[str, int], example: str) -> float:
    match = AMOUNT.fullmatch(" ".join(text.lower().split())) if len(text) < 60 else None
    if not match or not (match[1] or match[2]) or match[3] not in units:
        raise ValueError(f"{text[:60]!r} is not an amount; write {example}")
    value = Decimal(match[1].replace(",", "") + (match[2] or "")) * units[match[3]]
    if value > MAX_AMOUNT:
        raise ValueError(f"{text!r} is above the limit of {MAX_AMOUNT:,}")
    return rounded(float(value))


def cores(cpu: float) -> str:
    return f"{number(cpu / 100)} {'core' if cpu == 100 else 'cores'}"


def gib(memory: float) -> str:
    return f"{number(memory / 1024)} GiB"


def amount(resource: str, value: float) -> str:
    """With its unit. A small amount reads better in percent or MB than in cores or GiB."""
    if resource == "cpu":
        return cores(value) if value >= 1 or not value else f"{value:g}% of a core"
    if resource == "memory":
        return gib(value) if value >= 1024 or not value else f"{value:,g} MB"
    return f"{value:,.12g} {'isolated supervisors' if resource == 'isolated_nodes' else resource}"


def exact_amount(resource: str, value: float) -> str:
    """As `amount`, but never rounded, so that two amounts that differ never read alike."""
    if resource == "cpu":
        return f"{value / 100:,.12g} {'core' if value == 100 else 'cores'}"
    if resource == "memory":
        in_gib = value % 256 == 0 and not 0 < value < 1024
        return f"{value / 1024:,.12g} GiB" if in_gib else f"{value:,.12g} MB"
    return amount(resource, value)


def number(value: float | Decimal) -> str:
    """About three significant digits, and never 0 for something."""
    size = abs(float(value))
    if 0 < size < 0.005:
        return f"{float(value):.1g}"
    places = 0 if size >= 100 else 1 if size >= 10 else 2
    text = f"{value:,.{places}f}"
    return text.rstrip("0").rstrip(".") if places else text
