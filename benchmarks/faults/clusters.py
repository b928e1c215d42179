"""The two clusters of a trial. Each is often too small for what is submitted, so that rounds evict."""

import random
from typing import Any

Json = dict[str, Any]
SANDBOX, MANAGED = CLUSTERS = "sandbox", "managed"
TENANTS = [f"tenant-{n}" for n in range(3)]
HOSTS = [f"host-{n}" for n in range(12)]
PORTS = list(range(6700, 6708))
HOST_CPU = 400
MOST_TOPOLOGIES = 7


def starting_snapshot(name: str) -> Json:
    shape = {"ports": PORTS, "cpu": HOST_CPU, "memory": 16384}
    supervisors = [{"id": host, "host": host, "rack": f"r{n % 3}", **shape} for n, host in enumerate(HOSTS)]
    return {"format": 1, "name": name, "supervisors": supervisors}


def random_topology(chance: random.Random, key: str) -> Json:
    """Two executors fill a worker's heap, so most hosts hold workers of several topologies."""
    components = [
        {"id": "read", "executors": chance.randint(1, 4), "cpu": 50, "on_heap": 384},
        {"id": "work", "executors": chance.randint(2, 10), "cpu": 100, "on_heap": 384, "inputs": ["read"]},
    ]
    owner, priority = chance.choice(TENANTS), chance.randrange(1, 30)
    return {"id": key, "owner": owner, "priority": priority, "components": components}
