from random import Random

import pytest
from msgspec.structs import replace

from apps.engine.changes import EditTopology
from apps.engine.editing import apply_changes
from apps.engine.planner import plan
from apps.engine.resource_aware.traffic import stream_rates
from apps.engine.snapshot import Component, Snapshot, Supervisor, Tenant, Topology
from apps.engine.validation import InputError
from benchmarks.checker.check_plan import check
from benchmarks.traffic import generated_cluster, tuples_crossing, unweighted
from tests.engine.clusters import cluster
from tests.engine.judge import planned

CHAIN = [Component("a", 1), Component("b", 1, inputs=["a"]), Component("c", 1, inputs=["b"])]


def chain(traffic, **fields):
    """Three executors, of which a worker holds two."""
    return Snapshot(
        format=1,
        name="x",
        supervisors=[Supervisor("n1", "n1", [6700, 6701, 6702], 400, 4096)],
        topologies=[Topology("t", "ads", CHAIN, max_heap=256, traffic=traffic)],
        **fields,
    )


def groups(workers):
    return sorted("".join(sorted(worker.executors)) for worker in workers)


@pytest.mark.parametrize(("first", "second", "expected"), [(900, 1, ["ab", "c"]), (1, 900, ["a", "bc"])])
def test_the_busier_stream_stays_inside_a_worker(first, second, expected):
    assert groups(plan(chain({"a": {"b": first}, "b": {"c": second}})).workers) == expected


def test_traffic_never_moves_a_running_worker():
    running = plan(chain({"a": {"b": 900}, "b": {"c": 1}})).workers
    turned = {"a": {"b": 1}, "b": {"c": 900}}
    edited = apply_changes(chain({}, workers=running), [EditTopology("t", traffic=turned)])
    assert plan(edited).workers == running


def test_an_unmeasured_stream_counts_as_average_and_a_stream_that_is_gone_not_at_all():
    topology = chain({"a": {"b": 40, "gone": 9000}}).topologies[0]
    assert stream_rates(topology) == {("a", "b"): 40, ("b", "c"): 40}


def test_a_name_that_cannot_be_stored_is_refused():
    with pytest.raises(InputError, match="traffic"):
        apply_changes(chain({}), [EditTopology("t", traffic={"a": {"b\x00": 1}})])


def crowded(seed):
    """Half of the topologies run, and the others arrive with a guarantee that evicts some of them."""
    snapshot = generated_cluster(seed, topologies=12, supervisors=4)
    old, new = snapshot.topologies[:6], [replace(t, owner="owed") for t in snapshot.topologies[6:]]
    workers = plan(replace(snapshot, topologies=old)).workers
    return replace(snapshot, topologies=old + new, workers=workers, tenants=[Tenant("owed", 2400, 24576)])


def test_weights_change_nothing_but_the_grouping_of_new_topologies():
    evictions = gains = 0
    for snapshot in map(crowded, range(25)):
        weighted, plain = plan(snapshot), plan(unweighted(snapshot))
        ran = {worker.topology for worker in snapshot.workers}
        assert weighted.evictions == plain.evictions
        assert [o.state for o in weighted.topologies.values()] == [o.state for o in plain.topologies.values()]
        assert [(w.topology, w.supervisor, w.executors) for w in weighted.workers if w.topology in ran] == [
            (w.topology, w.supervisor, w.executors) for w in plain.workers if w.topology in ran
        ]
        assert plan(replace(snapshot, workers=weighted.workers)).workers == weighted.workers
        for topology in snapshot.topologies:
            gain = tuples_crossing(topology, plain.workers) - tuples_crossing(topology, weighted.workers)
            assert gain > -1e-6
            gains += gain > 1
        evictions += len(plain.evictions)
    assert evictions > 10
    assert gains > 10


def test_regrouping_breaks_no_rule_of_any_feature():
    regrouped = 0
    for random in map(Random, range(150)):
        document = cluster(random)
        plain = planned(document)
        for topology in document["topologies"]:
            for component in topology["components"]:
                for source in component.get("inputs", ()):
                    targets = topology.setdefault("traffic", {}).setdefault(source, {})
                    targets[component["id"]] = random.choice([0, 1, 1000])
        weighted = planned(document)
        assert set(check(document, weighted)[0]) <= set(check(document, plain)[0])
        assert weighted["evictions"] == plain["evictions"]
        regrouped += weighted["workers"] != plain["workers"]
    assert regrouped
