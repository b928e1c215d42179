"""How to make a change in Storm itself, for a cluster that Fairweather only watches."""

import json
import shlex
from collections.abc import Container, Iterable
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine.charges import invalid_cause
from apps.engine.snapshot import Component, Scheduler, Snapshot, Supervisor, Topology
from apps.engine.submission import submission_refusal
from apps.storm.observe.components import UNASSIGNED

CONF_KEYS = {
    "priority": "topology.priority",
    "max_heap": "topology.worker.max.heap.size.mb",
    "one_executor_per_worker": "topology.ras.one.executor.per.worker",
    "one_component_per_worker": "topology.ras.one.component.per.worker",
    "favored_hosts": "topology.scheduler.favored.nodes",
    "unfavored_hosts": "topology.scheduler.unfavored.nodes",
    "isolated_nodes": "topology.isolate.machines",
}
# Never the long `topology.component.…` keys: a component that holds both spellings makes Nimbus exit.
REQUEST_KEYS = {"cpu": "cpu.pcore.percent", "on_heap": "onheap.memory.mb", "off_heap": "offheap.memory.mb"}
ACKER = "__acker"
ACKER_KEYS = {
    "cpu": "topology.acker.cpu.pcore.percent",
    "on_heap": "topology.acker.resources.onheap.memory.mb",
    "off_heap": "topology.acker.resources.offheap.memory.mb",
}
SETTING_KEYS = {
    "scheduler": "storm.scheduler",
    "min_worker_cpu": "storm.worker.min.cpu.pcore.percent",
    "priority_strategy": "resource.aware.scheduler.priority.strategy",
}


@dataclass(frozen=True)
class Step:
    text: str
    command: str | None = None  # for a POSIX shell; None where Storm has no command for it


def storm_steps(snapshot: Snapshot, changes: Iterable[ops.Change], mapped: Container[str] = ()) -> list[Step]:
    """`snapshot` is the cluster before the changes, and `mapped` the tenants that Nimbus does not know."""
    topologies = {topology.id: topology for topology in snapshot.topologies}
    steps: list[Step] = []
    for change in changes:
        if not isinstance(change, ops.Kill | ops.EditTopology):
            steps.append(_cluster_step(change, mapped))
        elif topology := topologies.get(change.id):
            if isinstance(change, ops.Kill):
                steps.append(Step(f"Kill {topology.name}.", _command("kill", topology)))
            else:
                steps += _edit(topology, change.given(), snapshot.scheduler)
    return list(dict.fromkeys(steps))


def rebalance_command(topology: Topology, edits: Iterable[ops.EditTopology]) -> str | None:
    """For edits of this topology's components and heap limit, which every scheduler takes alike."""
    steps = (step for edit in edits for step in _edit(topology, edit.given(), "resource-aware"))
    return next((step.command for step in steps if step.command), None)


def _submit(topology: Topology) -> Step:
    if cause := submission_refusal(topology):
        return Step(f"Nimbus would refuse {topology.name}: {cause}.")
    return Step(f"Submit {topology.name} with storm jar, as {topology.owner}.")


def _command(verb: str, topology: Topology, *options: str) -> str:
    dashed = topology.name.startswith("-")  # it would be read as an option
    words = [*options, "--", topology.name] if dashed else [topology.name, *options]
    return shlex.join(["storm", verb, *words])


def _edit(topology: Topology, given: dict[str, Any], scheduler: Scheduler) -> list[Step]:
    edits = {name: value for name, value in given.items() if value != getattr(topology, name)}
    before = {component.id: component for component in topology.components}
    after: list[Component] = edits.get("components", topology.components)
    options = _component_options(before, after)
    steps = []
    if "workers" in edits and scheduler == "multitenant":
        options += ["-n", str(edits["workers"])]
    elif "workers" in edits:
        steps.append(Step("Storm's resource-aware scheduler ignores the number of workers asked for."))
    conf = {key: edits[name] for name, key in CONF_KEYS.items() if name in edits}
    for acker in (c for c in after if c.id == ACKER):
        conf |= _changed(before.get(ACKER, acker), acker, ACKER_KEYS)
    if conf:
        options += ["-t", json.dumps(conf)]
    edited = replace(topology, **edits)
    if options:
        text = f"Rebalance {topology.name}, which restarts its workers."
        if any(c.id in before and c.executors > before[c.id].executors for c in after):
            text += " A component gets no more executors than it has tasks."
        if invalid := invalid_cause(edited):
            text += f" Nimbus accepts this command, but the topology then stops. {invalid[1]}."
        steps.append(Step(text, _command("rebalance", topology, *options)))
    if edits.keys() & {"owner", "name", "shared_memory"} or _shape(after) != _shape(topology.components):
        steps.append(Step(f"Change {topology.name}'s code and submit it again: a rebalance cannot do this."))
    if steps and (cause := submission_refusal(edited)):
        steps.append(Step(f"Nimbus would refuse the next submission of {topology.name}: {cause}."))
    if "round_robin" in edits:
        steps.append(Step(f"Change {topology.name}'s topology.scheduler.strategy, and submit it again."))
    if "best_effort" in edits:
        steps.append(Step("Storm has no best-effort work. The nearest thing is a higher priority number."))
    return steps


def _shape(components: list[Component]) -> dict[str, object]:
    """What no rebalance can change."""
    return {
        c.id: (
            (c.inputs, c.shared_memory, c.max_per_node, c.incompatible),
            None if _can_resize(c) else c.executors,
            c.resources if _is_system(c) else None,
            (c.cpu, c.on_heap, c.off_heap) if _is_system(c) and c.id != ACKER else None,
        )
        for c in components
    }


def _is_system(component: Component) -> bool:
    """Storm adds these itself, and `-r` silently ignores them."""
    return component.id.startswith("__")


def _can_resize(component: Component) -> bool:
    return "=" not in component.id and component.id != UNASSIGNED  # `storm` refuses a second `=` in `-e`


def _component_options(before: dict[str, Component], after: list[Component]) -> list[str]:
    options, requests = [], {}
    for new in after:
        old = before.get(new.id, new)
        if new.executors != old.executors and _can_resize(new):
            count = f"{new.id}={new.executors}"
            options += [f"--executor={count}"] if count.startswith("-") else ["-e", count]
        request = _changed(old, new, REQUEST_KEYS)
        if new.resources != old.resources:
            request |= dict.fromkeys(old.resources, 0) | new.resources
        if request and not _is_system(new):
            requests[new.id] = request
    return [*options, "-r", json.dumps(requests)] if requests else options


def _changed(old: Component, new: Component, keys: dict[str, str]) -> dict[str, float]:
    return {key: getattr(new, name) for name, key in keys.items() if getattr(new, name) != getattr(old, name)}


def _start_supervisor(supervisor: Supervisor) -> Step:
    conf = {
        "supervisor.cpu.capacity": supervisor.cpu,
        "supervisor.memory.capacity.mb": supervisor.memory,
        "supervisor.slots.ports": supervisor.ports,
        "supervisor.resources.map": supervisor.resources,
    }
    options = [word for key, value in conf.items() if value for word in ("-c", f"{key}={json.dumps(value)}")]
    text = (
        f"Start a supervisor on {supervisor.host} with these settings, which can also go in its storm.yaml."
    )
    return Step(text, shlex.join(["storm", "supervisor", *options]))


def _guarantee_step(tenant: str, mapped: Container[str]) -> Step:
    if tenant in mapped:
        return Step(f"Nimbus does not know the mapped tenant {tenant}, so this changes nothing in Storm.")
    return Step(f"Publish {tenant}'s guarantee to Nimbus, or edit it in Nimbus's pools file.")


def _cluster_step(change: ops.Change, mapped: Container[str]) -> Step:
    match change:
        case ops.SetGuarantee(tenant=tenant) | ops.RemoveGuarantee(tenant=tenant):
            return _guarantee_step(tenant, mapped)
        case ops.AddReservation(tenant=tenant) if tenant in mapped:
            return _guarantee_step(tenant, mapped)
        case ops.AddReservation() | ops.CancelReservation():
            return Step(
                "Storm has no reservations. Publishing changes its guarantees as one starts and ends."
            )
        case ops.Submit(topology=topology):
            return _submit(topology)
        case ops.CloseHost(host=host):
            text = f"Storm cannot close a host. Stop the supervisor on {host}, then end its workers there."
            return Step(text, "storm kill_workers")
        case ops.OpenHost(host=host):
            return Step(f"Start the supervisor on {host}, if it is stopped.", "storm supervisor")
        case ops.PutSupervisor(supervisor=supervisor):
            return _start_supervisor(supervisor)
        case ops.RemoveSupervisor(id=name):
            return Step(f"Stop supervisor {name}, then end its workers on that host.", "storm kill_workers")
        case ops.SetSettings() if keys := [SETTING_KEYS[n] for n in change.given() if n in SETTING_KEYS]:
            return Step(f"Set {' and '.join(keys)} in Nimbus's storm.yaml, and restart Nimbus.")
        case ops.Repack():
            return Step("Storm cannot move single workers. Only a managed cluster can be repacked.")
        case ops.FreeSlot():
            return Step("Storm cannot free one slot. Rebalance the worker's topology to place it afresh.")
    return Step("Storm has no such setting. It changes only Fairweather's advice.")
