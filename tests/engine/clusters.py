"""Random small clusters that use every feature of a snapshot, and events on them."""

from copy import deepcopy

from tests.engine.judge import planned
from tests.support import builders


def cluster(random, scheduler="resource-aware"):
    """A cluster that has been planned once, and then had things happen to it."""
    rare = random.choice([0, 0.1, 0.3])
    hosts = random.randint(1, 8)
    document = {
        "format": 1,
        "name": "random",
        "scheduler": scheduler,
        "settings": {
            "min_worker_cpu": random.choice([0, 0, 50, 100]),
            "priority_strategy": random.choice(["default", "default", "fifo", "generic"]),
        },
        "supervisors": [_supervisor(random, n, hosts, rare) for n in range(random.randint(1, 8))],
        "tenants": [_tenant(random, name) for name in ("ana", "bo")],
        "topologies": [_topology(random, f"old{n}", rare) for n in range(random.randint(0, 7))],
    }
    document["workers"] = planned(document)["workers"]
    _disturb(random, document, rare)
    return document


def shuffled(random, value):
    if isinstance(value, dict):
        return {key: shuffled(random, value[key]) for key in random.sample(list(value), len(value))}
    if isinstance(value, list):
        return [shuffled(random, item) for item in random.sample(value, len(value))]
    return deepcopy(value)


def _some(random, chance, **fields):
    return {name: value for name, value in fields.items() if random.random() < chance}


def _supervisor(random, number, hosts, rare):
    host = number % hosts
    return {
        "id": f"n{random.randint(0, 9)}-{number}",
        "host": f"h{host}",
        "rack": f"r{host % 3}",
        "ports": list(range(6700, 6700 + random.choice([0, 1, 2, 4, 4, 4, 6]))),
        "cpu": random.choice([100, 250.5, 400, 400, 800]),
        "memory": random.choice([1024, 2048, 4096]),
    } | _some(
        random, rare * 2, resources={"gpu": random.randint(0, 3)}, revocable={"cpu": 200, "memory": 512}
    )


def _tenant(random, name):
    tenant = {
        "name": name,
        "cpu": random.choice([0, 400, 1600]),
        "memory": random.choice([0, 4096, 16384]),
        "resources": _some(random, 0.3, gpu=2),
        "isolated_nodes": random.choice([0, 1, 2, 4]),
    }
    is_empty = tenant["cpu"] and not tenant["isolated_nodes"]
    return tenant | {"empty_pool": True} if is_empty else tenant


def _topology(random, name, rare):
    names = [f"c{n}" for n in range(random.randint(1, 4))] + ["__acker"] * random.randint(0, 1)
    return {
        "id": name,
        "owner": random.choice(["ana", "bo", "cy"]),
        "priority": random.choice([0, 10, 29]),
        "uptime": random.choice([0, 60, 600]),
        "max_heap": random.choice([512, 768, 2048]),
        "workers": random.randint(1, 6),
        "shared_memory": {"cache": {"on_heap": 64, "off_heap_worker": 32}, "table": {"off_heap_node": 300}},
        "components": [_component(random, name, names, rare) for name in names],
        **_some(random, 0.3, isolated_nodes=random.randint(0, 3)),
        **_some(
            random, rare, round_robin=True, best_effort=True, favored_hosts=["h1"], unfavored_hosts=["h0"]
        ),
        **_some(random, rare / 2, one_executor_per_worker=True, one_component_per_worker=True),
    }


def _component(random, name, names, rare):
    return {
        "id": name,
        "kind": "spout" if name == "c0" else "bolt",
        "executors": random.choice([1, 1, 2, 3, 6]),
        "cpu": random.choice([0, 1.6, 10, 50, 50, 100, 150, 300]),
        "on_heap": random.choice([0, 64, 128, 128, 256, 500]),
        "inputs": []
        if name in ("c0", "__acker")
        else random.sample(names, min(len(names), random.randint(0, 2))),
    } | _some(
        random,
        rare / 2,
        off_heap=700,
        resources={"gpu": random.choice([0.5, 1])},
        shared_memory=random.sample(["cache", "table"], random.randint(1, 2)),
        max_per_node=random.randint(1, 2),
        incompatible=[random.choice(names)],
    )


def _disturb(random, document, rare):
    nodes = document["supervisors"] = [s for s in document["supervisors"] if random.random() > 0.1]
    alive = {s["id"] for s in nodes}
    document["workers"] = [
        w for w in document["workers"] if w["supervisor"] in alive and random.random() > 0.05
    ]
    for worker in document["workers"]:
        worker |= _some(random, rare / 3, cpu=random.choice([5, 250]), memory=random.choice([100, 1500]))
    for node in nodes:
        node |= _some(random, rare, revocable={"cpu": random.choice([0, 50])})
        node |= _some(random, rare / 3, cpu=150, resources={})
    for topology in document["topologies"]:
        topology |= _some(random, 0.2, priority=random.choice([0, 29]), workers=random.randint(1, 6))
        topology |= _some(random, rare / 3, max_heap=512, isolated_nodes=2, round_robin=True)
        topology |= _some(random, rare / 3, status="killed", unschedulable="It is odd")
    document["topologies"] += [_topology(random, f"new{n}", rare) for n in range(random.randint(0, 4))]
    document["tenants"] = [
        _tenant(random, t["name"]) if random.random() < 0.4 else t for t in document["tenants"]
    ]
    for state in ("blacklist", "suspect", "draining"):
        document[state] = sorted({s["host"] for s in nodes if random.random() < rare / 2})
    document["settings"] |= _some(random, rare / 3, hold=True, drain_batch=random.randint(1, 2))


def halves(**fields):
    """Four supervisors, each half full of `spread`. `wide` needs two of them whole, which takes two moves."""
    topologies = [
        builders.topology("spread", executors=8, priority=0),
        builders.topology("wide", executors=2, cpu=400),
    ]
    workers = [builders.worker("spread", f"n{n}", s=2) for n in (1, 2, 3, 4)]
    return builders.document(nodes=4, topologies=topologies, workers=workers) | fields


def fragmented(random):
    """A cluster that work has come to and gone from, in which rounds may repack."""
    document = cluster(random)
    rare = random.choice([0, 0, 0.1, 0.3])
    hosts = random.randint(3, 8)
    document["supervisors"] += [_supervisor(random, 10 + n, hosts, rare) for n in range(hosts)]
    for turn in range(3):
        gone = {t["id"] for t in document["topologies"] if random.random() < 0.4}
        document["workers"] = [w for w in planned(document)["workers"] if w["topology"] not in gone]
        document["topologies"] = [t for t in document["topologies"] if t["id"] not in gone]
        document["topologies"] += [
            _topology(random, f"t{turn}{n}", rare) for n in range(random.randint(2, 5))
        ]
    document["settings"] |= {
        "repack_moves": random.choice([2, 10, 60]),
        "max_restarting": random.choice([None, 0.1, 0.5]),
    }
    return document
