import json
import random
from itertools import pairwise

import msgspec
import pytest

from apps.engine.validation import InputError
from apps.mesos.amounts import Amounts
from apps.mesos.assessment import Tracking, assess
from apps.mesos.config import Config, EstimatorConfig, Qos
from apps.mesos.damping import Damper
from apps.mesos.estimators import EstimatorError, FixedEstimator
from apps.mesos.messages import Container
from apps.mesos.modules import FIXED_ESTIMATOR, LOAD_CONTROLLER, with_modules
from apps.mesos.qos import watch_load
from apps.mesos.resources import ResourceJSON, read_resources
from apps.mesos.simulation.payloads import SimulatedAgent
from apps.mesos.usage import ExecutorUsage, Usage, read_meters
from tests.support.mesos import recorded, revocable, task

FIXED = EstimatorConfig("fixed", "cpus:4;mem:512")
USAGE = EstimatorConfig("usage")


def assessed(reading, estimator=FIXED, before=None, framework="storm"):
    return assess(reading, before or Tracking(), estimator=estimator, qos=Qos(), framework=framework, now=0)


def running(*tasks):
    return SimulatedAgent("n1", tasks=list(tasks)).reading(0)


def measured(*tasks_and_cpus, now=1000):
    """The usage estimate of an agent with 10 cpus and 10,000 MiB, after two polls."""
    agent = SimulatedAgent("n1", cpus=10, mem=10_000, tasks=[each for each, _ in tasks_and_cpus])
    first = assessed(agent.reading(now - 10), USAGE)
    for each, cpus in tasks_and_cpus:
        each.cpu_seconds += cpus * 10
    return assessed(agent.reading(now), USAGE, first.tracking).estimate


def old(**fields):
    return task(started=1, **fields)


@pytest.mark.parametrize(("pool", "left"), [("cpus:4", 200), ("cpus:1", 0), ("", 0)])
def test_fixed_is_the_pool_less_recorded_revocable_allocations(pool, left):
    executors = recorded("resource_usage_revocable")["resource_usage"][0]["executors"]
    held = [read_resources(msgspec.convert(each["allocated"], list[ResourceJSON])) for each in executors]
    estimator = FixedEstimator(pool)
    estimator.initialize(lambda: Usage({("f", str(n)): ExecutorUsage(each) for n, each in enumerate(held)}))
    assert (estimator.estimate().estimate.cpu, estimator.estimate().allocated.cpu) == (left, 200)


def test_an_estimator_is_initialized_exactly_once():
    estimator = FixedEstimator("cpus:4")
    with pytest.raises(EstimatorError, match=r"^Fixed resource estimator is not initialized$"):
        estimator.estimate()
    estimator.initialize(lambda: Usage({}))
    with pytest.raises(EstimatorError, match=r"^Fixed resource estimator has already been initialized$"):
        estimator.initialize(lambda: Usage({}))


def test_the_estimate_fails_when_usage_cannot_be_read():
    estimator = FixedEstimator("cpus:4")
    estimator.initialize(lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        estimator.estimate()


def test_only_revocable_allocations_count_whatever_their_role():
    estimate = assessed(running(task(cpus=8), revocable(cpus=1.5, mem=100))).estimate
    assert (estimate.estimate.cpu, estimate.estimate.memory) == (250, 412)


def test_queued_tasks_count_and_pending_ones_do_not():
    reading = running(revocable("a", cpus=1), revocable("b", cpus=2))
    tasks = reading.state.get_tasks
    tasks.pending_tasks, tasks.queued_tasks = [tasks.launched_tasks.pop()], [tasks.launched_tasks.pop()]
    assert assessed(reading).estimate.estimate.cpu == 300


@pytest.mark.parametrize("framework", ["storm", "storm-0001"])
def test_what_our_framework_holds_is_added_back(framework):
    result = assessed(running(revocable(cpus=1), revocable("w", "storm", cpus=3)), framework=framework)
    assert (result.estimate.estimate.cpu, result.offer.cpu) == (0, 300)


def test_a_pool_made_smaller_than_our_own_holding_lends_only_the_pool():
    assert assessed(running(revocable("w", "storm", cpus=6))).offer.cpu == 400


def test_a_label_cannot_claim_to_be_our_framework():
    assert assessed(running(revocable(labels={"framework": "storm"}))).offer.cpu == 200


def test_allocations_hidden_by_an_acl_count_but_a_task_starting_between_calls_does_not():
    hidden = running()
    hidden.metrics["slave/cpus_revocable_used"] = 3
    once = assessed(hidden, before=assessed(running()).tracking)
    twice = assessed(hidden, before=once.tracking)
    assert (once.offer.cpu, twice.offer.cpu) == (400, 100)


def test_the_default_estimator_lends_nothing():
    result = assessed(running(revocable()), EstimatorConfig())
    assert (result.offer, result.estimate.allocated.cpu) == (Amounts(), 200)


def test_cpu_use_comes_from_two_recorded_samples():
    def containers(name):
        entries = [
            {"container_id": {"value": each["executor_id"]}, "resource_statistics": each["statistics"]}
            for each in recorded(name)
        ]
        return msgspec.convert(entries, list[Container])

    first = read_meters(containers("v0_agent_statistics_t0"), {})
    second = read_meters(containers("v0_agent_statistics_t1"), first)
    repeated = read_meters(containers("v0_agent_statistics_t1"), second)
    reset = read_meters(containers("v0_agent_statistics_t0"), second)
    assert [meter.cpus for meter in [*first.values(), *reset.values()]] == [None] * 4
    assert [meter.cpus for meter in [*second.values(), *repeated.values()]] == pytest.approx([0.25] * 4)


def test_usage_lends_what_is_held_and_not_used():
    pool = measured((old(cpus=4, mem=4000, mem_used=1000), 1)).pool
    assert (pool.cpu, pool.memory) == (300, 3000)


def test_usage_stays_under_the_safety_thresholds():
    pool = measured((old(cpus=10, mem=10_000, mem_used=6000), 5)).pool
    assert (pool.cpu, pool.memory) == (200, 500)


def test_a_young_executor_lends_nothing_and_counts_at_its_allocation():
    assert measured((old(cpus=5), 1), (task("new", cpus=5, started=900), 0)).pool.cpu == 100


def test_a_saturated_agent_lends_no_cpu():
    assert measured((old(cpus=8), 1), (revocable(cpus=1), 8.6)).pool.cpu == 0


def test_usage_subtracts_what_others_hold_and_ignores_what_we_do_with_ours():
    estimate = measured((old(cpus=6), 1), (revocable(cpus=1), 1), (revocable("w", "storm", cpus=4), 8))
    assert (estimate.pool.cpu, estimate.estimate.cpu, estimate.available.cpu) == (500, 0, 400)


def test_our_own_idle_allocation_is_not_lent_twice():
    assert measured((old(framework="storm", cpus=6), 0)).pool.cpu == 0


def test_usage_fails_without_the_agents_size():
    reading = running(old())
    reading.metrics = {}
    with pytest.raises(EstimatorError, match="slave/cpus_total"):
        assessed(reading, USAGE)


def damped(estimates):
    damper, amounts = Damper(), []
    for poll, estimate in enumerate(estimates):
        damper = damper.follow(estimate, step=100, now=poll * 15)
        assert damper.amount <= estimate
        amounts.append(damper.amount)
    return amounts


def test_noise_of_five_percent_changes_nothing():
    noise = random.Random(1)
    amounts = damped([noise.randint(7600, 8400) for _ in range(1000)])
    assert amounts[:3] == [0, 0, 0]
    assert set(amounts[3:]) == {amounts[3]}
    assert amounts[3] >= 6800


def test_a_drop_is_followed_at_once_and_a_swinging_estimate_does_not_flap():
    amounts = damped(([8000] * 8 + [2000] * 2) * 20)
    assert [after for before, after in pairwise(amounts) if before != after] == [7200, 1800]
    assert amounts[8] == 1800


def test_a_lasting_rise_is_followed():
    assert damped([8000] * 4 + [2000] + [8000] * 24)[-1] == 7200


def overloads(loads, qos):
    overload, states = None, []
    for poll, (load_5min, load_15min) in enumerate(loads):
        overload = watch_load(qos, overload, load_5min=load_5min, load_15min=load_15min, now=poll * 30)
        states.append(int(overload is not None))
    return states


@pytest.mark.parametrize(
    ("loads", "states"),
    [
        ([(6, 4)], [0]),
        ([(6.01, 0)], [1]),
        ([(0, 4.01)], [1]),
        ([(None, None)], [0]),
        ([(7, 0), (1, 1), (1, 1), (1, 1)], [1, 1, 1, 0]),
        ([(7, 0), (1, 1), (7, 1), (1, 1), (1, 1), (1, 1)], [1, 1, 1, 1, 1, 0]),
        ([(7, 0), (1, 1), (None, 1), (1, 1), (1, 1), (1, 1)], [1, 1, 1, 1, 1, 0]),
    ],
)
def test_load_withdraws_above_either_threshold_until_it_has_stayed_low(loads, states):
    assert overloads(loads, Qos(6, 4, recovery=60)) == states


def test_no_threshold_withdraws_nothing():
    assert overloads([(900, 900)], Qos()) == [0]


def modules(*parameters, name=FIXED_ESTIMATOR):
    listed = [{"key": key, "value": value} for key, value in parameters]
    return json.dumps({"libraries": {"file": "lib.so", "modules": {"name": name, "parameters": listed}}})


def test_an_operators_modules_file_is_accepted_as_it_is():
    config = with_modules(Config(), json.dumps(recorded("modules_fixed_and_load")))
    assert (config.estimator, config.qos) == (EstimatorConfig("fixed", "cpus:4"), Qos(6, 4))


def test_the_last_resources_win_and_other_keys_are_ignored():
    text = modules(("resources", "cpus:1"), ("colour", "red"), (" resources ", "cpus:2"))
    assert with_modules(Config(), f"\ufeff{text}\r\n").estimator.resources == "cpus:2"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (modules(), "no `resources`"),
        (modules(("resources", "cpus:x"), ("resources", "cpus:2")), "'cpus:x': expected a number"),
        (modules(name=LOAD_CONTROLLER), "needs load_threshold_5min"),
        (modules(("load_threshold_5min", "6,5"), name=LOAD_CONTROLLER), "not a number"),
        (modules(name="com_example_Isolator"), "Neither"),
        ("file:///etc/mesos/modules.json", "the JSON itself"),
        ('{"libraries": 3}', "libraries"),
        ('{"libraries": [],\n}', r"trailing comma in object \(line 2"),
    ],
)
def test_bad_modules_are_refused_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        with_modules(Config(), text)


def beside(known, name, key):
    values = {FIXED_ESTIMATOR: ("resources", "cpus:4"), LOAD_CONTROLLER: ("load_threshold_5min", "6")}
    libraries = [modules(values[known], name=known), modules((key, "1"), name=name)]
    return json.dumps({"libraries": [json.loads(each)["libraries"] for each in libraries]})


@pytest.mark.parametrize(
    ("known", "name", "key", "meant"),
    [
        (FIXED_ESTIMATOR, "org_apache_mesos_LoadQosController", "load_threshold_15min", LOAD_CONTROLLER),
        (FIXED_ESTIMATOR, "LoadQoSControler", "load_threshold_5min", LOAD_CONTROLLER),
        (FIXED_ESTIMATOR, "", "load_threshold_5min", LOAD_CONTROLLER),
        (LOAD_CONTROLLER, "org_apache_mesos_FixedResourcesEstimator", "resources", FIXED_ESTIMATOR),
        (LOAD_CONTROLLER, "org.apache.mesos.FixedResourceEstimator", "resources", FIXED_ESTIMATOR),
    ],
)
def test_a_misspelt_module_is_refused_beside_a_good_one(known, name, key, meant):
    with pytest.raises(InputError, match=f"'{name}' is unknown. Did you mean {meant}"):
        with_modules(Config(), beside(known, name, key))


@pytest.mark.parametrize(
    ("name", "key"),
    [("org_apache_mesos_NoopResourceEstimator", "colour"), ("org_apache_mesos_TestHook", "resources")],
)
def test_other_modules_are_ignored(name, key):
    assert with_modules(Config(), beside(LOAD_CONTROLLER, name, key)) == Config(qos=Qos(load_5min=6))
