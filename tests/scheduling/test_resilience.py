from apps.scheduling.analysis.losses import MOST_HOSTS, find_losses
from apps.scheduling.selectors.previews import forecaster_for
from tests.support.builders import contended, node, snapshot, tenant, topology, worker

RACKS = [node("n1"), node("n2", rack="r2")]


def losses(cluster):
    return {
        step.found.name: step.found for step in find_losses(forecaster_for(cluster=cluster)) if step.found
    }


def broken(loss):
    return {guarantee.tenant: guarantee.topologies for guarantee in loss.broken_guarantees}


def test_the_borrower_stops_whichever_rack_is_lost_and_no_guarantee_breaks(sandbox):
    found = losses(sandbox(contended(nodes=RACKS)))
    assert (found["r1"].stopped, found["r1"].moved, broken(found["r1"])) == (["second"], ["first"], {})
    assert (found["r2"].stopped, found["r2"].moved, broken(found["r2"])) == (["second"], [], {})


def test_a_guarantee_breaks_when_a_topology_that_it_covers_stops(sandbox):
    loss = losses(sandbox(contended(nodes=RACKS, tenants=[tenant("ana", 800, 4096)])))["r2"]
    assert (broken(loss), loss.lost_workers, loss.capacity.cpu) == ({"ana": ["second"]}, 1, 400)


def test_with_room_to_spare_nothing_stops_even_on_hold(sandbox):
    parts = {"topologies": [topology("one")], "workers": [worker("one", "n1")], "settings": {"hold": True}}
    assert [loss.stopped for loss in losses(sandbox(snapshot(nodes=RACKS, **parts))).values()] == [[]] * 4


def test_an_isolated_topology_is_covered_by_its_pool(sandbox):
    parts = {"tenants": [tenant("ana", isolated_nodes=2)], "topologies": [topology("wide", isolated_nodes=2)]}
    assert broken(losses(sandbox(snapshot(scheduler="multitenant", **parts)))["r1"]) == {"ana": ["wide"]}


def test_only_the_largest_hosts_are_tried_and_progress_is_counted(sandbox):
    cluster = sandbox(snapshot(nodes=[node(f"n{n}", cpu=100 * n) for n in range(1, 14)]))
    steps = list(find_losses(forecaster_for(cluster=cluster)))
    assert [(step.done, step.total) for step in steps] == [(n, MOST_HOSTS + 1) for n in range(MOST_HOSTS + 2)]
    assert [step.found.name for step in steps[2:]] == [f"n{n}.example" for n in range(13, 3, -1)]
