"""The load controller. Mesos's kills revocable executors; ours withdraws what it lent."""

from msgspec import Struct

from apps.mesos.config import Qos


class Overload(Struct, frozen=True):
    reason: str
    low_since: float | None = None


def watch_load(
    qos: Qos, overload: Overload | None, *, load_5min: float | None, load_15min: float | None, now: float
) -> Overload | None:
    """The overload after this reading. A load that cannot be read neither starts nor ends one."""
    watched = [
        (minutes, load, threshold)
        for minutes, load, threshold in [(5, load_5min, qos.load_5min), (15, load_15min, qos.load_15min)]
        if threshold is not None
    ]
    for minutes, load, threshold in watched:
        if load is not None and load > threshold:
            return Overload(f"The {minutes}-minute load was {load:g}, above the threshold of {threshold:g}.")
    if overload is None or not watched:
        return None
    if any(load is None for _, load, _ in watched):
        return Overload(overload.reason)
    low_since = now if overload.low_since is None else overload.low_since
    return None if now - low_since >= qos.recovery else Overload(overload.reason, low_since)
