"""On random clusters, in each mode, a real round does what was predicted and records what it did."""

import os
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from random import Random

import msgspec
import pytest
import time_machine
from django.db import transaction
from django.utils import timezone
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from apps.accounts.models import Account
from apps.clusters.models import Step
from apps.clusters.modes import TRAITS, refusal
from apps.clusters.services.lifecycle import create_sandbox
from apps.clusters.services.wakeups import request_round
from apps.engine.changes import SetGuarantee, parse_changes
from apps.engine.validation import InputError, parse_snapshot
from apps.scheduling.analysis.remedies.search import find_remedies
from apps.scheduling.models import Event
from apps.scheduling.selectors.previews import forecaster_for, preview
from apps.scheduling.services.brake import set_share
from apps.scheduling.services.changes import approve, commit
from apps.scheduling.services.rounds import run_round
from tests.engine import clusters
from tests.support.builders import topology as topology_of
from tests.support.worlds import WORLDS, Troubled, some_limit, some_parent, some_reservation

ADMIN = Account(username="root", role="admin")
SEEDS = st.integers(0, 2**32)
SCHEDULERS = st.sampled_from(["resource-aware", "resource-aware", "multitenant"])
RUNS = {"deadline": None, "suppress_health_check": list(HealthCheck), "derandomize": True}

pytestmark = [pytest.mark.django_db, pytest.mark.sweep]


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
            {
                "op": "set_guarantee",
                "tenant": random.choice(["ana", "bo", "cy"]),
                "parent": some_parent(random),
            },
            {
                "op": "set_guarantee",
                "tenant": random.choice(["ana", "cy", "eng"]),
                "limit": some_limit(random),
            },
            {"op": "set_settings", "default_limit": some_limit(random)},
            {"op": "submit", "topology": topology | {"id": f"late{random.random()}", "uptime": 0}},
            {
                "op": "edit_topology",
                "id": key,
                "priority": random.choice([0, 50]),
                "best_effort": random.random() < 0.3,
            },
            {"op": "edit_topology", "id": key, "components": topology["components"]},
            {"op": "edit_topology", "id": key, "max_heap": random.choice([768, 1024])},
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
            {"op": "set_guarantee", "tenant": "team", "cpu": 5000, "memory": 50000},
            {
                "op": "set_settings",
                "hold": random.random() < 0.3,
                "priority_strategy": random.choice(["default", "fifo"]),
            },
            {"op": "set_settings", "scheduler": random.choice(["resource-aware", "multitenant"])},
            *(some_reservation(random, cluster) for _ in range(3)),
        ]
    )


def some_changes(random, cluster):
    """One to three that the mode takes, and their preview."""
    while True:
        drawn = parse_changes([random_change(random, cluster) for _ in range(20)])
        changes = [change for change in drawn if not refusal(cluster, change)][: random.randint(1, 3)]
        with suppress(InputError):
            return changes, preview(cluster=cluster, changes=changes)


def some_fault(random, world):
    [topology, *_] = clusters.cluster(random)["topologies"] or [topology_of("x")]
    faults = [{"op": "submit", "topology": topology | {"id": f"late{random.random()}", "uptime": 0}}] * 4
    faults += [{"op": "kill", "id": t.id} for t in world.real.topologies[:2]]
    faults += [{"op": "remove_supervisor", "id": s.id} for s in world.real.supervisors[1:3]]
    return parse_changes([random.choice(faults)])[0]


def check_preview(random, world):
    cluster = world.cluster
    changes, predicted = some_changes(random, cluster)
    ran, existed = world.running, {topology.id for topology in world.real.topologies}

    world.edit(changes, expected_evictions=predicted.evicted)
    held = cluster.hold
    world.round()
    cluster.refresh_from_db()

    runs, exist = world.running, {topology.id for topology in world.real.topologies}
    disturbed = set(world.stopped) & exist
    assert set(predicted.started) == runs - ran, changes
    assert set(predicted.moved) == disturbed & ran & runs, changes
    assert set(predicted.evicted) == disturbed - runs, changes
    assert set(predicted.killed) == existed - exist
    assert predicted.restarted_workers == sum(world.stopped[key] for key in exist), changes
    assert bool(predicted.brake) == (cluster.hold and not held)
    if not cluster.traits.live:
        assert predicted.utilization.after.used == cluster.totals.used
        for shift in (shift for shift in predicted.utilization.tenants if shift.after):
            stored = cluster.tenants.get(name=shift.name)
            assert (shift.after.used, shift.after.utilization) == (stored.used, stored.utilization)
    return predicted


def burst(random, world):
    """Edits and faults with no round between them."""
    for _ in range(random.randint(1, 3)):
        if random.random() < 0.5:
            world.suffer(some_fault(random, world))
        else:
            world.edit(some_changes(random, world.cluster)[0])
    if random.random() < 0.5:
        world.reach_reservations()
    if world.cluster.storm_schedules and random.random() < 0.5:
        world.settle()
        world.drift(parse_snapshot(clusters.cluster(random)).tenants)


# FAIRWEATHER_SEEDS runs more of them.
@pytest.mark.parametrize("seed", range(int(os.environ.get("FAIRWEATHER_SEEDS", 8))))
@pytest.mark.parametrize("mode", WORLDS)
def test_previews_are_what_rounds_do_and_the_record_is_what_changed(mode, seed, settings, tmp_path):
    settings.PUBLISH_DIR, random = tmp_path, Random(f"{mode} {seed}")
    pooled = not TRAITS[mode].fed_by_plugin and seed % 3 == 2
    document = clusters.cluster(random, "multitenant" if pooled else "resource-aware")
    world = WORLDS[mode](parse_snapshot(document), ADMIN)
    world.settle()
    if seed % 2:
        world.nest(random)
    if not world.cluster.storm_schedules:
        set_share(cluster=world.cluster, share=random.choice([1, 1, 0, 0.2]), actor="test")

    for _ in range(6):
        world.stopped.clear()
        seen = Event.objects.order_by("pk").values_list("pk", flat=True).last() or 0
        predicted = None
        if world.cluster.hold and random.random() < 0.5:
            approve(ADMIN, cluster=world.cluster)
        elif random.random() < 0.6:
            predicted = check_preview(random, world)
        else:
            burst(random, world)
        world.settle()

        events = Event.objects.filter(pk__gt=seen)
        recorded = Counter()
        for event in events:
            recorded[event.topology] += event.stopped_workers
        assert +recorded == world.stopped
        if predicted and not predicted.estimate:
            evictions = events.filter(kind__in=["evicted", "revoked"])
            assert set(predicted.evicted) <= set(evictions.values_list("topology", flat=True))
            assert all(
                event.reason and "root" in event.cause
                for event in evictions.filter(topology__in=predicted.evicted)
            )


@pytest.mark.parametrize("seed", range(int(os.environ.get("FAIRWEATHER_SEEDS", 8))))
def test_the_record_is_what_nimbus_did_whatever_becomes_of_its_calls(seed):
    random = Random(seed)
    faults = [fault for fault in Troubled.FAULTS if fault != "refused" or seed % 2]
    with time_machine.travel(timezone.now(), tick=False) as clock:
        world = Troubled(
            parse_snapshot(clusters.cluster(random)), ADMIN, random=random, clock=clock, faults=faults
        )
        for _ in range(5):
            world.settle()
            world.tasks_run = random.random() < 0.5
            world.suffer(some_fault(random, world))
            tenant = random.choice(["ana", "bo", "cy"])
            world.edit(
                [SetGuarantee(tenant, *random.choice([(0, 0), (5000, 50000)]))], expected_evictions=None
            )
        world.settle()
        world.post(world.real)
        clock.shift(10)
        world.nimbus.record()

    stopped, evicted = Counter(), Counter()
    for event in Event.objects.all():
        stopped[event.topology] += event.stopped_workers
        evicted[event.topology] += event.kind in ("evicted", "revoked")
    assert +stopped == world.stopped
    assert +evicted == world.evicted
    if "refused" not in faults:  # the history's clock has never stopped, so no use went unbilled
        assert list(Step.objects.filter(series__kind="clock").values_list("levels", flat=True)) == [[1]]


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
