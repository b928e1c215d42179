"""What the simulated agents run. Each is a function of its name and the time, so nothing is stored."""

import math
import random
from collections.abc import Sequence

from apps.mesos.simulation.payloads import SimulatedAgent, SimulatedTask

HOUR = 3600
_SERVICES = (
    ("checkout-api", "marathon", "payments"),
    ("search-frontend", "marathon", "search"),
    ("image-resizer", "marathon", "growth"),
    ("session-cache", "aurora", "recommendations"),
    ("ad-server", "aurora", "ads"),
)


class Fleet:
    """Every two hours the first agent overloads. Every hour a batch job visits each third one.

    Both count from `origin`, and neither begins in the first ten minutes after it.
    """

    def __init__(self, hostnames: Sequence[str], origin: float) -> None:
        self._positions = {hostname: position for position, hostname in enumerate(hostnames)}
        self._origin = origin

    def agent(self, hostname: str, now: float) -> SimulatedAgent:
        position, chance = self._positions[hostname], random.Random(hostname)
        tasks = [_service(*service, chance, now) for service in chance.sample(_SERVICES, 3)]
        if position % 3 == 1 and self._during(now, minute=10 + position % 20, minutes=25, every=HOUR):
            labels = {"team": "analytics", "job": "hourly-rollup"}
            tasks.append(SimulatedTask("rollup", "spark", 2, 4096, True, labels, 1, now * 1.9, 3500))
        if position % 3 == 2:
            labels = {"team": "search", "job": "reindex"}
            tasks.append(SimulatedTask("reindex", "spark", 1, 2048, True, labels, 1, now * 0.8, 1600))
        overloaded = position == 0 and self._during(now, minute=12, minutes=10, every=2 * HOUR)
        load = (38 if overloaded else chance.uniform(14, 22)) + math.sin(now / 400 + position)
        return SimulatedAgent(hostname, cpus=16, mem=65_536, load=round(load, 2), tasks=tasks)

    def _during(self, now: float, *, minute: int, minutes: int, every: int) -> bool:
        return (now - self._origin - minute * 60) % every < minutes * 60


def _service(name: str, framework: str, team: str, chance: random.Random, now: float) -> SimulatedTask:
    """Uses about two fifths of what it holds, in a slow wave."""
    cpus, mem = chance.choice((2, 3, 4)), chance.choice((8192, 12_288))
    mean, swing, period = cpus * chance.uniform(0.35, 0.45), cpus * 0.08, chance.uniform(1500, 2500)
    return SimulatedTask(
        name,
        framework,
        cpus,
        mem,
        labels={"team": team, "tier": "production"},
        started=1,
        cpu_seconds=mean * now - swing * period * math.cos(now / period),
        mem_used=mem * (0.45 + 0.03 * math.sin(now / period)),
    )
