"""Check a plan against its snapshot (see docs/formats.md), with no code of the product.

    python -m benchmarks.checker.check_plan SNAPSHOT PLAN [PEER_PLAN]

Prints each broken rule and each doubt (see doubts.py), then one JSON line of figures.
Exits 1 if a rule is broken. With PEER_PLAN, the figures also compare the two plans.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from benchmarks.checker.doubts import doubts
from benchmarks.checker.guarantees import guarantee_faults
from benchmarks.checker.layout import ACKER, Json, Layout, demand, gets_no_new_worker, is_invalid
from benchmarks.checker.moves import move_faults


def shape_faults(plan: Json, after: Layout) -> Iterator[str]:
    if sorted(plan["order"]) != sorted(after.topologies) or plan["seconds"] <= 0:
        yield "order must name every topology once, and seconds be positive"
    if len(after.slots) != len(after.workers):
        yield "two workers share a slot"
    for (supervisor, port), worker in after.slots.items():
        known = after.components.get(worker["topology"], {})
        if port not in after.supervisors.get(supervisor, {}).get("ports", []):
            yield f"{supervisor}:{port} is not a slot"
        counts = worker["executors"]
        if not counts or any(c not in known or type(n) is not int or n < 1 for c, n in counts.items()):
            yield f"{supervisor}:{port} is empty, or has an unknown component or a bad count"


def state_faults(plan: Json, before: Layout, after: Layout) -> Iterator[str]:
    running = after.running()
    evicted = before.running() - running
    if not evicted <= {e["topology"] for e in plan["evictions"]} <= set(after.topologies) - running:
        yield "evictions disagree with the workers"
    for name, topology in after.topologies.items():
        entry = plan["topologies"].get(name, {})
        state = "running" if name in running else "invalid" if is_invalid(topology) else "pending"
        if entry.get("state") != state:
            yield f"{name} is {state}, not {entry.get('state')}"
        if name not in running and not entry.get("reason"):
            yield f"{name} waits with no reason"
        if after.placed[name] - before.placed[name] and (name not in running or is_invalid(topology)):
            yield f"{name} is placed in part, more than once, or though invalid"
        if gets_no_new_worker(topology) and not all(map(before.has, after.by_topology[name])):
            yield f"{name} may get no new worker, but has one"
        if name in evicted and after.by_topology[name]:
            yield f"{name} is evicted in part"


def host_faults(plan: Json, changed: list[Json], after: Layout) -> Iterator[str]:
    snapshot = after.snapshot
    hosts = {after.host(worker["supervisor"]) for worker in changed}
    for host in sorted(hosts & {*snapshot.get("blacklist", []), *snapshot.get("draining", [])}):
        yield f"new work on closed host {host}"
    if set(plan["released"]) != hosts & set(snapshot.get("suspect", [])):
        yield "released is not the suspect hosts that received work"


def resource_faults(changed: list[Json], after: Layout) -> Iterator[str]:
    for worker in changed:
        node = worker["supervisor"]
        yield from (f"{node}:{worker['port']} breaks {rule}" for rule in after.broken_rules(worker))
        for component in after.crowded(worker["topology"], after.on[node]):
            if component in worker["executors"]:
                yield f"{node} is over max_per_node for {component}"
    for node in sorted({w["supervisor"] for w in changed + list(filter(after.best_effort, after.workers))}):
        yield from (f"{node} is over its {r}" for r in after.overdrawn(node, after.on[node]))


def round_robin_faults(order: list[str], changed: list[Json], before: Layout, after: Layout) -> Iterator[str]:
    for name, node in sorted({(worker["topology"], worker["supervisor"]) for worker in changed}):
        others = [worker for worker in after.on[node] if worker["topology"] != name]
        if any(after.isolated_nodes(worker["topology"]) for worker in others):
            yield f"{name} joins an isolated topology on {node}"
        if not after.topologies[name].get("round_robin") or any(
            w["topology"] == name for w in before.on[node]
        ):
            continue
        # A later topology that had to leave may come back, unless this one is isolated.
        stayed = [worker["topology"] for worker in others if before.has(worker)]
        if any(after.isolated_nodes(name) or order.index(other) < order.index(name) for other in stayed):
            yield f"{name} is round robin, but joins another topology on {node}"
        if 0 < after.isolated_nodes(name) < len(after.lasting_supervisors(after.by_topology[name])):
            yield f"{name} is on more supervisors than its isolated_nodes"


def order_faults(plan: Json, before: Layout, after: Layout) -> Iterator[str]:
    """A topology stops only for an earlier one, or for a limit."""
    rank = {name: index for index, name in enumerate(plan["order"])}
    running = after.running()
    started = {w["topology"] for w in after.workers if not before.has(w)}
    capped = {eviction["topology"] for eviction in plan["evictions"] if eviction["code"] == "over_limit"}
    for name in sorted(before.running() - running - capped):
        if not after.topologies[name].get("best_effort") and all(rank[name] < rank[s] for s in started):
            yield f"{name} was evicted for no topology that comes before it"


def pool_faults(before: Layout, after: Layout) -> Iterator[str]:
    pooled = [t for t in after.snapshot.get("tenants", []) if t.get("isolated_nodes") or t.get("empty_pool")]
    limits = {t["name"]: t.get("isolated_nodes", 0) for t in pooled}
    had: dict[str, set[str]] = defaultdict(set)
    held: dict[str, set[str]] = defaultdict(set)
    evicted = before.running() - after.running()
    for name, topology in after.topologies.items():
        was, now = ({w["supervisor"] for w in side.by_topology[name]} for side in (before, after))
        sizes = [sum(w["executors"].values()) for w in after.by_topology[name]]
        asked = topology.get("isolated_nodes") or 0
        if len(sizes) > max(topology.get("workers", 1), asked, len(before.by_topology[name])):
            yield f"{name} has more slots than it wants"
        if now and not was and max(sizes) - min(sizes) > 1:
            yield f"{name} is spread unevenly"
        takers = {after.topologies[w["topology"]]["owner"] for node in was for w in after.on[node]}
        if name in evicted and not takers & limits.keys():
            yield f"{name} was evicted for no isolated pool"
        # A topology found sharing a supervisor is in the default pool.
        if topology["owner"] not in limits or any(w["topology"] != name for n in was for w in before.on[n]):
            continue
        had[topology["owner"]] |= was
        held[topology["owner"]] |= now
        if any(w["topology"] != name for node in now for w in after.on[node]):
            yield f"{name} is isolated but shares a supervisor"
        if now and not was and asked and len(now) != min(asked, sum(sizes)):
            yield f"{name} has the wrong number of supervisors"
    for tenant, nodes in held.items():
        if len(nodes) > max(limits[tenant], len(had[tenant])):
            yield f"{tenant} holds {len(nodes)} supervisors, over its limit"


def figures(plan: Json, before: Layout, after: Layout) -> Json:
    running = after.running()
    distances = [d for name in running if (d := after.distance(name)) is not None]
    restarted = [w for w in before.workers if not after.has(w)]
    capacity = sum(node["cpu"] for node in after.supervisors.values())
    served = sum(
        demand(c)["cpu"] * c["executors"] for name in running for c in after.components[name].values()
    )
    return {
        "running": len(running),
        "topologies": len(after.topologies),
        "cpu_served": round(served / capacity, 4) if capacity else 0,
        "workers": len(after.workers),
        "supervisors": len({worker["supervisor"] for worker in after.workers}),
        "distance": round(sum(distances) / len(distances), 4) if distances else 0,
        "excess_ackers": sum(map(after.excess_ackers, after.topologies)),
        "acker_workers": sum(worker["executors"].keys() == {ACKER} for worker in after.workers),
        "evicted": len(before.running() - running),
        "restarted": len(restarted),
        "moved": sum(w["topology"] in running for w in restarted),
        "seconds": round(plan["seconds"], 4),
    }


def comparison(plan: Json, after: Layout, peer: Json) -> Json:
    """Distance is compared over the topologies that both plans run."""
    other = Layout(after.snapshot, peer["workers"])
    both = after.running() & other.running()
    ours, theirs = (sum(side.distance(name) or 0 for name in both) for side in (after, other))
    return {
        "peer_running": len(other.running()),
        "distance_ratio": round(ours / theirs, 3) if theirs else None,
        "speedup": round(peer["seconds"] / plan["seconds"], 1),
        "same_order": plan.get("order") == peer.get("order"),
    }


def check(snapshot: Json, plan: Json, peer: Json | None = None) -> tuple[list[str], Json]:
    """The broken rules, and the figures. The figures list the doubts."""
    if missing := {"seconds", "order", "topologies", "workers", "evictions", "released"} - set(plan):
        return [f"the plan lacks {sorted(missing)}"], {}
    before = Layout(snapshot, snapshot.get("workers", []))
    after = Layout(snapshot, plan["workers"])
    if faults := list(shape_faults(plan, after)):
        return faults, {}
    changed = [worker for worker in after.workers if not before.has(worker)]
    faults += [*state_faults(plan, before, after), *host_faults(plan, changed, after)]
    faults += move_faults(plan, before, after)
    result = figures(plan, before, after) | (comparison(plan, after, peer) if peer else {})
    if snapshot.get("scheduler") == "multitenant":
        return [*faults, *pool_faults(before, after)], result | {"doubts": []}
    faults += [*resource_faults(changed, after), *order_faults(plan, before, after)]
    faults += guarantee_faults(plan, before, after)
    faults += round_robin_faults(plan["order"], changed, before, after)
    return faults, result | {"doubts": list(doubts(plan, before, after))}


if __name__ == "__main__":
    found, report = check(*(json.loads(Path(name).read_bytes()) for name in sys.argv[1:]))
    doubted = [f"doubt: {doubt}" for doubt in report.pop("doubts", [])]
    print(
        *found[:20],
        *doubted[:20],
        json.dumps({"faults": len(found), "doubts": len(doubted), **report}),
        sep="\n",
    )
    sys.exit(bool(found))
