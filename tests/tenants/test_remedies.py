"""Remedies in a tree and at a limit. Each is applied, and a real round starts the topology."""

import pytest
from django.db import transaction
from django.utils import timezone

from apps.accounts.models import Account
from apps.accounts.permissions import denial
from apps.clusters.selectors import lists
from apps.reports.selectors.conditions import conditions
from apps.scheduling.analysis.remedies.search import find_remedies
from apps.scheduling.selectors.previews import forecaster_for
from apps.scheduling.services.changes import commit
from apps.scheduling.services.rounds import run_round
from tests.support.builders import contended, tenant, topology, worker
from tests.support.pages import url, words
from tests.support.trees import org

ADMIN, MANAGER = Account(username="root", role="admin"), Account(username="lead", manages="eng")


def proven(cluster, key):
    steps = find_remedies(forecaster_for(cluster=cluster), key)
    remedies = {step.found.kind: step.found for step in steps if step.found}
    for remedy in remedies.values():
        with transaction.atomic():
            commit(ADMIN, cluster=cluster, changes=remedy.changes, expected_evictions=remedy.evicted)
            run_round(cluster.pk)
            assert cluster.topologies.get(key=key).state == "running", remedy.summary
            transaction.set_rollback(True)
    return remedies


def test_every_limit_on_the_way_up_is_raised_just_enough(sandbox):
    tenants = [
        tenant("ana", parent="eng", limit={"cpu": 900, "memory": 9000}),
        tenant("eng", limit={"cpu": 1000}),
    ]
    cluster = sandbox(
        org(tenants=tenants, topologies=[topology("first"), topology("second"), topology("third")])
    )
    remedies = proven(cluster, "third")
    assert remedies["limit"].summary == "Raise ana's limit to 12 cores, and eng's limit to 12 cores"
    assert (remedies["limit"].changes[0].limit.memory, remedies["limit"].evicted) == (9000, [])
    assert remedies.keys() == {"limit", "priority", "shrink", "stop"}
    assert denial(MANAGER, cluster, remedies["limit"].changes)


def test_an_owner_at_the_default_limit_gets_a_limit_or_a_guarantee_of_its_own(sandbox):
    cluster = sandbox(org(tenants=[], settings={"default_limit": {"cpu": 500, "memory": 9000}}))
    remedies = proven(cluster, "second")
    assert remedies["limit"].changes[0].limit.amounts == {"cpu": 800, "memory": 9000}
    assert remedies["guarantee"].summary.startswith("Raise ana's guarantee to 8 cores")


@pytest.mark.parametrize(
    ("fields", "room", "evicted"),
    [
        ({}, "raise bo's guarantee to ", ["second"]),
        ({"nodes": 3, "blacklist": ["n3.example"]}, "lift the blacklist on n3.example", []),
        (
            {
                "tenants": [tenant("ana", 800, 4096), tenant("bo", limit={"cpu": 100})],
                "settings": {"hold": True},
            },
            "add 1 supervisor",
            [],
        ),
    ],
)
def test_one_remedy_raises_the_limit_and_finds_the_room(sandbox, fields, room, evicted):
    tenants = [tenant("ana", 600, 4096), tenant("bo", limit={"cpu": 100})]
    remedy = proven(sandbox(contended(**{"tenants": tenants} | fields)), "owed")["limit"]
    assert remedy.summary.startswith(f"Raise bo's limit to 4 cores, and {room}")
    assert remedy.evicted == evicted


def test_a_guarantee_comes_from_above_or_from_an_idle_sibling(sandbox):
    teams = [
        tenant("ana", 400, 1024, parent="eng"),
        tenant("bo", parent="eng"),
        tenant("cy", 400, 1024, parent="eng"),
    ]
    cluster = sandbox(contended(tenants=[*teams, tenant("eng", 800, 2048)]))
    remedies = proven(cluster, "owed")
    assert [change.tenant for change in remedies["guarantee"].changes] == ["bo", "eng"]
    assert [change.tenant for change in remedies["divide"].changes] == ["bo", "cy"]
    assert denial(MANAGER, cluster, remedies["guarantee"].changes)
    assert not denial(MANAGER, cluster, remedies["divide"].changes)


def test_a_parent_that_covers_nothing_is_what_gets_raised(sandbox):
    tenants = [tenant("ana", 600, 4096), tenant("bo", 400, 512, parent="eng"), tenant("eng")]
    remedy = proven(sandbox(contended(tenants=tenants)), "owed")["guarantee"]
    assert (remedy.summary, remedy.evicted) == ("Raise eng's guarantee to 4 cores and 512 MB", ["second"])


def test_no_guarantee_is_offered_above_a_limit(sandbox):
    cluster = sandbox(contended(tenants=[tenant("ana", 600, 4096), tenant("bo", limit={"cpu": 400})]))
    assert proven(cluster, "owed")["guarantee"].changes[0].cpu <= 400


@pytest.fixture
def mistyped(sandbox):
    topologies = [topology("typo", executors=8, priority=0), topology("second", executors=1)]
    tenants = [tenant("ana", 400, 2048, parent="eng"), tenant("eng", 400, 2048, limit={"cpu": 600})]
    return sandbox(org(tenants=tenants, topologies=topologies, workers=[worker("second", "n1", s=1)]))


def test_the_pages_and_the_api_name_the_limit(mistyped, signed_in, api):
    client = signed_in("viewer")
    assert "At a limit" in words(client.get(url("queues")))
    page = words(client.get(url("topology", "typo")))
    assert "more than eng's limit of 6 cores" in page
    assert "Limit eng may run 6 cores" in page
    assert "could not run on this cluster" not in page
    assert api().get("/api/v1/clusters/east/topologies/typo/").json()["code"] == "over_limit"


def test_what_a_limit_holds_back_is_not_owed(mistyped):
    assert [one for one in conditions(timezone.now()) if one.kind == "guarantee_unmet"] == []
    assert lists.tenants(mistyped).get(name="ana").next_to_start is None
