import re
from datetime import timedelta
from decimal import Decimal

import pytest
from django.utils import timezone

from apps.scheduling.services.rounds import run_round
from tests.support import builders
from tests.support.histories import cpus, measure
from tests.support.measurements import roll_up

EAST, PAGE = "/api/v1/clusters/east/", "/clusters/east/"


def idle(cluster, topology, supervisor, cpu, **figures):
    measure(cluster, topology, supervisor, cpu=cpu, components=cpus(s=cpu), **figures)


@pytest.fixture
def full(sandbox):
    """Three supervisors, each filled by one topology. `late`, of ana, needs the CPU of one."""
    names = {"first": "ana", "second": "ana", "theirs": "bo"}
    topologies = [builders.topology(name, owner, priority=0) for name, owner in names.items()]
    workers = [builders.worker(name, f"n{n}") for n, name in enumerate(names, start=1)]
    tenants = [builders.tenant("ana", 800, 4096), builders.tenant("bo", 400, 4096)]
    late = builders.topology("late", executors=5)
    return sandbox(
        builders.snapshot(nodes=3, tenants=tenants, topologies=[*topologies, late], workers=workers)
    )


def right_sizing(client):
    remedies = client.get(f"{EAST}topologies/late/remedies/").json()["results"]
    return next((remedy for remedy in remedies if remedy["kind"] == "right_size"), None)


def test_the_remedy_follows_new_samples_and_resizes_only_the_tenants_own(full, api):
    client = api()
    assert right_sizing(client) is None
    idle(full, "first", "n1", 40)
    idle(full, "theirs", "n3", 40)
    assert right_sizing(client) is None
    idle(full, "second", "n2", 20)
    remedy = right_sizing(client)
    assert [change["id"] for change in remedy["changes"]] == ["second", "first"]
    assert (remedy["started"], remedy["evicted"]) == (["late"], [])
    assert client.post(f"{EAST}changes/", {"changes": remedy["changes"]}).status_code == 200
    run_round(full.pk)
    assert set(full.topologies.values_list("state", flat=True)) == {"running"}


def test_the_remedy_never_evicts_and_the_advice_says_who_would_give_way(sandbox, api):
    """Smaller requests would put `late` within ana's guarantee, and so ahead of bo's borrowing."""
    topologies = [builders.topology("first", priority=0), builders.topology("theirs", "bo", uptime=9)]
    cluster = sandbox(
        builders.snapshot(
            tenants=[builders.tenant("ana", 450, 4096), builders.tenant("bo", 350, 4096)],
            topologies=[*topologies, builders.topology("late")],
            workers=[builders.worker("first", "n1"), builders.worker("theirs", "n2")],
        )
    )
    idle(cluster, "first", "n1", 20)
    assert right_sizing(api()) is None
    assert api().get(f"{EAST}topologies/first/sizing/").json()["effects"]["evicted"] == ["theirs"]
    assert [effect["name"] for effect in api().get(f"{EAST}savings/").json()["evicted"]] == ["theirs"]


def test_savings_are_ranked_and_priced_and_say_what_would_start(full, api):
    client = api("viewer")
    assert client.get(f"{EAST}savings/").json()["unmeasured"] == 3
    since = timezone.now() - timedelta(days=1)
    full.prices.create(effective_from=since, currency="EUR", core_hour=Decimal("0.01"), gib_hour=1)
    idle(full, "first", "n1", 40)
    idle(full, "theirs", "n3", 100, heap=100)
    roll_up()
    found = client.get(f"{EAST}savings/").json()
    assert [(row["topology"], row["saving"]) for row in found["results"]] == [
        ("first", {"cpu": 352, "memory": 0}),
        ("theirs", {"cpu": 280, "memory": 256}),
    ]
    assert found["money"] == {"currency": "EUR", "monthly": "228.64"}  # 730 × (6.32 × 0.01 + 0.25)
    assert ([effect["topology"] for effect in found["started"]], found["unmeasured"]) == (["late"], 1)
    for by in ("memory", "money"):
        assert client.get(f"{EAST}savings/?by={by}").json()["results"][0]["topology"] == "theirs"
    assert client.get(f"{EAST}savings/?by=size").status_code == 400


def test_advice_that_finds_no_room_is_listed_and_not_counted(full, api):
    idle(full, "first", "n1", 40)
    idle(full, "second", "n2", 1200)
    found = api().get(f"{EAST}savings/").json()
    assert {row["topology"]: row["counted"] for row in found["results"]} == {"first": True, "second": False}
    assert found["saving"]["cpu"] == 352


def test_the_pages_show_the_advice_and_its_tenant_can_apply_it(full, signed_in):
    idle(full, "first", "n1", 40)
    idle(full, "second", "n2", 20)
    own, other = signed_in("viewer", tenant="ana"), signed_in("viewer", tenant="bo")
    own.get(f"{PAGE}savings/ranking/")
    ranking = own.get(f"{PAGE}savings/ranking/").text
    assert re.findall(r'/topologies/(\w+)/"', ranking) == ["late", "second", "first"]
    assert 'name="edit"' not in other.get(f"{PAGE}topologies/first/sizing/").text
    page = own.get(f"{PAGE}topologies/first/sizing/").text
    assert "Frees 3.52 cores" in page
    assert "storm rebalance first" in page
    for _ in ("apply", "confirm the restart"):
        page = own.post(f"{PAGE}confirm/", {"edit": re.search(r'name="edit" value="(.+?)"', page)[1]}).text
    assert full.topologies.get(key="first").requested_cpu == 48
    assert "Its requests match" in own.get(f"{PAGE}topologies/first/sizing/").text


def test_a_live_cluster_gets_the_command_and_no_way_to_apply_it(nimbus, api, signed_in):
    nimbus.round()
    idle(nimbus.cluster, "second", "n2", 20)
    answer = api().get(f"{EAST}topologies/second/sizing/").json()
    assert answer["command"] == 'storm rebalance second -r \'{"s": {"cpu.pcore.percent": 6.0}}\''
    assert not answer["applicable"]
    assert 'name="edit"' not in signed_in().get(f"{PAGE}topologies/second/sizing/").text
