import pytest

from apps.clusters.models import Mode
from apps.clusters.services.edits import edit
from apps.engine.changes import CloseHost, EditTopology, SetGuarantee
from apps.engine.storm_round import storms_workers
from apps.storm.managed.switching import switch_mode
from apps.storm.observe.mappings import set_mappings
from apps.storm.publish.selectors import guarantee_path, publication_status
from apps.storm.publish.services import enable_publishing, publish_due
from tests.support.builders import contended, node, snapshot, tenant, topology, worker
from tests.support.nimbus import FakeNimbus

MODE, PAGE = "/api/v1/clusters/east/mode/", "/clusters/east/settings/nimbus/"


@pytest.fixture
def diverged(nimbus):
    """Our guarantee, which Storm lacks, has put `owed` in the place of `second`."""
    edit(cluster=nimbus.cluster, changes=[SetGuarantee("bo", cpu=400, memory=4096)], actor="ada")
    nimbus.round()
    return nimbus


def handback(api):
    return api("viewer").get(MODE + "hand-back/").json()["handback"]


def test_it_says_whom_storm_would_evict_and_pins_them(api, diverged):
    found = handback(api)
    assert (found["difference"]["evicted"], found["difference"]["started"]) == (["owed"], ["second"])
    assert (found["other_guarantees"], found["published"]) == (["bo"], False)

    assert api().put(MODE, {"mode": "shadow", "expected_storm_evictions": []}).status_code == 409
    assert api().put(MODE, {"mode": "shadow", "expected_storm_evictions": ["owed"]}).status_code == 200
    assert handback(api) is None


def test_the_page_shows_the_victims_and_refuses_others(signed_in, diverged):
    client = signed_in()
    page = client.get(PAGE + "hand-back/?mode=observed").text
    assert 'name="evicted" value="owed"' in page
    assert 'name="mode" value="observed"' in page

    assert (
        "would evict owed"
        in client.post(PAGE + "mode/", {"mode": "observed", "estimated": 1}, follow=True).text
    )
    client.post(PAGE + "mode/", {"mode": "observed", "estimated": 1, "evicted": "owed"})
    diverged.cluster.refresh_from_db()
    assert diverged.cluster.mode == Mode.OBSERVED


def test_it_names_the_closed_hosts_that_storm_would_use(api, db):
    nimbus = FakeNimbus(contended(nodes=[node("n1"), node("n2"), node("n3"), node("tiny", cpu=1)]))
    closures = [CloseHost(host, "drain") for host in ("n3.example", "tiny.example")]
    edit(cluster=nimbus.cluster, changes=closures, actor="ada")
    nimbus.round()

    found = handback(api)
    assert (found["closed_hosts"], found["closed_hosts_used"]) == (
        ["n3.example", "tiny.example"],
        ["n3.example"],
    )
    assert found["difference"]["started"] == ["owed"]


def test_storm_knows_no_override_and_no_mapped_tenant(api, nimbus):
    set_mappings(cluster=nimbus.cluster, actor="ada", tenants=[("owed", "team")])
    changes = [SetGuarantee("team", cpu=400, memory=4096), EditTopology("first", priority=9)]
    edit(cluster=nimbus.cluster, changes=changes, actor="ada")
    assert [eviction["topology"] for eviction in nimbus.round()["plan"]["evictions"]] == ["first"]

    assert handback(api)["difference"]["evicted"] == ["owed"]


def test_storm_stops_whole_topologies_from_the_end_wherever_they_run():
    """Our planner would evict only `big`, as `small` frees nothing that `owed` can use."""
    cluster = snapshot(
        nodes=[node("n1"), node("n2", cpu=100)],
        tenants=[tenant("bo", 400, 4096)],
        topologies=[
            topology("big", priority=0),
            topology("small", executors=1, priority=1),
            topology("owed", "bo", executors=1, cpu=400),
        ],
        workers=[worker("big", "n1"), worker("small", "n2", s=1)],
    )
    workers, stopped = storms_workers(cluster)
    assert stopped == {"big", "small"}
    assert {(w.topology, w.supervisor) for w in workers} == {("owed", "n1"), ("small", "n2")}


def test_storm_evicts_nobody_for_what_then_does_not_fit():
    cluster = snapshot(
        tenants=[tenant("bo", 800, 4096)],
        topologies=[topology("runs"), topology("owed", "bo", executors=1, cpu=500)],
        workers=[worker("runs", "n1")],
    )
    assert storms_workers(cluster) == (cluster.workers, set())


def test_publishing_goes_on_while_managed_and_leaves_out_mapped_tenants(shadow, settings, tmp_path):
    settings.PUBLISH_DIR, cluster = tmp_path, shadow.cluster
    enable_publishing(cluster=cluster, confirmed=publication_status(cluster=cluster).digest, actor="ada")
    switch_mode(cluster=cluster, mode=Mode.MANAGED, actor="ada")
    set_mappings(cluster=cluster, actor="ada", tenants=[("owed", "team")])
    edit(cluster=cluster, changes=[SetGuarantee("bo", cpu=123), SetGuarantee("team", cpu=7)], actor="ada")
    publish_due()

    text = guarantee_path(cluster=cluster).read_text()
    assert '"cpu": 123.0' in text
    assert "team" not in text
    assert [row.tenant for row in publication_status(cluster=cluster).having("waiting")] == ["bo"]


@pytest.mark.parametrize("mode", [Mode.OBSERVED, Mode.SHADOW])
def test_a_switch_is_unheard_until_the_plug_in_calls(api, signed_in, nimbus, mode):
    assert api().get(MODE).json()["mode_in_nimbus"] == "shadow"
    nimbus.round()
    assert api().get(MODE).json()["mode_in_nimbus"] is None

    assert api().put(MODE, {"mode": mode}).json()["mode_in_nimbus"] == "managed"
    assert "Nimbus has not heard" in signed_in().get("/clusters/east/").text
    nimbus.round()
    assert "Nimbus has not heard" not in signed_in().get("/clusters/east/").text
