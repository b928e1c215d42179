"""A made-up cluster that is a little too small for its tenants, so that there is something to decide."""

import random
from typing import Any, NamedTuple

from apps.engine.snapshot import Snapshot
from apps.engine.validation import parse_snapshot

NAME = "demo"
_SEED = 7
_RACKS = ("rack-a", "rack-b", "rack-c")
_HOSTS_PER_RACK = 20
_MB_PER_CORE = 3072
_DAY = 86400


class _Tenant(NamedTuple):
    name: str
    guaranteed_cores: int
    topologies: dict[str, int]  # name to about how many cores it asks for, most important first


_TENANTS = (
    _Tenant(
        "ads",
        240,
        {
            "bid-stream": 72,
            "click-attribution": 56,
            "budget-pacing": 40,
            "impression-dedup": 48,
            "audience-segments": 44,
            "campaign-rollup": 28,
        },
    ),
    _Tenant(
        "search",
        200,
        {
            "index-updates": 64,
            "query-logs": 44,
            "autocomplete": 28,
            "trending-queries": 24,
            "spell-model": 16,
        },
    ),
    _Tenant(
        "payments",
        180,
        {"authorizations": 40, "ledger-sync": 28, "chargebacks": 12, "fx-rates": 6},
    ),
    _Tenant(
        "fraud",
        140,
        {"card-scoring": 48, "login-anomalies": 32, "device-graph": 36, "velocity-rules": 18},
    ),
    _Tenant(
        "recommendations",
        120,
        {
            "session-features": 52,
            "also-bought": 44,
            "feed-ranking": 48,
            "embedding-refresh": 40,
            "cold-start": 72,
            "model-replay": 12,
        },
    ),
    _Tenant(
        "observability",
        100,
        {"metrics-rollup": 40, "log-parser": 44, "trace-sampler": 24, "alert-rules": 10, "log-backfill": 10},
    ),
    _Tenant(
        "logistics",
        80,
        {
            "courier-positions": 24,
            "eta-updates": 20,
            "stock-levels": 12,
            "route-events": 10,
            "depot-scans": 6,
        },
    ),
    _Tenant(
        "growth",
        30,
        {
            "signup-funnel": 20,
            "push-campaigns": 24,
            "experiment-metrics": 36,
            "churn-signals": 80,
            "referral-graph": 64,
        },
    ),
)
_DEPARTMENTS = {"commerce": ("payments", "fraud", "logistics"), "discovery": ("search", "recommendations")}
_LIMITS = {"growth": {"cpu": 150 * 100}}
_BEST_EFFORT = {"model-replay", "log-backfill"}
_STAGES = (("parse", "decode", "validate"), ("enrich", "join", "filter"), ("aggregate", "score", "window"))
_SINKS = ("store", "publish", "index")


def demo_snapshot() -> Snapshot:
    """The same cluster every time, with nothing placed yet."""
    chance = random.Random(_SEED)
    supervisors = [_supervisor(rack, number) for rack in _RACKS for number in range(1, _HOSTS_PER_RACK + 1)]
    document = {
        "format": 1,
        "name": NAME,
        "settings": {"drain_batch": 3},
        "supervisors": supervisors,
        "tenants": _tenants(),
        "topologies": [
            _topology(chance, name, tenant.name, cores, priority=5 * rank)
            for tenant in _TENANTS
            for rank, (name, cores) in enumerate(tenant.topologies.items())
        ],
        "blacklist": ["storm-b07.example"],
    }
    return parse_snapshot(document)


def _tenants() -> list[dict[str, Any]]:
    """Each department has divided all of its guarantee among its teams."""
    cores = {tenant.name: tenant.guaranteed_cores for tenant in _TENANTS}
    cores |= {name: sum(cores[team] for team in teams) for name, teams in _DEPARTMENTS.items()}
    parents = {team: name for name, teams in _DEPARTMENTS.items() for team in teams}
    return [
        {"name": name, "cpu": count * 100, "memory": count * _MB_PER_CORE}
        | {"parent": parents.get(name), "limit": _LIMITS.get(name)}
        for name, count in cores.items()
    ]


def _supervisor(rack: str, number: int) -> dict[str, Any]:
    name = f"storm-{rack[-1]}{number:02}"
    cores = 32 if number > 15 else 16
    supervisor = {
        "id": name,
        "host": f"{name}.example",
        "rack": rack,
        "ports": list(range(6700, 6700 + cores)),
        "cpu": cores * 100,
        "memory": cores * 4096,
    }
    if number > 17:
        supervisor["revocable"] = {"cpu": 400, "memory": 16384}
    return supervisor


def _topology(chance: random.Random, name: str, owner: str, cores: int, *, priority: int) -> dict[str, Any]:
    """A pipeline from a Kafka spout to a sink, with its cores shared out unevenly between the stages."""
    stages = [
        "kafka",
        *(chance.choice(names) for names in _STAGES[: chance.randint(2, 3)]),
        chance.choice(_SINKS),
    ]
    weights = [chance.uniform(1, 3) for _ in stages]
    components = []
    for index, (stage, weight) in enumerate(zip(stages, weights, strict=True)):
        cpu = chance.choice((50, 100, 100, 150, 200))
        components.append(
            {
                "id": stage,
                "executors": max(1, round(cores * 100 * weight / sum(weights) / cpu)),
                "cpu": cpu,
                "on_heap": 512 * max(1, round(cpu * chance.uniform(16, 36) / 512)),
                "off_heap": chance.choice((0, 0, 256, 512)),
                "inputs": stages[index - 1 : index],
            }
        )
    return {
        "id": name,
        "owner": owner,
        "priority": priority,
        "uptime": chance.randint(_DAY // 24, 30 * _DAY),
        "best_effort": name in _BEST_EFFORT,
        "max_heap": 12288,
        "components": components,
    }
