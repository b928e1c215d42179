import stat
from datetime import timedelta

import pytest
import yaml
from django.utils import timezone

from apps.clusters.errors import Conflict
from apps.clusters.models import Mapping
from apps.clusters.services.edits import edit
from apps.clusters.services.facts import mark_stale, replace_facts
from apps.clusters.services.lifecycle import create_sandbox
from apps.clusters.store.writing import writing
from apps.engine.changes import AddReservation, CancelReservation, RemoveGuarantee, SetGuarantee
from apps.engine.snapshot import Limit
from apps.storm.files.pools import RESOURCE_POOLS
from apps.storm.publish.selectors import (
    guarantee_path,
    publication_status,
    published_file,
    publishing_effects,
)
from apps.storm.publish.services import disable_publishing, enable_publishing, publish_due
from tests.support.builders import contended, snapshot, tenant, topology
from tests.support.publishing import observed_cluster
from tests.support.storm_ui import FakeUi, Raw, observe, poll

pytestmark = pytest.mark.django_db


@pytest.fixture
def cluster(settings, tmp_path):
    settings.PUBLISH_DIR = tmp_path / "published"
    return observed_cluster()


def storm_reports(cluster, **cpus):
    replace_facts(cluster=cluster, facts=snapshot(tenants=[tenant(n, cpu, 1024) for n, cpu in cpus.items()]))
    publish_due()


def guarantee(cluster, name, cpu):
    edit(cluster=cluster, changes=[SetGuarantee(name, cpu, 1024)], actor="test")
    publish_due()


def enable(cluster):
    enable_publishing(cluster=cluster, confirmed=publication_status(cluster=cluster).digest, actor="test")


def states(cluster):
    return {row.tenant: row.state for row in publication_status(cluster=cluster).rows}


def on_disk(cluster):
    pools = yaml.safe_load(guarantee_path(cluster=cluster).read_text())[RESOURCE_POOLS]
    return {name: pool["cpu"] for name, pool in pools.items()}


def test_nothing_is_published_until_it_is_confirmed(cluster):
    guarantee(cluster, "ana", 800)
    assert states(cluster) == {"ana": "unpublished", "bo": "confirmed"}
    assert not guarantee_path(cluster=cluster).exists()
    with pytest.raises(Conflict, match="Publishing is off"):
        published_file(cluster=cluster)


def test_confirming_keeps_what_only_storm_has(cluster):
    guarantee(cluster, "ana", 800)
    enable(cluster)
    assert on_disk(cluster) == {"ana": 800, "bo": 200}
    assert published_file(cluster=cluster) == guarantee_path(cluster=cluster).read_text()
    assert cluster.audit.first().action == "publish_guarantees"


def test_what_a_first_edit_leaves_out_stays_as_storm_has_it(cluster):
    edit(cluster=cluster, changes=[SetGuarantee("ana", cpu=800)], actor="test")
    assert list(cluster.guarantees.values_list("tenant", "cpu", "memory")) == [("ana", 800, 1024)]


def test_a_guarantee_removed_here_is_not_copied_back(cluster):
    guarantee(cluster, "bo", 1)
    edit(cluster=cluster, changes=[RemoveGuarantee("bo")], actor="test")
    enable(cluster)
    assert (on_disk(cluster), states(cluster)["bo"]) == ({"ana": 400}, "waiting")
    storm_reports(cluster, ana=400)
    assert states(cluster) == {"ana": "confirmed"}


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda cluster: guarantee(cluster, "ana", 1),
        lambda cluster: storm_reports(cluster, ana=1),
        lambda cluster: mark_stale(cluster=cluster, cause="The UI is down"),
    ],
)
def test_a_difference_that_is_out_of_date_cannot_be_confirmed(cluster, meanwhile):
    digest = publication_status(cluster=cluster).digest
    meanwhile(cluster)
    with pytest.raises(Conflict):
        enable_publishing(cluster=cluster, confirmed=digest, actor="test")
    assert not guarantee_path(cluster=cluster).exists()


def test_an_edit_waits_until_storm_reports_it(cluster):
    enable(cluster)
    guarantee(cluster, "ana", 500)
    guarantee(cluster, "ana", 600)
    assert (on_disk(cluster)["ana"], states(cluster)["ana"]) == (600, "waiting")
    later = timezone.now() + timedelta(minutes=6)
    assert [row.overdue for row in publication_status(cluster=cluster, now=later).rows] == [True, False]
    for cpu, state in [(500, "waiting"), (600, "confirmed"), (400, "drift")]:
        storm_reports(cluster, ana=cpu, bo=200)
        assert states(cluster) == {"ana": state, "bo": "confirmed"}


def test_an_undone_edit_that_storm_passes_through_is_no_drift(cluster):
    enable(cluster)
    guarantee(cluster, "ana", 500)
    guarantee(cluster, "ana", 400)
    storm_reports(cluster, ana=500, bo=200)
    assert states(cluster)["ana"] == "waiting"


def test_drift_is_shown_and_left_until_an_admin_publishes_again(cluster):
    enable(cluster)
    guarantee_path(cluster=cluster).write_text(f"{RESOURCE_POOLS}: {{ana: {{cpu: 9}}}}")
    storm_reports(cluster, ana=9, cy=5)
    assert (states(cluster), on_disk(cluster)) == (dict.fromkeys(["ana", "bo", "cy"], "drift"), {"ana": 9})
    enable(cluster)
    assert (set(states(cluster).values()), on_disk(cluster)) == ({"waiting"}, {"ana": 400, "bo": 200})


def test_the_file_is_replaced_by_rename_and_follows_no_link(cluster, tmp_path):
    path, other = guarantee_path(cluster=cluster), tmp_path / "other"
    other.write_text("untouched")
    path.parent.mkdir()
    path.symlink_to(other)
    enable(cluster)
    with path.open() as held_by_nimbus:
        guarantee(cluster, "ana", 777)
        assert "777" not in held_by_nimbus.read()
    assert (other.read_text(), list(path.parent.iterdir())) == ("untouched", [path])
    assert stat.S_IMODE(path.stat().st_mode) == 0o644


def test_a_failed_write_is_shown_and_tried_again(cluster):
    enable(cluster)
    path = guarantee_path(cluster=cluster)
    path.unlink()
    path.mkdir()
    guarantee(cluster, "ana", 800)
    assert "cannot be written" in publication_status(cluster=cluster).publication.error
    path.rmdir()
    publish_due()
    assert (on_disk(cluster)["ana"], publication_status(cluster=cluster).publication.error) == (800, "")


def test_publishing_stays_off_if_the_first_write_fails(cluster):
    guarantee_path(cluster=cluster).mkdir(parents=True)
    with pytest.raises(Conflict, match="cannot be written"):
        enable(cluster)
    assert not publication_status(cluster=cluster).enabled
    assert not cluster.guarantees.exists()


def test_stopping_leaves_the_file_as_it_was(cluster):
    enable(cluster)
    disable_publishing(cluster=cluster, actor="test")
    guarantee(cluster, "ana", 800)
    assert on_disk(cluster)["ana"] == 400


def test_a_tenant_that_only_a_mapping_knows_is_left_out(cluster):
    replace_facts(cluster=cluster, facts=snapshot(topologies=[topology("t", "123")]))
    for name in ("ads", "123"):
        with writing(cluster, trigger=None):
            cluster.mappings.create(kind=Mapping.Kind.TENANT, pattern=f"{name}-*", target=name)
        guarantee(cluster, name, 100)
    enable(cluster)
    assert (states(cluster), on_disk(cluster)) == ({"123": "waiting", "ads": "reports_only"}, {"123": 100})


def test_under_the_multitenant_scheduler_node_counts_confirm(cluster):
    edit(cluster=cluster, changes=[SetGuarantee("ana", cpu=50, isolated_nodes=2)], actor="test")
    replace_facts(
        cluster=cluster, facts=snapshot(scheduler="multitenant", tenants=[tenant("ana", isolated_nodes=2)])
    )
    assert states(cluster) == {"ana": "confirmed"}


def test_the_difference_comes_with_an_estimate_of_its_evictions(cluster):
    replace_facts(cluster=cluster, facts=contended())
    assert publishing_effects(cluster=cluster, status=publication_status(cluster=cluster)) is None
    guarantee(cluster, "bo", 400)
    effects = publishing_effects(cluster=cluster, status=publication_status(cluster=cluster))
    assert (effects.estimate, effects.evicted) == (True, ["second"])


def test_a_sandbox_has_nothing_to_publish():
    with pytest.raises(Conflict, match="is a sandbox cluster"):
        publication_status(cluster=create_sandbox(snapshot=snapshot(), actor="test"))


def test_an_idle_tick_is_one_query(cluster, django_assert_num_queries):
    enable(cluster)
    publish_due()
    with django_assert_num_queries(1):
        publish_due()


@pytest.mark.parametrize(
    ("scheduler", "amounts"),
    [
        ("multitenant", {"cpu": 800}),
        ("resource-aware", {"isolated_nodes": 2}),
        ("resource-aware", {"resources": {"gpu.count": 2}}),
    ],
)
def test_a_guarantee_that_storm_does_not_report_is_never_confirmed(cluster, scheduler, amounts):
    replace_facts(cluster=cluster, facts=snapshot(scheduler=scheduler))
    edit(cluster=cluster, changes=[SetGuarantee("cy", **amounts)], actor="test")
    assert states(cluster) == {"cy": "unpublished"}
    enable(cluster)
    assert states(cluster) == {"cy": "unreported"}


def test_guarantees_that_the_ui_does_not_list_are_not_replaced(settings, tmp_path):
    settings.PUBLISH_DIR = tmp_path
    with FakeUi() as ui:
        del ui.replies["owner-resources"]
        east = observe(ui)
    with pytest.raises(Conflict, match="owner-resources"):
        enable(east)
    assert not guarantee_path(cluster=east).exists()


def test_storm_cannot_confirm_a_change_to_a_generic_resource(cluster):
    def set_gpus(resources):
        edit(cluster=cluster, changes=[SetGuarantee("ana", resources=resources)], actor="test")
        publish_due()
        row = publication_status(cluster=cluster).rows[0]
        return row.state, row.unconfirmed

    enable(cluster)
    assert set_gpus({"gpu.count": 2}) == ("unreported", ("gpu.count",))
    assert set_gpus({}) == ("unreported", ("gpu.count",))
    storm_reports(cluster, ana=1, bo=200)
    assert states(cluster) == {"ana": "drift", "bo": "confirmed"}
    guarantee(cluster, "ana", 800)
    storm_reports(cluster, ana=800, bo=200)
    assert states(cluster)["ana"] == "confirmed"


def test_nothing_is_confirmed_or_overdue_while_storm_cannot_list_its_guarantees(settings, tmp_path):
    settings.PUBLISH_DIR = tmp_path
    with FakeUi() as ui:
        cluster = observe(ui)
        enable(cluster)
        guarantee(cluster, "ana", 800)
        ui.replies["owner-resources"] = Raw(500)
        poll(cluster)
    status = publication_status(cluster=cluster, now=timezone.now() + timedelta(hours=1))
    assert (states(cluster)["ana"], status.overdue) == ("waiting", False)
    with pytest.raises(Conflict, match="a pool that lacks cpu or memory"):
        enable(cluster)


def test_a_tree_is_published_as_each_owners_figures_and_what_is_lost_is_said(cluster, signed_in):
    enable(cluster)
    assert publication_status(cluster=cluster).lost == []
    written = guarantee_path(cluster=cluster).stat().st_ino

    edit(cluster=cluster, changes=[SetGuarantee("bo", parent="ana", limit=Limit(cpu=300))], actor="test")
    publish_due()

    assert guarantee_path(cluster=cluster).stat().st_ino == written
    assert on_disk(cluster) == {"ana": 400, "bo": 200}
    assert states(cluster) == {"ana": "confirmed", "bo": "confirmed"}
    page = signed_in("viewer").get("/clusters/east/settings/publishing/").text
    assert "Storm knows no tree" in page
    assert "nothing caps bo" in page


def test_the_file_follows_a_reservation_and_confirming_never_makes_it_permanent(cluster):
    ends = timezone.now() + timedelta(days=1)
    edit(cluster=cluster, changes=[AddReservation(tenant="ana", cpu=50, ends=ends)], actor="test")

    enable(cluster)

    assert on_disk(cluster) == {"ana": 450, "bo": 200}
    assert cluster.guarantees.get(tenant="ana").cpu == 400
    storm_reports(cluster, ana=450, bo=200)
    assert states(cluster) == {"ana": "confirmed", "bo": "confirmed"}
    edit(cluster=cluster, changes=[CancelReservation(cluster.reservations.get().pk)], actor="test")
    publish_due()
    assert on_disk(cluster) == {"ana": 400, "bo": 200}
    assert states(cluster) == {"ana": "waiting", "bo": "confirmed"}
