from io import StringIO

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command
from django.db.models import QuerySet

from apps.clusters.models import Cluster, Mode, Supervisor, Tenant, Topology, Worker
from apps.clusters.services.edits import edit
from apps.clusters.services.facts import replace_facts
from apps.clusters.services.lifecycle import create_cluster
from apps.clusters.services.loans import set_loans
from apps.clusters.store import reading
from apps.engine.changes import SetGuarantee
from apps.scheduling.services.copies import copy_to_sandbox
from apps.storm.observe.mappings import set_mappings
from tests.support.builders import contended
from tests.support.nimbus import FakeNimbus

pytestmark = pytest.mark.django_db

DAMAGE = {
    Supervisor: {"used_cpu": 9, "used_slots": 9, "status": "draining", "rack": "lost", "revocable_cpu": 9},
    Topology: {"owner": "nobody", "priority": 9, "worker_count": 9, "used_memory": 9, "stored_classes": {}},
    Worker: {"cpu": 9, "memory": 9},
    Tenant: {"guarantee_cpu": 9, "running": 9, "average_utilization": 9},
    Cluster: {"stored_totals": {}},
}


def rebuild(*names):
    call_command("rebuild", *names, stdout=(out := StringIO()))
    return out.getvalue().splitlines()


def every_row():
    return {model: list(model._base_manager.order_by("pk").values()) for model in apps.get_models()}


@pytest.fixture(params=Mode)
def east(request, sandbox):
    if request.param == Mode.SANDBOX:
        cluster = sandbox(contended())
    else:
        nimbus = FakeNimbus(contended(), request.param)
        nimbus.round()
        cluster = nimbus.cluster
        if cluster.traits.polled:
            replace_facts(cluster=cluster, facts=contended())
        set_mappings(cluster=cluster, actor="test", racks=[("n1*", "mapped")], tenants=[("sec*", "cy")])
    edit(cluster=cluster, changes=[SetGuarantee("cy", cpu=33.333)], actor="test")
    set_loans(cluster=cluster, loans={"n1.example": (100, 100)})
    assert cluster.workers.exists()
    return cluster


def test_it_changes_nothing_in_a_sound_database(east):
    create_cluster(name="unpolled", mode=Mode.OBSERVED, actor="test")
    before = every_row()
    assert rebuild() == ["east: nothing to repair", "unpolled: nothing to repair"]
    assert every_row() == before


@pytest.mark.parametrize("model", DAMAGE)
def test_it_repairs_damaged_columns(east, model):
    stored = QuerySet(model).order_by("pk").values(*DAMAGE[model])
    before, stamp = list(stored.all()), east.stamp
    QuerySet(model).update(**DAMAGE[model])
    assert rebuild("east") == ["east: repaired"]
    assert list(stored.all()) == before
    assert Cluster.objects.get().stamp != stamp


def test_a_process_that_read_damaged_rows_reads_them_again(cluster):
    sound = reading.read_rows(cluster)
    QuerySet(Worker).update(cpu=9)
    reading.forget(cluster)
    assert reading.read_rows(cluster) != sound
    damaged = reading._recent.copy()
    rebuild()
    reading._recent.update(damaged)
    assert reading.read_rows(Cluster.objects.get()) == sound


def test_it_rebuilds_only_the_cluster_that_is_named(cluster):
    copy_to_sandbox(cluster=cluster, name="west", actor="test")
    QuerySet(Tenant).delete()
    assert rebuild("west") == ["west: repaired"]
    assert set(Tenant.objects.values_list("cluster__name", flat=True)) == {"west"}
    with pytest.raises(CommandError, match="no cluster named north"):
        rebuild("north")
