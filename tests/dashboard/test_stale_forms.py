"""A form cannot undo another's edit, nor alter what its reader left alone."""

import json

import pytest
from django.test import Client

from apps.accounts.models import Account
from apps.clusters.models import AuditEntry
from apps.clusters.services.edits import edit
from apps.clusters.services.facts import replace_facts
from apps.engine.changes import CloseHost, EditTopology, Kill, PutSupervisor, SetSettings
from apps.engine.snapshot import Supervisor
from apps.mesos.config import Config, EstimatorConfig
from apps.mesos.services.configuring import configure
from apps.scheduling.selectors.brake import brake_of
from apps.scheduling.services.brake import set_share
from apps.storm.observe.mappings import set_mappings
from tests.support.builders import node, snapshot, tenant
from tests.support.forms import form_with
from tests.support.pages import settle, url, words
from tests.support.publishing import observed_cluster
from tests.support.storm_ui import FakeUi, observe

REFUSED = "This was changed after you opened the form."
# The page, what another admin saves, and what is typed into the older form.
OF_A_SANDBOX = [
    (url("settings"), {"priority_strategy": "generic"}, {"drain_batch": "2"}),
    (url("settings"), {"min_worker_cpu": "0.1 cores"}, {"min_worker_cpu": "5"}),
    (url("brake"), {"percent": "40"}, {"percent": "60"}),
    (url("topology", "owed"), {"priority": "40"}, {"best_effort": "on"}),
    (url("host", "n1.example"), {"reason": "Disk"}, {"reason": "Fan"}),
    (url("revocable-setup"), {"interval": "77"}, {"grace": "88"}),
    (url("agent-setup", "n1.example"), {"load_5min": "7.0"}, {"host": "n9"}),
]
OF_AN_OBSERVED = [
    (url("storm-ui"), {"interval": "77"}, {"interval": "88"}),
    (url("mappings"), {"racks": "a* = r1\r\nb* = r2"}, {"tenants": "ads-* = ads"}),
]


@pytest.fixture
def admin(signed_in):
    return signed_in()


@pytest.fixture
def observed(db):
    with FakeUi() as ui:
        return observe(ui)


@pytest.mark.parametrize(
    ("kind", "address", "theirs", "mine"),
    [("cluster", *case) for case in OF_A_SANDBOX] + [("observed", *case) for case in OF_AN_OBSERVED],
)
def test_a_stale_form_is_refused_and_comes_back_with_both_edits(request, admin, kind, address, theirs, mine):
    request.getfixturevalue(kind)
    [name] = theirs
    old, other = (form_with(admin.get(address), name) for _ in range(2))
    assert admin.post(address, other | theirs).status_code == 302
    entries = AuditEntry.objects.count()

    refused = admin.post(address, old | mine)
    assert REFUSED in words(refused)
    assert AuditEntry.objects.count() == entries
    again = form_with(refused, name)
    assert again.items() >= (theirs | mine).items()

    assert admin.post(address, again).status_code == 302
    assert AuditEntry.objects.count() == entries + 1
    if name not in mine:
        assert form_with(admin.get(address), name)[name] == theirs[name]


def test_a_stale_definition_comes_back_with_both_edits(cluster, admin):
    address = url("edit-topology", "owed")
    old = form_with(admin.get(address), "definition")
    edit(cluster=cluster, changes=[EditTopology("owed", priority=40)], actor="eve")
    resized = json.dumps(json.loads(old["definition"]) | {"max_heap": 2048})
    refused = admin.post(address, old | {"definition": resized})
    assert REFUSED in words(refused)
    admin.post(address, form_with(refused, "definition"))
    after = cluster.topologies.get(key="owed").definition
    assert (after.priority, after.max_heap) == (40, 2048)


def test_an_old_form_does_not_enable_an_account_again(admin):
    address = f"/accounts/{Account.objects.create(username='cy').pk}/"
    old = form_with(admin.get(address), "role")
    admin.post(address, {"role": "viewer"})
    refused = admin.post(address, old | {"tenant": "ads", "new_password": "a long password"})
    assert "“May sign in” is now off. Nothing of yours was saved. Type the credentials again" in words(
        refused
    )
    admin.post(address, form_with(refused, "role"))
    assert Account.objects.values_list("is_active", "tenant").get(username="cy") == (False, "ads")


def test_disabling_an_account_ends_its_sign_ins_for_good(admin):
    account, cy = Account.objects.create(username="cy"), Client()
    cy.force_login(account, "django.contrib.auth.backends.ModelBackend")
    admin.post(f"/accounts/{account.pk}/", {"role": "operator", "is_active": "on"})
    assert cy.get("/clusters/").status_code == 200
    admin.post(f"/accounts/{account.pk}/", {"role": "viewer"})
    admin.post(f"/accounts/{account.pk}/", {"role": "viewer", "is_active": "on"})
    assert (cy.get("/clusters/").status_code, admin.get("/clusters/").status_code) == (302, 200)


def test_a_confirmation_is_refused_once_what_it_edits_has_changed(cluster, admin):
    changes = json.dumps([{"op": "edit_topology", "id": "owed", "priority": 3}])
    confirmation = form_with(admin.post(url("preview"), {"changes": changes}), "edit")
    edit(cluster=cluster, changes=[EditTopology("owed", priority=40)], actor="eve")
    assert "has changed meanwhile" in words(admin.post(url("confirm"), confirmation, follow=True))
    assert cluster.topologies.get(key="owed").priority == 40


def test_confirming_a_racks_closure_does_not_weaken_an_entry_made_since(cluster, admin):
    spare = Supervisor(**node("n3", rack="r2"))
    edit(cluster=cluster, changes=[Kill("owed"), PutSupervisor(spare)], actor="eve")
    set_share(cluster=cluster, share=0.01, actor="eve")  # so that the page asks
    asked = admin.post(url("closed-hosts"), {"rack": "r1", "kind": "drain", "reason": "Power", "hours": "1"})
    edit(cluster=cluster, changes=[CloseHost("n1.example", "drain", "Dead disk")], actor="eve")
    assert "has changed meanwhile" in words(admin.post(url("confirm"), form_with(asked, "edit"), follow=True))
    assert cluster.closed_hosts.values_list("reason", "expires").get() == ("Dead disk", None)


def test_free_slot_spares_a_worker_that_came_since(cluster, admin):
    button = form_with(admin.get(url("host", "n2.example")), "port")
    edit(cluster=cluster, changes=[Kill("second")], actor="eve")
    settle(cluster)
    assert "That worker has left" in words(admin.post(url("free-slot"), button, follow=True))
    assert cluster.workers.get(supervisor__key="n2", port=button["port"]).topology.key == "owed"


def test_open_all_spares_a_host_that_was_closed_since(cluster, admin):
    edit(cluster=cluster, changes=[CloseHost(host, "blacklist") for host in "ab"], actor="eve")
    button = form_with(admin.get(url("closed-hosts")), "all")
    edit(cluster=cluster, changes=[CloseHost("c", "blacklist")], actor="eve")
    assert "The list has changed" in words(admin.post(url("open-hosts"), button, follow=True))
    assert cluster.closed_hosts.count() == 3
    admin.post(url("open-hosts"), form_with(admin.get(url("closed-hosts")), "all"))
    assert not cluster.closed_hosts.exists()


@pytest.mark.parametrize("share", [1 / 3, 0.123456789, None])
def test_saving_the_brake_untouched_changes_nothing(nimbus, admin, share):
    set_share(cluster=nimbus.cluster, share=share, actor="eve")
    assert admin.post(url("brake"), form_with(admin.get(url("brake")), "percent")).status_code == 302
    assert brake_of(cluster=nimbus.cluster).chosen_share == share


def test_saving_mesos_keeps_a_threshold_and_a_pool_that_were_left_alone(cluster, admin):
    estimator = EstimatorConfig(
        "fixed", '[\n{"name": "cpus", "type": "SCALAR", "scalar": {"value": 1}}]', 1 / 3
    )
    source = configure(cluster=cluster, config=Config(estimator=estimator), actor="eve")
    admin.post(url("revocable-setup"), form_with(admin.get(url("revocable-setup")), "grace") | {"grace": 88})
    source.refresh_from_db()
    assert (source.stored_config["grace"], type(source).objects.get().config.estimator) == (88, estimator)


def test_saving_one_list_of_mappings_keeps_the_other(observed, admin):
    set_mappings(cluster=observed, actor="eve", tenants=[("a=b  *", "ads")])
    admin.post(url("mappings"), form_with(admin.get(url("mappings")), "racks") | {"racks": "* = r1"})
    assert set(observed.mappings.values_list("pattern", "target")) == {("a=b  *", "ads"), ("*", "r1")}


def test_editing_memory_does_not_write_back_the_cpu_that_storm_had(admin):
    cluster = observed_cluster()
    shown = form_with(admin.get(url("tenant", "ana")), "g0-cpu")
    replace_facts(cluster=cluster, facts=snapshot(tenants=[tenant("ana", 900, 1024)]))
    admin.post(url("guarantees"), shown | {"g0-memory": "2 GiB"})
    assert cluster.guarantees.values_list("cpu", "memory").get() == (900, 2048)


@pytest.mark.parametrize(
    ("page", "echoes"),
    [("settings", 1), ("add-supervisors", 2), ("submit", 11), ("preview", 2), ("fragmentation", 2)],
)
def test_each_cpu_and_memory_field_has_an_echo(cluster, admin, page, echoes):
    assert admin.get(url(page)).text.count("<output") == echoes


def test_an_amount_is_echoed_exactly(cluster, admin):
    edit(cluster=cluster, changes=[SetSettings(min_worker_cpu=2)], actor="eve")
    assert "Read as 0.02 cores" in words(admin.get(url("settings")))
    typed = {"16384": "Read as 16 GiB", "2": "Read as 2 MB", "<b>": ""}
    for text, echo in typed.items():
        assert admin.get("/amount/", {"resource": "memory", "field": "m", "m": text}).text == echo
