"""Generated clusters in which one tenant's topology has odd settings, beside good ones."""

import random

from tests.support.builders import document, node, topology, worker

STRATEGIES = "org.apache.storm.scheduler.resource.strategies.scheduling."
NAMES = [
    "",
    " ",
    "a\tb",
    "line\nbreak",
    "\x00",
    "x" * 300,
    "\u202eevil",
    "<b>é</b>",
    "😀" * 200,
    "cpu",
    "slots",
]
AMOUNTS = [-1, -1e9, 0, 1e-9, 0.0004, 0.0014, 0.3, 33.3333, 1e8 + 1, 1e300]
NUMBERS = [-1, -(2**31), 0, 1, 3, 2**31 - 1, 2**31, 10**18, 2.5, 1e300]
WRONG_TYPES = [
    None,
    True,
    "yes",
    "",
    "7",
    [],
    {},
    [None],
    [1, 2],
    [[]],
    {"count": 1},
    {"count": None},
    "\ud800",
]
CONSTRAINTS = [
    [["count"]],
    [["read", "count"], []],
    [["read", 7], ["count", "count"]],
    [["read", "nobody"]],
    {"count": {"maxNodeCoLocationCnt": -1}},
    {"count": {"maxNodeCoLocationCnt": 10**18}},
    {"count": {"maxNodeCoLocationCnt": 1, "incompatibleComponents": [1]}},
    {"count": {"incompatibleComponents": "read"}, "read": []},
]
SETTINGS = {
    "topology.name": [*NAMES, None, "\ud800"],
    "topology.priority": [-1, -(2**31), 2**31 - 1, None, "7", *WRONG_TYPES[:3]],
    "topology.worker.max.heap.size.mb": [*AMOUNTS, None],
    "topology.scheduler.strategy": [STRATEGIES + "RoundRobinResourceAwareStrategy", "no.Such", *WRONG_TYPES],
    "topology.ras.constraints": [*CONSTRAINTS, *CONSTRAINTS, *WRONG_TYPES],
    "topology.spread.components": [["count"], NAMES, *WRONG_TYPES],
    "topology.scheduler.favored.nodes": [NAMES, [f"h{n}" for n in range(2000)], *WRONG_TYPES],
    "topology.scheduler.unfavored.nodes": [NAMES, *WRONG_TYPES],
    "topology.ras.one.executor.per.worker": WRONG_TYPES,
    "topology.ras.one.component.per.worker": WRONG_TYPES,
    "topology.ras.order.executors.by.proximity.needs": WRONG_TYPES,
    "topology.isolate.machines": NUMBERS + WRONG_TYPES,
    "topology.ras.acker.executors.per.worker": NUMBERS + WRONG_TYPES,
    "topology.ras.constraint.max.state.search": NUMBERS + WRONG_TYPES,
    "topology.ras.constraint.max.time.secs": NUMBERS + WRONG_TYPES,
    "scheduling.timeout.seconds.per.topology": NUMBERS + WRONG_TYPES,
}
FIELDS = {
    "name": [*NAMES, "\ud800", 7],
    "priority": NUMBERS + WRONG_TYPES,
    "uptime": NUMBERS + WRONG_TYPES,
    "max_heap": AMOUNTS + WRONG_TYPES,
    "one_executor_per_worker": WRONG_TYPES,
    "one_component_per_worker": WRONG_TYPES,
    "favored_hosts": [NAMES, *WRONG_TYPES],
    "isolated_nodes": NUMBERS + WRONG_TYPES,
}
REGION_PARTS = ("on_heap", "off_heap_worker", "off_heap_node")
GOOD = ("old", "new")


def with_odd_settings(seed):
    """As Nimbus holds it: the odd topology has Storm settings in `conf`."""
    chance = random.Random(seed)
    cluster, odd = _cluster(chance)
    odd["conf"] = {"topology.scheduler.strategy": STRATEGIES + "ConstraintSolverStrategy"}
    odd["conf"] |= _pick(chance, SETTINGS)
    return cluster


def with_odd_fields(seed):
    """As a plug-in that fits nothing would send it."""
    chance = random.Random(seed)
    cluster, odd = _cluster(chance)
    odd |= _pick(chance, FIELDS)
    return cluster


def with_many_odd_topologies(count):
    """As Nimbus holds it, with only the oddities that the released plug-in reads and passes on."""
    chance = random.Random(count)
    choices = {
        "topology.name": SETTINGS["topology.name"],
        "topology.priority": [-1, -(2**31), 2**31 - 1],
        "topology.worker.max.heap.size.mb": AMOUNTS,
    }
    odd = [_cluster(chance)[1] | {"conf": _pick(chance, choices)} for _ in range(count)]
    odd = [each | {"id": f"{each['id']}-{number}"} for number, each in enumerate(odd)]
    good = [topology("old", uptime=100), topology("new")]
    return document(nodes=count, topologies=good + odd, workers=[worker("old", "n1")])


def many_components(count, **each):
    """`each` maps a field to a function of the component's number."""
    chain = [
        {"id": f"c{n}", "executors": 1, "cpu": 0.5, "on_heap": 1, "inputs": [f"c{n - 1}"]}
        for n in range(count)
    ]
    chain[0]["inputs"] = []
    return [component | {name: value(n) for name, value in each.items()} for n, component in enumerate(chain)]


def _pick(chance, choices):
    return {key: chance.choice(choices[key]) for key in chance.sample(sorted(choices), chance.randint(1, 3))}


def _cluster(chance):
    """`old` runs and `new` waits. There is room for both, wherever the odd topology is."""

    def sometimes(usual, others):
        return chance.choice(others) if chance.random() < 0.15 else usual

    read = {
        "id": "read",
        "executors": 1,
        "cpu": sometimes(10, AMOUNTS),
        "on_heap": sometimes(64, [0, *AMOUNTS]),
    }
    count = {
        "id": "count",
        "executors": 5,
        "inputs": ["read"],
        "on_heap": 0,
        "off_heap": sometimes(0, AMOUNTS),
    }
    count["resources"] = sometimes({}, [{name: amount} for name in ("gpu", "slots") for amount in AMOUNTS])
    count["shared_memory"] = ["cache"]
    regions = {"cache": {part: sometimes(0, [*AMOUNTS, "NaN"]) for part in REGION_PARTS}}
    step = chance.choice([0, 0.001])
    others = many_components(1001, on_heap=lambda n: 1 + n * step) if chance.random() < 0.06 else []
    odd = topology(
        sometimes("odd", NAMES[1:]),
        sometimes("eve", NAMES),
        components=[read, count, *others],
        shared_memory=regions,
    )
    placed = chance.choice([None, {"read": 1}, {"read": 1, "count": 5}])
    workers = [worker("old", "n1")] + (
        [worker(odd["id"], chance.choice(["n2", "gone"]), **placed)] if placed else []
    )
    cluster = document(
        nodes=[node(f"n{n}") for n in range(1, 7)],
        topologies=[topology("old", uptime=100), topology("new", executors=2), odd],
        workers=workers,
    )
    return cluster, odd
