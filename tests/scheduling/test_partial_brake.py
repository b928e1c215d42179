"""A tripped brake holds the cluster, but first lets through the most entitled starts that fit its share."""

from random import Random

from msgspec import to_builtins

from apps.accounts.models import Account
from apps.clusters.merging import Policy
from apps.clusters.services.edits import edit
from apps.clusters.state import ClusterState
from apps.engine.accounting import account
from apps.engine.changes import SetGuarantee
from apps.engine.difference import compare, missing
from apps.engine.validation import parse_snapshot
from apps.scheduling.analysis.braking import Allowance, plan_with_brake
from apps.scheduling.models import Event
from apps.scheduling.selectors.previews import held_back, preview
from apps.scheduling.services.brake import set_share
from apps.scheduling.services.changes import approve
from apps.scheduling.services.rounds import run_round
from tests.engine import clusters
from tests.support.builders import snapshot, tenant, topology, worker

RAISES = [SetGuarantee("bo", cpu=800, memory=8192), SetGuarantee("cy", cpu=1600, memory=16384)]


def crowded():
    """ana borrows all ten supervisors. bo waits for two of them, one at a time, and cy for three at once."""
    return snapshot(
        nodes=10,
        tenants=[tenant("ana", 4000, 40960)],
        topologies=[
            *(topology(f"a{n}", priority=n) for n in range(10)),
            *(topology(f"b{n}", "bo", priority=n) for n in range(2)),
            topology("wide", "cy", executors=12),
        ],
        workers=[worker(f"a{n}", f"n{n + 1}") for n in range(10)],
    )


def running(cluster):
    return set(cluster.topologies.filter(state="running").values_list("key", flat=True))


def test_the_starts_that_fit_go_ahead_and_the_rest_waits_for_approval(sandbox):
    cluster = sandbox(crowded())
    set_share(cluster=cluster, share=0.2, actor="test")
    changes = [SetGuarantee("ana", cpu=0, memory=0), *RAISES]
    predicted = preview(cluster=cluster, changes=changes)
    assert (predicted.started, len(predicted.evicted)) == (["b0", "b1"], 2)
    assert (predicted.after_hold.started, len(predicted.after_hold.evicted)) == (["wide"], 3)
    assert predicted.brake.endswith("allows 2. It lets through 2 for the most entitled starts.")

    edit(cluster=cluster, changes=changes, actor="ada")
    run_round(cluster.pk)
    cluster.refresh_from_db()
    assert cluster.hold
    assert running(cluster) == {f"a{n}" for n in range(10)} - set(predicted.evicted) | {"b0", "b1"}
    assert {event.for_topology for event in Event.objects.filter(kind="evicted")} == {"b0", "b1"}
    assert held_back(cluster=cluster).evicted == predicted.after_hold.evicted

    approve(Account(username="root", role="admin"), cluster=cluster)
    run_round(cluster.pk)
    assert "wide" in running(cluster)


def test_what_is_let_through_is_sound_and_within_the_share():
    partial = 0
    for seed in range(300):
        random = Random(seed)
        document = clusters.cluster(
            random, random.choice(["resource-aware", "resource-aware", "multitenant"])
        )
        facts = parse_snapshot(document)
        closed = dict.fromkeys(facts.draining, "drain")
        state = ClusterState(facts, Policy("sandbox", facts.settings, facts.tenants, closed, {}, [], [], {}))
        for share in (0.1, 0.2, 0.3, 0.4, 0.5):
            plan, trip = plan_with_brake(state, Allowance(share))
            if not (trip and trip.let_through):
                continue
            partial += 1
            held, _ = plan_with_brake(state, Allowance(0))
            before = compare(facts.topologies, facts.workers, held.workers).restarted
            assert len(missing(facts.workers, plan.workers)) <= share * len(facts.workers) + before, seed
            parse_snapshot(document | {"workers": to_builtins(plan.workers)})  # no slot is used twice
            assert overdrawn(document, plan.workers) <= overdrawn(document, facts.workers), seed
    assert partial >= 5  # so that the loop has checked something


def overdrawn(document, workers):
    ledger = account(parse_snapshot(document | {"workers": to_builtins(workers)}))
    return {
        (s["id"], name)
        for s in document["supervisors"]
        for name in ("cpu", "memory")
        if document["scheduler"] == "resource-aware"
        and getattr(ledger.holdings.supervisors[s["id"]], name)
        > 1000 * (s[name] + s.get("revocable", {}).get(name, 0))
    }
