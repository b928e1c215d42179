import pytest

from apps.reports.selectors.reports import DELIVERY, UTILIZATION
from tests.support.builders import contended, snapshot, tenant, topology
from tests.support.history import Story, guarantee, submit

pytestmark = pytest.mark.django_db


def hold(on):
    return {"op": "set_settings", "hold": on}


def test_a_guarantee_is_unmet_while_it_cannot_be_reclaimed():
    story = Story.sandbox(contended()).wait(hours=1).do(hold(True), guarantee("bo", 400, 4096))
    ana, bo = story.wait(hours=1).do(hold(False)).wait(hours=2).rows(DELIVERY)
    assert (bo.delivered, bo.unmet_seconds, bo.waits, bo.wait_seconds, bo.evictions) == (
        0.75,
        3600,
        1,
        7200,
        0,
    )
    assert (ana.delivered, ana.waits, ana.wait_seconds, ana.evictions) == (0.5, 1, 7200, 1)


def test_an_eviction_belongs_to_the_period_that_it_starts():
    story = Story.sandbox(contended()).wait(hours=1).do(guarantee("bo", 400, 4096)).wait(hours=2)
    assert [row.evictions for row in story.rows(DELIVERY, tenant="ana", interval="hour")] == [0, 1, 0]


@pytest.mark.parametrize("request_", [topology("x", cpu=401), topology("x", on_heap=769)])
def test_a_request_that_could_never_run_is_left_out_even_before_its_round(request_):
    story = Story.sandbox(snapshot(tenants=[tenant("ana", 800, 4096)])).wait(minutes=1)
    row = story.edit(submit(request_)).wait(seconds=2).round().wait(minutes=1).row(DELIVERY)
    assert (row.delivered, row.waits, row.wait_seconds) == (1, 0, 0)


def test_time_until_a_round_is_unmet_but_is_not_a_wait():
    story = Story.sandbox(snapshot(tenants=[tenant("ana", 800, 4096)]))
    row = story.edit(submit(topology("x"))).wait(seconds=2).round().wait(seconds=6).row(DELIVERY)
    assert (row.delivered, row.waits) == (0.75, 0)


def test_idle_guarantees_and_constant_borrowers_are_pointed_out():
    tenants = [tenant("idle", 900, 4096), tenant("even", 400, 512), tenant("greedy", 100, 4096)]
    running = [topology(name, name) for name in ("idle", "even", "greedy")]
    story = Story.sandbox(snapshot(nodes=4, tenants=tenants, topologies=running)).wait(days=1)
    findings = {row.tenant: row.finding for row in story.rows(DELIVERY)}
    assert findings == {"even": None, "greedy": "always_borrows", "idle": "idle_guarantee"}


def test_an_isolated_pool_is_measured_in_nodes():
    pool = [tenant("ana", isolated_nodes=4)]
    own = [topology(id, workers=2, isolated_nodes=2) for id in "ab"]
    story = Story.sandbox(snapshot(nodes=3, scheduler="multitenant", tenants=pool, topologies=own))
    story.wait(hours=1)
    assert (story.row(DELIVERY).delivered, story.row(UTILIZATION).average_utilization) == (0, 0.5)
