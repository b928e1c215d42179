"""On random clusters, the stored result of a real round is what was predicted."""

from collections import defaultdict
from contextlib import contextmanager
from random import Random

import msgspec
import pytest
from django.db import transaction
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from apps.accounts.models import Account
from apps.clusters.services.lifecycle import create_sandbox
from apps.clusters.services.wakeups import request_round
from apps.engine.changes import parse_changes
from apps.engine.validation import InputError, parse_snapshot
from apps.scheduling.analysis.remedies.search import find_remedies
from apps.scheduling.selectors.previews import forecaster_for, preview
from apps.scheduling.services.brake import set_share
from apps.scheduling.services.changes import approve, commit
from apps.scheduling.services.rounds import run_round
from tests.engine import clusters

ADMIN = Account(username="root", role="admin")
SEEDS = st.integers(0, 2**32)
SCHEDULERS = st.sampled_from(["resource-aware", "resource-aware", "multitenant"])
RUNS = {"deadline": None, "suppress_health_check": list(HealthCheck), "derandomize": True}

pytestmark = pytest.mark.django_db


@contextmanager
def undone():
    with transaction.atomic():
        yield
        transaction.set_rollback(True)


def settled(random, scheduler):
    """A stored cluster that a further round would leave as it is."""
    document = clusters.cluster(random, scheduler)
    cluster, seen = create_sandbox(snapshot=parse_snapshot(document), actor="test"), None
    while seen != (seen := workers_of(cluster)) or cluster.planned_revision == 0:
        request_round(cluster=cluster, trigger="test")
        run_round(cluster.pk)
        cluster.refresh_from_db()
    set_share(cluster=cluster, share=random.choice([None, None, 0, 0.2]), actor="test")
    return cluster


def workers_of(cluster):
    found = defaultdict(set)
    for key, node, port, executors in cluster.workers.values_list(
        "topology__key", "supervisor__key", "port", "executors"
    ):
        found[key].add((node, port, frozenset(executors.items())))
    return found


def running(cluster):
    return set(cluster.topologies.filter(state="running").values_list("key", flat=True))


def random_change(random, cluster):
    """Any op, on what this cluster has. The new parts come from another random cluster."""
    other = clusters.cluster(random)
    topology = random.choice(
        other["topologies"] or [{"id": "x", "owner": "ana", "components": [{"id": "s", "executors": 1}]}]
    )
    key = random.choice(sorted(cluster.topologies.values_list("key", flat=True)) or ["none"])
    node, host = random.choice(sorted(cluster.supervisors.values_list("key", "host")) or [("none", "none")])
    guarantee = random.choice(other["tenants"])
    return random.choice(
        [
            {"op": "set_guarantee", "tenant": random.choice([guarantee.pop("name"), "cy"]), **guarantee},
            {
                "op": "set_guarantee",
                "tenant": random.choice(["ana", "bo", "cy"]),
                "cpu": 5000,
                "memory": 50000,
            },
            {"op": "remove_guarantee", "tenant": "ana"},
            {"op": "submit", "topology": topology | {"id": f"late{random.random()}", "uptime": 0}},
            {
                "op": "edit_topology",
                "id": key,
                "priority": random.choice([0, 50]),
                "best_effort": random.random() < 0.3,
            },
            {"op": "edit_topology", "id": key, "components": topology["components"]},
            {"op": "kill", "id": key},
            {"op": "free_slot", "supervisor": node, "port": 6700},
            {
                "op": "put_supervisor",
                "supervisor": {
                    "id": random.choice([node, "extra"]),
                    "host": host,
                    "ports": [6700, 6709],
                    "cpu": 300,
                    "memory": 3000,
                },
            },
            {"op": "remove_supervisor", "id": node},
            {"op": "close_host", "host": host, "as": random.choice(["drain", "blacklist"])},
            {"op": "open_host", "host": host},
            {
                "op": "set_settings",
                "hold": random.random() < 0.3,
                "priority_strategy": random.choice(["default", "fifo"]),
            },
            {"op": "set_settings", "scheduler": random.choice(["resource-aware", "multitenant"])},
        ]
    )


@settings(max_examples=60, **RUNS)
@given(SEEDS, SCHEDULERS)
def test_applying_changes_gives_exactly_what_their_preview_predicted(seed, scheduler):
    random = Random(seed)
    with undone():
        cluster = settled(random, scheduler)
        changes = parse_changes([random_change(random, cluster) for _ in range(random.randint(1, 3))])
        try:
            predicted = preview(cluster=cluster, changes=changes)
        except InputError:
            assume(False)
        had, ran = workers_of(cluster), running(cluster)

        commit(ADMIN, cluster=cluster, changes=changes, expected_evictions=predicted.evicted)
        held = cluster.hold
        run_round(cluster.pk)
        cluster.refresh_from_db()

        has, runs, exist = (
            workers_of(cluster),
            running(cluster),
            set(cluster.topologies.values_list("key", flat=True)),
        )
        disturbed = {key for key in exist if had[key] - has[key]}
        assert set(predicted.started) == runs - ran
        assert set(predicted.moved) == disturbed & ran & runs
        assert set(predicted.evicted) == disturbed - runs
        assert predicted.restarted_workers == sum(len(had[key] - has[key]) for key in exist)
        assert bool(predicted.brake) == (cluster.hold and not held)
        assert predicted.utilization.after.used == cluster.totals.used
        for shift in (shift for shift in predicted.utilization.tenants if shift.after):
            stored = cluster.tenants.get(name=shift.name)
            assert (shift.after.used, shift.after.utilization) == (stored.used, stored.utilization)


@settings(max_examples=25, **RUNS)
@given(SEEDS, SCHEDULERS)
def test_applying_a_remedy_starts_the_topology_and_evicts_only_its_victims(seed, scheduler):
    random = Random(seed)
    with undone():
        cluster = settled(random, scheduler)
        waiting = sorted(cluster.topologies.exclude(state="running").values_list("key", flat=True))
        assume(waiting)
        key, ran = random.choice(waiting), running(cluster)
        remedies = [step.found for step in find_remedies(forecaster_for(cluster=cluster), key) if step.found]
        assume(remedies)
        for remedy in remedies:
            with undone():
                commit(ADMIN, cluster=cluster, changes=parse_changes(msgspec.json.encode(remedy.changes)))
                run_round(cluster.pk)
                if remedy.needs_approval:
                    approve(ADMIN, cluster=cluster)
                    run_round(cluster.pk)
                assert key in running(cluster), remedy.summary
                assert ran - running(cluster) == ran & {*remedy.evicted, *remedy.killed}, remedy.summary
