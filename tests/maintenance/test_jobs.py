"""A maintenance in a sandbox, through the API."""

from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from apps.clusters.selectors.snapshots import read_snapshot
from apps.clusters.services.edits import edit
from apps.engine.changes import CloseHost, OpenHost, PutSupervisor, RemoveSupervisor, SetSettings, Submit
from apps.engine.validation import parse_snapshot
from apps.reports.selectors.conditions import conditions
from apps.scheduling.maintenance import progress
from apps.scheduling.models import Event
from apps.scheduling.services.brake import set_share
from apps.scheduling.services.rounds import run_round
from tests.support.builders import node, snapshot, tenant, topology, worker
from tests.support.maintenance import HOSTS, URL, Job, settle, three_hosts

C = "/api/v1/clusters/east/"


@pytest.fixture
def make(sandbox):
    return lambda **fields: sandbox(parse_snapshot(three_hosts(**fields)))


def change(cluster, *changes):
    edit(cluster=cluster, changes=changes, actor="ana")
    settle(cluster)


def held_up():
    return [(c.subject, c.patience) for c in conditions(timezone.now()) if c.kind == "maintenance_stopped"]


def patch_all(cluster, job):
    waves = []
    settle(cluster)
    while ready := job["ready"]:
        assert not {w.supervisor + ".example" for w in read_snapshot(cluster).workers} & set(ready)
        assert job.post("finished", hosts=ready)["ready"] == []
        waves.append(ready)
        settle(cluster)
    return waves


def test_every_host_is_patched_as_previewed_past_the_brake_with_true_causes(make, api):
    cluster = make()
    set_share(cluster=cluster, share=0.01, actor="ana")
    preview = api("viewer").post(URL + "preview/", {"rack": "r1"}).json()
    job = Job(api("operator"), rack="r1", reason="Kernel")

    assert patch_all(cluster, job) == [wave["hosts"] for wave in preview["waves"]] == [[h] for h in HOSTS]
    assert (job["state"], job["max_restarting"], job["counts"]["patched"]) == ("done", 0.1, 3)
    events = Event.objects.all()
    assert {(event.kind, event.stopped_workers) for event in events} == {("moved", 1)}
    assert len(events) == preview["restarts"]
    assert all(f"maintenance {job['id']}" in event.cause for event in events)
    assert not cluster.hold
    assert not read_snapshot(cluster).draining
    actions = [entry.action for entry in cluster.audit.filter(target=f"maintenance {job['id']}")][::-1]
    assert actions == [
        "start_maintenance",
        *["drain_hosts", "finish_hosts", "reopen_hosts"] * 3,
        "end_maintenance",
    ]
    assert api().get(URL, {"state": "done"}).json()["results"][0]["url"] == job.url


def test_a_finished_host_keeps_its_place_among_those_out_until_it_is_back(make, api):
    cluster = make(nodes=5)
    job = Job(api(), rack="r1", max_hosts=2)
    settle(cluster)
    assert job["ready"] == ["n4.example", "n5.example"]

    change(cluster, RemoveSupervisor("n4"), RemoveSupervisor("n5"))
    for _ in range(2):
        assert job.post("finished", hosts=["n4.example"])["ready"] == ["n5.example"]
        settle(cluster)
    assert (job.hosts("returning"), job.hosts("waiting")) == (["n4.example"], HOSTS)
    assert cluster.audit.filter(action="finish_hosts").count() == 1

    change(cluster, PutSupervisor(snapshot(nodes=4).supervisors[3]))
    assert (job.hosts("patched"), job["ready"]) == (["n4.example"], ["n1.example", "n5.example"])


def test_a_patched_host_that_never_comes_back_is_named_as_the_cause_and_in_an_alert(make, api):
    cluster, job = make(), Job(api())
    settle(cluster)
    change(cluster, RemoveSupervisor("n1"))
    assert (job["cause"], held_up()) == (None, [])

    assert "n1.example is patched, and stays closed" in job.post("finished", hosts=["n1.example"])["cause"]
    assert held_up() == [("n1.example", 900)]

    change(cluster, PutSupervisor(snapshot(nodes=1).supervisors[0]))
    assert (job["cause"], held_up(), job["ready"]) == (None, [], ["n2.example"])


def test_a_drain_that_has_no_room_while_another_host_is_out_says_so(make, api):
    cluster = make(nodes=4)
    job = Job(api(), hosts=["n4.example", "n1.example"], max_hosts=2)
    progress.advance(cluster.pk)
    change(cluster, CloseHost("n2.example", "blacklist"), CloseHost("n3.example", "blacklist"))
    assert (job["ready"], job.hosts("draining")) == (["n4.example"], ["n1.example"])
    assert job["cause"].startswith("n1.example cannot be emptied yet")
    assert held_up() == [("n1.example", 900)]
    assert patch_all(cluster, job) == [["n4.example"], ["n1.example"]]


def test_a_host_that_only_real_rounds_cannot_empty_is_named_as_the_cause(make, api):
    """The forecast ignores a pool's limit, at which a supervisor's workers must move together."""
    cluster = make(
        scheduler="multitenant",
        tenants=[tenant("ana", isolated_nodes=1)],
        topologies=[topology("t", workers=2)],
        workers=[worker("t", "n1", port, s=2) for port in (6700, 6701)],
    )
    job = Job(api(), hosts=["n1.example"])
    settle(cluster)
    assert job["cause"].startswith("n1.example cannot be emptied yet")
    assert held_up() == [("n1.example", 900)]


def test_finishing_is_refused_whole_for_a_host_that_is_unknown_or_was_never_ready(make, api):
    cluster, job = make(), Job(api())
    settle(cluster)
    assert "nowhere" in job.post("finished", 400, hosts=["n1.example", "nowhere"])["detail"]
    assert "n2.example" in job.post("finished", 409, hosts=["n1.example", "n2.example"])["detail"]
    assert job["ready"] == ["n1.example"]
    patch_all(cluster, job)
    assert job.post("finished", hosts=HOSTS)["state"] == "done"


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ({"hosts": ["n2.example", "n9.example"]}, 400, "no host named n9.example"),
        ({"rack": "r9"}, 400, "no rack named r9"),
        ({}, 400, "either hosts or a rack"),
        ({"hosts": ["n2.example"], "rack": "r1"}, 400, "either hosts or a rack"),
        ({"hosts": ["n2.example"], "max_hosts": 0}, 400, "max_hosts"),
        ({"hosts": ["n2.example"], "max_restarting": 10}, 400, "max_restarting"),
        ({"rack": "r1"}, 409, "n1.example is already in maintenance"),
    ],
)
def test_a_bad_request_says_why_and_stores_nothing(make, api, body, status, words):
    cluster = make()
    Job(api(), hosts=["n1.example"])
    for route in (URL, URL + "preview/"):
        response = api().post(route, body)
        assert (response.status_code, words in response.json()["detail"]) == (status, True)
    assert cluster.maintenances.count() == 1


def test_a_cluster_that_storm_schedules_is_refused(shadow, api):
    response = api().post(URL, {"rack": "r1"})
    assert (response.status_code, "cannot move its workers" in response.json()["detail"]) == (409, True)


def test_other_closures_stay_as_they_were_even_if_made_meanwhile(make, api):
    cluster = make(nodes=5, blacklist=["n4.example"])
    job = Job(api(), rack="r1")
    settle(cluster)
    job.post("finished", hosts=["n4.example"])
    settle(cluster)
    assert job["ready"] == ["n5.example"]
    change(cluster, CloseHost("n5.example", "blacklist", "Bad disk"), CloseHost("n1.example", "blacklist"))
    change(cluster, OpenHost("n1.example"))
    entries = list(cluster.closed_hosts.order_by("host").values())

    patch_all(cluster, job)

    assert job["state"] == "done"
    assert list(cluster.closed_hosts.order_by("host").values()) == entries
    after = read_snapshot(cluster)
    assert (after.blacklist, after.draining) == (["n4.example", "n5.example"], [])


@pytest.mark.parametrize("by_hold", [True, False])
def test_a_hold_or_a_pause_stops_it_in_the_middle_of_a_host(make, api, by_hold):
    cluster, job = make(), Job(api())
    progress.advance(cluster.pk)
    run_round(cluster.pk)
    change(cluster, SetSettings(hold=True)) if by_hold else job.post("pause")
    settle(cluster)
    assert (job["ready"], job["hosts"][0]["workers"]) == ([], 1)

    change(cluster, SetSettings(hold=False)) if by_hold else job.post("resume")
    assert len(patch_all(cluster, job)) == 3


def test_cancelling_reopens_its_hosts_and_frees_them_for_another(make, api):
    cluster, job = make(), Job(api())
    settle(cluster)
    assert job.post("cancel")["ready"] == job.post("cancel")["ready"] == []
    assert not read_snapshot(cluster).draining
    assert "cancelled" in job.post("resume", 409)["detail"]
    assert Job(api())["state"] == "running"


def test_a_host_without_room_is_passed_over_and_explained_and_each_remedy_works(make, api):
    cluster = make(
        nodes=[node("n1"), node("n2", cpu=300), node("n3", cpu=300), node("n4")],
        topologies=[topology("large", executors=1, cpu=400, priority=0), topology("small", executors=1)],
        workers=[worker("large", "n1", s=1), worker("small", "n2", s=1)],
        blacklist=["n4.example"],
    )
    assert [host["host"] for host in api().post(URL + "preview/", {"hosts": HOSTS}).json()["stuck"]] == HOSTS[
        :1
    ]
    job = Job(api())

    assert patch_all(cluster, job) == [["n3.example"], ["n2.example"]]
    assert (job["state"], job.hosts("stuck"), cluster.totals.running) == ("stuck", ["n1.example"], 2)
    assert "1 worker of n1.example: 4 cores" in job["cause"]
    assert "maintenance_stopped" in {condition.kind for condition in conditions(timezone.now())}
    assert "1 is draining" in job["shortage"]["hosts"][0]["reason"]
    remedies = job["shortage"]["remedies"]
    assert [remedy["kind"] for remedy in remedies] == ["open_hosts", "add_supervisors", "stop"]

    assert api().post(C + "changes/", {"changes": remedies[1]["changes"]}).status_code == 200
    assert patch_all(cluster, job) == [["n1.example"]]
    assert (job["state"], job["shortage"]) == ("done", None)


def test_a_drain_whose_room_is_taken_meanwhile_gives_way(make, api):
    cluster, job = make(), Job(api())
    progress.advance(cluster.pk)
    [late] = snapshot(topologies=[topology("late", executors=4, one_executor_per_worker=True)]).topologies
    change(cluster, Submit(late))

    assert (job.hosts("stuck")[0], cluster.totals.running) == ("n1.example", 2)
    assert job["hosts"][0]["obstacle"]
    assert not read_snapshot(cluster).draining


def test_storms_suspicion_is_set_aside_for_an_hour_and_only_for_its_hosts(make, api):
    cluster = make(nodes=5, suspect=["n4.example", "n5.example"])
    patch_all(cluster, Job(api(), hosts=["n4.example"]))
    change(cluster, SetSettings(drain_batch=5))
    assert read_snapshot(cluster).suspect == ["n5.example"]

    with time_machine.travel(timezone.now() + timedelta(minutes=61)):
        settle(cluster)
    assert read_snapshot(cluster).suspect == ["n4.example", "n5.example"]


def test_an_operator_sets_and_clears_the_limit(make, api):
    cluster, operator = make(), api("operator")
    limits = {"max_restarting": 0.25, "restart_timeout": 60, "repack_moves": 5}
    assert operator.patch(C + "settings/", limits).json().items() >= limits.items()
    assert read_snapshot(cluster).settings.max_restarting == 0.25
    assert operator.patch(C + "settings/", {"max_restarting": None}).json()["max_restarting"] is None
    assert operator.patch(C + "settings/", {"max_restarting": 2}).status_code == 400
