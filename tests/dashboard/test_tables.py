import django_tables2 as tables
import pytest
from django.template import RequestContext, Template

from apps.clusters.services.edits import edit
from apps.dashboard.tables.base import Table
from apps.engine.changes import CloseHost
from tests.support.builders import node, snapshot, tenant, topology, worker
from tests.support.pages import url
from tests.support.tables import check_sorting


@pytest.fixture
def varied(sandbox):
    """No column is the same in every row, and few have the order of another."""
    cluster = sandbox(
        snapshot(
            nodes=[
                node("n1", host="b", rack="r3", cpu=1200),
                node("n2", host="c", rack="r1", cpu=1200),
                node("n3", host="a", rack="r2"),
                node("n4", host="b", rack="r3", cpu=1200),
            ],
            tenants=[tenant("bo", 200, 4096), tenant("ana", 1000, 1024), tenant("cy"), tenant("di")],
            topologies=[
                topology("wide", "ana", executors=6, cpu=50, priority=9),
                topology("fat", "ana", executors=1, on_heap=700, priority=10),
                topology("hot", "bo", executors=1, cpu=1000, priority=2),
                topology("spare", "cy", executors=1, cpu=20, on_heap=256),
                topology("huge", "bo", executors=90),
            ],
            workers=[
                worker("wide", "n1", 6701, s=1),
                worker("wide", "n2", 6700, s=3),
                worker("wide", "n3", 6703, s=2),
                worker("fat", "n1", 6700, s=1),
                worker("hot", "n4", 6702, s=1),
                worker("spare", "n2", 6701, s=1),
            ],
        )
    )
    edit(cluster=cluster, changes=[CloseHost("c", "drain")], actor="test")
    return cluster


QUEUE = {"Place", "Topology", "Priority", "Cores", "GiB", "Workers"}
WORKER = {"Port", "Cores", "GiB"}
AMOUNTS = {f"{what}, {unit}" for what in ("Guarantee", "Requested", "Used") for unit in ("cores", "GiB")}


@pytest.mark.parametrize(
    ("page", "titles"),
    [
        (["tenants"], AMOUNTS | {"Tenant", "CPU utilization", "Memory utilization", "Running", "Pending"}),
        (["tenant", "ana"], QUEUE),
        (["queues"], QUEUE | {"Tenant"}),
        (["hosts"], {"Host", "Supervisor", "Rack", "Status", "Cores used", "GiB used", "Slots used"}),
        (["host", "b"], WORKER | {"Supervisor", "Topology", "Tenant"}),
        (["topology", "wide"], WORKER | {"Host", "Rack"}),
    ],
)
def test_every_column_sorts(varied, signed_in, page, titles):
    assert check_sorting(signed_in(), url(*page)) == dict.fromkeys(titles, True)


def test_a_table_takes_django_tables2s_options(cluster, rf):
    class Hosts(Table):
        host = tables.Column(linkify=lambda record: f"/{record.key}/", footer="Two hosts")
        status = tables.Column()

        class Meta:
            row_attrs = {"data-key": lambda record: record.key}

    request = rf.get("/")
    table = Hosts(request, cluster, cluster.supervisors.order_by("key"))
    page = Template("{% load django_tables2 %}{% render_table table %}").render(
        RequestContext(request, {"table": table})
    )
    assert table.body() in page
    for part in ('<a href="/n1/">n1.example</a>', 'data-key="n2"', ">Open</td>", ">Two hosts</td>"):
        assert part in page
