"""Generates small crowded clusters, flat and nested, in which guarantees and limits decide who runs."""

from random import Random
from typing import Any

import msgspec

from apps.engine.planner import plan
from apps.engine.validation import parse_snapshot

Json = dict[str, Any]
STRATEGIES = ("default", "fifo", "generic")


def planned(snapshot: Json) -> Json:
    result: Json = msgspec.json.decode(msgspec.json.encode(plan(parse_snapshot(snapshot))))
    return result


def crowded(seed: int, *, nested: bool) -> Json:
    """A cluster that was planned once, and then got new topologies and maybe new guarantees."""
    random = Random(seed)
    supervisors = [_supervisor(random, number) for number in range(random.randint(1, 5))]
    names = [f"t{number}" for number in range(random.randint(3, 8) if nested else random.randint(2, 4))]
    parents = {n: random.choice([None, *names[:i] * 2]) if nested else None for i, n in enumerate(names)}
    owners = [*names, *(name for name in names * 2 if name not in parents.values()), "guest"]
    topologies = [_topology(random, f"w{number}", owners) for number in range(random.randint(4, 14))]
    snapshot: Json = {
        "format": 1,
        "name": "crowded",
        "settings": {"priority_strategy": STRATEGIES[seed % 3]},
        "supervisors": supervisors,
        "tenants": _tenants(random, parents, supervisors),
        "topologies": topologies[: random.randint(0, len(topologies))],
    }
    snapshot |= {"workers": planned(snapshot)["workers"], "topologies": topologies}
    if random.random() < 0.4:
        snapshot["tenants"] = _tenants(random, parents, supervisors)
    if random.random() < 0.1:
        snapshot["settings"]["default_limit"] = {"cpu": random.choice([200, 400, 800])}
    if random.random() < 0.1:
        snapshot[random.choice(["blacklist", "draining", "suspect"])] = [supervisors[0]["host"]]
    if random.random() < 0.1:
        snapshot["workers"] = [worker for worker in snapshot["workers"] if random.random() < 0.8]
    snapshot["settings"]["hold"] = random.random() < 0.05
    return snapshot


def _supervisor(random: Random, number: int) -> Json:
    return {
        "id": f"n{number}",
        "host": f"h{number}",
        "ports": list(range(6700, 6700 + random.choice([4, 8, 8]))),
        "cpu": random.choice([400, 400, 800]),
        "memory": random.choice([2048, 4096]),
        "resources": {"gpu": random.choice([0, 2, 4])},
    }


def _topology(random: Random, name: str, owners: list[str]) -> Json:
    component = {
        "id": "s",
        "executors": random.choice([1, 1, 2, 2, 3, 4, 6]),
        "cpu": random.choice([50, 100, 100, 100, 200, 300, 500]),
        "on_heap": random.choice([64, 128, 256, 512]),
        "resources": {"gpu": 1} if random.random() < 0.1 else {},
    }
    return {
        "id": name,
        "owner": random.choice(owners),
        "priority": random.choice([0, 10, 20, 29]),
        "uptime": random.randrange(1000),
        "best_effort": random.random() < 0.07,
        "components": [component],
    }


def _tenants(random: Random, parents: dict[str, str | None], supervisors: list[Json]) -> list[Json]:
    """Each parent's guarantee is divided among its children, and now and then more than all of it."""
    shares: dict[str | None, float] = {None: 1}
    for parent in [None, *parents]:
        weights = {name: random.random() for name in parents if parents[name] == parent}
        whole = shares[parent] * random.choice([0.7, 1, 1, 1, 1.5])
        shares |= {name: whole * weight / sum(weights.values()) for name, weight in weights.items()}
    cpu, memory = (sum(s[resource] for s in supervisors) for resource in ("cpu", "memory"))
    gpus = sum(s["resources"]["gpu"] for s in supervisors)
    tenants = []
    for name, parent in parents.items():
        share = shares[name]
        tenant: Json = {"name": name, "parent": parent, "cpu": cpu * share // 50 * 50}
        tenant |= {"memory": int(memory * share), "resources": {"gpu": int(gpus * share)}}
        if random.random() < 0.2:
            resource = random.choice(["cpu", "cpu", "memory"])
            tenant["limit"] = {resource: tenant[resource] + random.choice([0, 100, 400])}
        tenants.append(tenant)
    return tenants
