"""The plug-in with a real server, beside Storm's own scheduler on the same input."""

from collections import Counter

import pytest

from benchmarks.plugin import manage
from tests.support.builders import document, node, tenant, topology, worker
from tests.support.odd_topologies import GOOD, STRATEGIES, with_odd_settings
from tests.support.plugin import comparison, maven, without_a_demo

pytestmark = pytest.mark.system

POOLS = {"resource.aware.scheduler.user.pools": {"vip": {"cpu": 400, "memory": 4096}}}
SOLVER = {"topology.scheduler.strategy": STRATEGIES + "ConstraintSolverStrategy"}
ROUND_ROBIN = {"topology.scheduler.strategy": STRATEGIES + "RoundRobinResourceAwareStrategy"}
READ, COUNT = {"id": "read", "executors": 2}, {"id": "count", "executors": 2, "inputs": ["read"]}
PRIORITY_STRATEGIES = {
    "default": "DefaultSchedulingPriorityStrategy",
    "fifo": "FIFOSchedulingPriorityStrategy",
    "generic": "GenericResourceAwareSchedulingPriorityStrategy",
}


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    with without_a_demo(tmp_path_factory.mktemp("server")) as product:
        yield product


@pytest.fixture(scope="module")
def schedule(tmp_path_factory, product):
    built = tmp_path_factory.mktemp("maven") / "plugin"
    maven(built, None, "test-compile")
    token_file = manage(product, "east", {"tenants": [tenant("vip", 400, 4096)]})
    with comparison(built, url=product.url, token_file=token_file) as schedule:
        yield schedule


@pytest.fixture
def both(schedule):
    """What `measure` makes of the workers, which must be the same under both schedulers."""

    def both(measure, **cluster):
        storms, ours = (schedule(name, document(**cluster)) for name in ("storm", "plug-in"))
        assert all(status.startswith("Fairweather: ") for status in ours["statuses"].values()), ours
        assert measure(ours["workers"]) == measure(storms["workers"]), (ours, storms)
        return measure(ours["workers"])

    return both


def asking(conf, *components):
    return [topology("a", components=list(components or (READ, COUNT)), conf=conf)]


def running(workers):
    return {worker["topology"] for worker in workers}


def supervisors(workers):
    return {worker["supervisor"] for worker in workers}


def most_in_a_worker(workers):
    return max(sum(worker["executors"].values()) for worker in workers)


def most_on_a_supervisor(workers):
    counts = Counter()
    for each in workers:
        counts[each["supervisor"]] += each["executors"].get("count", 0)
    return max(counts.values())


def mixes_components(workers):
    return any(len(worker["executors"]) > 1 for worker in workers)


@pytest.mark.parametrize(
    ("key", "component", "all_there_is"),
    [
        ("topology.component.cpu.pcore.percent", "read", 400),
        ("topology.component.resources.onheap.memory.mb", "read", 4096),
        ("topology.component.resources.offheap.memory.mb", "read", 4096 - 128),
        ("topology.acker.cpu.pcore.percent", "__acker", 400),
        ("topology.acker.resources.onheap.memory.mb", "__acker", 4096),
        ("topology.acker.resources.offheap.memory.mb", "__acker", 4096 - 128),
        ("topology.metrics.consumer.cpu.pcore.percent", "__metrics_log", 400),
        ("topology.metrics.consumer.resources.onheap.memory.mb", "__metrics_log", 4096),
        ("topology.metrics.consumer.resources.offheap.memory.mb", "__metrics_log", 4096 - 128),
    ],
)
def test_a_request_fits_up_to_a_supervisors_capacity(both, key, component, all_there_is):
    spout = {"id": "free", "executors": 1, "cpu": 0, "on_heap": 0, "off_heap": 0}

    def runs(amount):
        conf = {key: amount, "topology.worker.max.heap.size.mb": 9000}
        return both(running, topologies=asking(conf, spout, {"id": component, "executors": 1}))

    assert (runs(all_there_is), runs(all_there_is + 1)) == ({"a"}, set())


@pytest.mark.parametrize("strategy", ["Default", "Generic"])
@pytest.mark.parametrize("age", ["", "Old"])
def test_generic_resources_choose_the_supervisor(both, strategy, age):
    conf = {
        "topology.component.resources.map": {"gpu.count": 1},
        "topology.scheduler.strategy": f"{STRATEGIES}{strategy}ResourceAwareStrategy{age}",
    }
    nodes = [node("n1"), node("n2", resources={"gpu.count": 4}), node("n3")]
    assert both(supervisors, nodes=nodes, topologies=asking(conf)) == {"n2"}


@pytest.mark.parametrize(("conf", "used"), [({}, 4), ({"topology.isolate.machines": 2}, 2)])
def test_round_robin_deals_over_the_supervisors_that_it_may_use(both, conf, used):
    topologies = asking(ROUND_ROBIN | conf, READ | {"executors": 4}, COUNT | {"executors": 4})
    assert both(lambda workers: len(supervisors(workers)), nodes=4, topologies=topologies) == used


def test_round_robin_keeps_off_a_supervisor_in_use(both):
    topologies = [*asking(ROUND_ROBIN), topology("b", executors=1)]

    def its_supervisors(workers):
        return supervisors(each for each in workers if each["topology"] == "a")

    assert both(its_supervisors, topologies=topologies, workers=[worker("b", "n1", s=1)]) == {"n2"}


def test_shared_memory_is_charged_once(both):
    def runs(size):
        shared = {"shared_memory": {"cache": {"off_heap_node": size}}}
        sharing = topology("a", components=[READ | {"shared_memory": ["cache"]}], **shared)
        return both(running, nodes=1, topologies=[sharing])

    assert (runs(4096 - 256), runs(4096 - 255)) == ({"a"}, set())


def test_the_heap_limit_splits_workers(both):
    assert both(most_in_a_worker, nodes=1, topologies=asking({"topology.worker.max.heap.size.mb": 256})) == 2


def test_one_executor_per_worker(both):
    assert both(most_in_a_worker, topologies=asking({"topology.ras.one.executor.per.worker": True})) == 1


@pytest.mark.parametrize(
    "conf",
    [
        {"topology.ras.one.component.per.worker": True},
        SOLVER | {"topology.ras.constraints": [["read", "count"]]},
        SOLVER | {"topology.ras.constraints": {"read": {"incompatibleComponents": "count"}}},
    ],
)
def test_components_are_kept_in_workers_of_their_own(both, conf):
    assert both(mixes_components, nodes=1, topologies=asking({}))
    assert not both(mixes_components, nodes=1, topologies=asking(conf))


@pytest.mark.parametrize(
    "conf",
    [
        {"topology.spread.components": ["count"]},
        {"topology.ras.constraints": {"count": {"maxNodeCoLocationCnt": 1}}},
    ],
)
def test_a_component_is_spread_only_under_the_constraint_solver(both, conf):
    assert both(most_on_a_supervisor, topologies=asking(SOLVER | conf)) == 1
    assert both(most_on_a_supervisor, topologies=asking(conf)) == 2


@pytest.mark.parametrize("host", ["n1", "n2"])
def test_favored_hosts_come_first_and_unfavored_ones_last(both, host):
    favored = asking({"topology.scheduler.favored.nodes": [f"{host}.example"]})
    unfavored = asking({"topology.scheduler.unfavored.nodes": [f"{host}.example"]})

    assert both(supervisors, topologies=favored) == {host}
    assert both(supervisors, topologies=unfavored) == {"n1", "n2"} - {host}


def test_topology_workers_does_not_affect_placement(both):
    assert both(len, topologies=asking({"topology.workers": 4})) == 1


def test_priority_orders_a_tenants_topologies(both):
    assert both(running, nodes=1, topologies=[topology("a", uptime=99), topology("b", priority=3)]) == {"b"}


def test_a_guarantee_evicts_a_borrower(both):
    waiting = [topology("a", uptime=99), topology("owed", "vip")]
    assert both(running, nodes=1, conf=POOLS, topologies=waiting, workers=[worker("a", "n1")]) == {"owed"}


@pytest.mark.parametrize(("strategy", "first"), [("default", "small"), ("fifo", "young"), ("generic", "old")])
def test_the_priority_strategy_says_who_gets_the_last_slot(both, product, strategy, first):
    """Fairweather takes the strategy over from Nimbus, and while managed it is a setting of its own."""
    gpu = [{"id": "s", "executors": 1, "resources": {"gpu.count": 1}}]
    waiting = [
        topology("old", "ana", executors=1, cpu=50, uptime=900),
        topology("small", "bo", components=gpu, uptime=500),
        topology("young", "cy", executors=1, cpu=90, uptime=100),
    ]
    name = f"org.apache.storm.scheduler.resource.strategies.priority.{PRIORITY_STRATEGIES[strategy]}"
    conf = {"resource.aware.scheduler.priority.strategy": name}
    one_slot = [node("n1", ports=[6700], resources={"gpu.count": 1})]
    product.api.patch("clusters/east/settings/", json={"priority_strategy": strategy}).raise_for_status()
    try:
        assert both(running, nodes=one_slot, conf=conf, topologies=waiting) == {first}
    finally:
        product.api.patch("clusters/east/settings/", json={"priority_strategy": "default"}).raise_for_status()


def test_each_worker_is_charged_the_least_cpu(both):
    small = [topology(key, executors=1, cpu=10, uptime=age) for key, age in (("a", 30), ("b", 20), ("c", 10))]
    assert both(running, nodes=1, settings={"min_worker_cpu": 150}, topologies=small) == {"a", "b"}


def test_a_topology_stays_within_a_rack(both):
    nodes = [node(f"n{n}", rack=f"r{n % 2}") for n in range(4)]

    def racks(workers):
        return len({int(name[1]) % 2 for name in supervisors(workers)})

    assert both(racks, nodes=nodes, topologies=asking({"topology.component.cpu.pcore.percent": 200})) == 1


def test_a_blacklisted_host_is_avoided(both):
    assert both(supervisors, suspect=["n1.example"], topologies=asking({})) == {"n2"}


def test_a_strategy_that_nimbus_does_not_allow_gets_no_workers(both):
    conf = {"nimbus.scheduler.strategy.class.whitelist": [STRATEGIES + "DefaultResourceAwareStrategy"]}
    assert both(running, conf=conf, topologies=[*asking(SOLVER), topology("b")]) == {"b"}


@pytest.mark.parametrize("scheduler", ["plug-in", "fallback"])
def test_generated_settings_cost_no_other_topology_its_workers(schedule, scheduler):
    results = {seed: schedule(scheduler, with_odd_settings(seed)) for seed in range(60)}
    accepted = {seed: result for seed, result in results.items() if result}

    assert len(accepted) > 50
    for seed, result in accepted.items():
        assert running(result["workers"]) >= set(GOOD), (seed, result["statuses"])
        assert worker("old", "n1") in result["workers"], seed
        statuses = result["statuses"].values()
        assert [status.startswith("Fairweather: ") for status in statuses] == [scheduler == "plug-in"] * 3, (
            seed,
            statuses,
        )
