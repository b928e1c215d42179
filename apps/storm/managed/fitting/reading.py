"""Reads the plug-in's snapshot, and puts a plan for it back into Nimbus's terms."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from apps.engine.charges import invalid_cause
from apps.engine.plans import Outcome, Plan
from apps.engine.snapshot import MAX_COMPONENTS, MAX_EXECUTORS, MEGABYTE, Snapshot, Topology, Worker
from apps.engine.validation import InputError, check_topology, decode, parse_snapshot
from apps.storm.managed.fitting import values
from apps.storm.managed.fitting.substitutes import Substitute, fold, rename, stand_in

# A second reading builds the whole body, at ten times its size. A larger one is refused as it was sent.
LARGEST_REFIT = 32 * MEGABYTE
BUILT_AT_ONCE = 16 * MEGABYTE  # checking it record by record first would double the time that Nimbus waits
# An amount below 1 with more decimals than a snapshot keeps. Parsing would round it out of sight.
FINE_AMOUNT = re.compile(rb": ?(?:0\.\d{4}|\d[.\d]*[eE]-)")


@dataclass(frozen=True)
class Fitted:
    snapshot: Snapshot
    substitutes: list[Substitute] = field(default_factory=list)

    def for_nimbus(self, plan: Plan) -> Plan:
        """A plan of `snapshot`, with the ids and components that Nimbus sent."""
        stopped = [topology for topology in self.snapshot.topologies if topology.unschedulable]
        if not stopped and not self.substitutes:
            return plan
        # The released plug-in shows a reason only for a topology that is not running.
        outcomes = plan.topologies | {
            t.id: Outcome("invalid", *cause) for t in stopped if (cause := invalid_cause(t))
        }
        planned = _by_topology(plan.workers)
        for substitute in self.substitutes:
            planned[substitute.topology.id] = substitute.restore(planned[substitute.topology.id])
            outcomes[substitute.sent_id] = outcomes.pop(substitute.topology.id)
        return replace(plan, topologies=outcomes, workers=[w for own in planned.values() for w in own])


def fit(body: bytes) -> Fitted:
    """Raises InputError only for what no Nimbus would send, or a cluster that is past a limit as a whole."""
    try:
        snapshot = parse_snapshot(body, built_at_once=BUILT_AT_ONCE)
    except InputError as refusal:
        if len(body) > LARGEST_REFIT:
            raise
        try:
            return _refit(body)
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError):
            raise refusal from None
    if FINE_AMOUNT.search(body) or not all(topology.max_heap for topology in snapshot.topologies):
        return _refit(body)
    return Fitted(snapshot)


def _refit(body: bytes) -> Fitted:
    sent = json.loads(body.decode("utf-8-sig"))  # unlike msgspec, it reads half of a surrogate pair
    for tenant in sent.get("tenants", []):
        values.fit_tenant(tenant)
    for supervisor in sent.get("supervisors", []):
        values.fit_supervisor(supervisor)
    workers: dict[str, list[Worker]] = defaultdict(list)
    for index, worker in enumerate(sent.get("workers", [])):
        workers[worker["topology"]].append(values.read_worker(worker, f"workers[{index}]"))
    min_worker_cpu = sent.get("settings", {}).get("min_worker_cpu", 0)
    described = [
        rename(entry["id"], values.read_topology(entry, f"topologies[{index}]"), workers.pop(entry["id"], []))
        for index, entry in enumerate(sent.get("topologies", []))
    ]
    substitutes = _within_limits(described, min_worker_cpu)
    strays = [worker for own in workers.values() for worker in own]  # which the check below refuses
    lists: dict[str, Any] = {
        "topologies": [substitute.topology for substitute in substitutes],
        "workers": [worker for substitute in substitutes for worker in substitute.workers] + strays,
    }
    snapshot = parse_snapshot(sent | msgspec.to_builtins(lists))
    return Fitted(snapshot, [substitute for substitute in substitutes if substitute.differs])


def _within_limits(described: list[Substitute], min_worker_cpu: float) -> list[Substitute]:
    """The largest topologies give way if the cluster has too many executors in all."""
    executors_left = MAX_EXECUTORS - sum(len(each.workers) + 1 for each in described)
    fitted = {}
    for index, each in sorted(enumerate(described), key=lambda pair: pair[1].topology.executors):
        folded = fold(each) if len(each.topology.components) > MAX_COMPONENTS else each
        if fault := _fault(folded.topology, executors_left):
            folded = stand_in(each, fault, min_worker_cpu)
        else:
            executors_left -= folded.topology.executors
        fitted[index] = folded
    return [fitted[index] for index in range(len(described))]


def _fault(topology: Topology, executors_left: int) -> str | None:
    """Why a snapshot cannot hold this topology."""
    if not topology.components:
        return "It has no executors"
    if len(topology.components) > MAX_COMPONENTS:
        return f"It has over {MAX_COMPONENTS:,} components that differ in their requests or constraints"
    if topology.executors > executors_left:
        return f"Its {topology.executors:,} executors take the cluster past the limit of {MAX_EXECUTORS:,}"
    try:
        check_topology(decode(msgspec.to_builtins(topology), Topology), "")
    except InputError as error:
        return f"Its description cannot be read ({str(error)[:300]!a})"
    return None


def _by_topology(workers: list[Worker]) -> dict[str, list[Worker]]:
    grouped: dict[str, list[Worker]] = defaultdict(list)
    for worker in workers:
        grouped[worker.topology].append(worker)
    return grouped
