"""Applies changes to a snapshot in memory. Previews and stored edits both come through here."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from msgspec.structs import replace

from apps.engine import changes as ops
from apps.engine import validation
from apps.engine.charges import charge_workers
from apps.engine.snapshot import Component, Repack, Snapshot, Tenant, Topology, Worker, milli
from apps.engine.validation import InputError
from apps.engine.wording import some

T = TypeVar("T")
WORKER_RULES = ("max_heap", "one_executor_per_worker", "one_component_per_worker", "shared_memory")


def apply_changes(snapshot: Snapshot, changes: Sequence[ops.Change]) -> Snapshot:
    """The edited copy. Raises InputError, naming the change, if one cannot be made."""
    editor = _Editor(snapshot)
    for index, change in enumerate(changes):
        handler: Callable[[Any], None] = getattr(editor, change.op)
        try:
            handler(change)
        except InputError as error:
            raise error.below(f"changes[{index}]") from None
    _check_tenants(editor.tenants, changes)
    edited = editor.result()
    validation.check_limits(edited)
    return edited


def _check_tenants(tenants: dict[str, Tenant], changes: Sequence[ops.Change]) -> None:
    """Limits and parents are judged as the whole list leaves them, so the order of its changes is free."""
    last = {
        change.tenant: index
        for index, change in enumerate(changes)
        if isinstance(change, ops.SetGuarantee | ops.RemoveGuarantee)
    }
    if not last:
        return
    for name, index in last.items():
        if name in tenants:
            validation.check_tenant_limit(tenants[name], f"changes[{index}]")
    try:
        validation.check_tree({name: tenant.parent or None for name, tenant in tenants.items()})
    except validation.TreeError as error:
        top = error.tenants[-1]
        if top in last and top not in tenants:
            children = some(sorted(name for name, tenant in tenants.items() if tenant.parent == top))
            cause = f"{top} is the parent of {children}, so it cannot be removed; move or remove them too"
            raise InputError(f"changes[{last[top]}].tenant", cause) from None
        blamed = [last[name] for name in error.tenants if name in last]
        raise error.below(f"changes[{max(blamed)}]" if blamed else "") from None


def _existing(items: dict[str, T], key: str, what: str, path: str = "id") -> T:
    if key not in items:
        raise InputError(path, f"there is no {what} {key!r}")
    return items[key]


def _shape(component: Component) -> Component:
    """What a worker that holds this component depends on."""
    return replace(component, executors=1, inputs=[], kind="bolt")


class _Editor:
    """One method for each `op`, on indexes, so that a long list of changes takes linear time."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.base = snapshot
        self.supervisors = {s.id: s for s in snapshot.supervisors}
        self.tenants = {t.name: t for t in snapshot.tenants}
        self.topologies = {t.id: t for t in snapshot.topologies}
        self.closed = dict.fromkeys(snapshot.blacklist, "blacklist") | dict.fromkeys(
            snapshot.draining, "drain"
        )
        self.ports: dict[str, set[int]] = {}  # of the supervisors that had a slot freed
        self.made_ordinary: set[str] = set()
        self.edits: Counter[str] = Counter()

    # Workers outnumber all else, and most changes touch none, so their indexes wait until they are needed.

    @cached_property
    def workers(self) -> dict[tuple[str, int], Worker]:
        return {(w.supervisor, w.port): w for w in self.base.workers}

    @cached_property
    def by_topology(self) -> dict[str, list[Worker]]:
        found: dict[str, list[Worker]] = {}
        for worker in self.base.workers:
            found.setdefault(worker.topology, []).append(worker)
        return found

    def result(self) -> Snapshot:
        if self.made_ordinary:
            self._leave_revocable_capacity()
        return replace(
            self.base,
            supervisors=list(self.supervisors.values()),
            tenants=list(self.tenants.values()),
            topologies=list(self.topologies.values()),
            workers=list(self.workers.values() if "workers" in vars(self) else self.base.workers),
            blacklist=[host for host, kind in self.closed.items() if kind == "blacklist"],
            draining=[host for host, kind in self.closed.items() if kind == "drain"],
        )

    def set_guarantee(self, change: ops.SetGuarantee) -> None:
        validation.check_name(change.tenant, "tenant")
        tenant = self.tenants.get(change.tenant) or Tenant(change.tenant)
        self.tenants[change.tenant] = tenant = replace(tenant, **change.given(without="tenant"))
        validation.check_tenant(tenant, "")

    def remove_guarantee(self, change: ops.RemoveGuarantee) -> None:
        validation.check_name(change.tenant, "tenant")
        self.tenants.pop(change.tenant, None)

    # A snapshot has no clock. `reservations.bookings_after` makes these two.

    def add_reservation(self, change: ops.AddReservation) -> None:
        validation.check_name(change.tenant, "tenant")

    def cancel_reservation(self, change: ops.CancelReservation) -> None:
        pass

    def submit(self, change: ops.Submit) -> None:
        validation.check_topology(change.topology, "topology")
        if change.topology.id in self.topologies:
            raise InputError("topology.id", f"there is already a topology {change.topology.id!r}")
        self.topologies[change.topology.id] = change.topology

    def edit_topology(self, change: ops.EditTopology) -> None:
        old = _existing(self.topologies, change.id, "topology")
        self.edits[old.id] += 1
        if self.edits[old.id] > ops.MAX_EDITS_OF_A_TOPOLOGY:
            raise InputError("id", f"one list may edit a topology only {ops.MAX_EDITS_OF_A_TOPOLOGY} times")
        self.topologies[old.id] = new = replace(old, **change.given())
        validation.check_topology(new, "")
        self._stop_outdated_workers(old, new)
        if old.best_effort and not new.best_effort:
            self.made_ordinary.add(old.id)

    def kill(self, change: ops.Kill) -> None:
        _existing(self.topologies, change.id, "topology")
        for worker in self._workers_of(change.id):
            self._stop(worker)
        del self.topologies[change.id]
        self.by_topology.pop(change.id, None)

    def free_slot(self, change: ops.FreeSlot) -> None:
        supervisor = _existing(self.supervisors, change.supervisor, "supervisor", "supervisor")
        if supervisor.id not in self.ports:
            self.ports[supervisor.id] = set(supervisor.ports)
        if change.port not in self.ports[supervisor.id]:
            raise InputError("port", f"{change.supervisor} has no port {change.port}")
        self.workers.pop((change.supervisor, change.port), None)

    def put_supervisor(self, change: ops.PutSupervisor) -> None:
        new = change.supervisor
        validation.check_supervisor(new, "supervisor")
        for port in set(self.supervisors.get(new.id, new).ports) - set(new.ports):
            self.workers.pop((new.id, port), None)
        self.supervisors[new.id] = new
        self.ports.pop(new.id, None)

    def remove_supervisor(self, change: ops.RemoveSupervisor) -> None:
        for port in _existing(self.supervisors, change.id, "supervisor").ports:
            self.workers.pop((change.id, port), None)
        del self.supervisors[change.id]

    def close_host(self, change: ops.CloseHost) -> None:
        validation.check_name(change.host, "host")
        self.closed[change.host] = change.kind

    def open_host(self, change: ops.OpenHost) -> None:
        validation.check_name(change.host, "host")
        self.closed.pop(change.host, None)

    def repack(self, change: ops.Repack) -> None:
        others = [one for one in self.base.repacks or () if one.topology != change.topology]
        if change.moves:
            if self.base.scheduler == "multitenant":
                raise InputError("op", "only the resource-aware scheduler repacks")
            _existing(self.topologies, change.topology, "topology", "topology")
            self._check_moves(change)
            others.append(Repack(change.topology, change.moves))
        self.base = replace(self.base, repacks=others)

    def _check_moves(self, change: ops.Repack) -> None:
        seen = set()
        for index, move in enumerate(change.moves):
            path, slot = f"moves[{index}]", (move.supervisor, move.port)
            if slot not in self.workers or not move.is_of(self.workers[slot]):
                raise InputError(path, f"there is no such worker in slot {move.supervisor}:{move.port}")
            if slot in seen:
                raise InputError(path, f"the worker in slot {move.supervisor}:{move.port} is moved twice")
            if _existing(self.supervisors, move.to, "supervisor", f"{path}.to").id == move.supervisor:
                raise InputError(f"{path}.to", f"the worker is on {move.to} already")
            if move.topology == change.topology:
                raise InputError(f"{path}.topology", "a repack moves the workers of other topologies")
            seen.add(slot)

    def set_settings(self, change: ops.SetSettings) -> None:
        settings = replace(self.base.settings, **change.given(without="scheduler"))
        validation.check_settings(settings, "")
        scheduler = change.given().get("scheduler", self.base.scheduler)
        self.base = replace(self.base, settings=settings, scheduler=scheduler)

    def _workers_of(self, topology: str) -> list[Worker]:
        return [w for w in self.by_topology.get(topology, ()) if (w.supervisor, w.port) in self.workers]

    def _stop(self, worker: Worker) -> None:
        del self.workers[worker.supervisor, worker.port]

    def _stop_outdated_workers(self, old: Topology, new: Topology) -> None:
        """A worker goes on only if it could have been started just so from the new definition."""
        same_rules = all(getattr(old, rule) == getattr(new, rule) for rule in WORKER_RULES)
        if new.round_robin and self.base.scheduler == "resource-aware":
            same_rules &= old.round_robin and old.isolated_nodes == new.isolated_nodes
        if same_rules and old.components == new.components:
            return
        shapes = {c.id: _shape(c) for c in old.components}
        room = Counter({c.id: c.executors for c in new.components if shapes.get(c.id) == _shape(c)})
        for worker in sorted(self._workers_of(old.id), key=lambda w: (w.supervisor, w.port)):
            if same_rules and all(count <= room[name] for name, count in worker.executors.items()):
                room.subtract(worker.executors)
            else:
                self._stop(worker)

    def _leave_revocable_capacity(self) -> None:
        """Work that is no longer best-effort may not stay on capacity that can be taken back."""
        ordinary = [w for w in self.workers.values() if not self.topologies[w.topology].best_effort]
        charges = charge_workers(self.topologies.values(), ordinary, self.base.settings.min_worker_cpu)
        cpu: Counter[str] = Counter()
        memory: Counter[str] = Counter()
        for worker, charge in zip(ordinary, charges, strict=True):
            cpu[worker.supervisor] += charge[0]
            memory[worker.supervisor] += charge[1]
        for worker in ordinary:
            own = self.supervisors[worker.supervisor]
            over = cpu[own.id] > milli(own.cpu) or memory[own.id] > milli(own.memory)
            if over and worker.topology in self.made_ordinary:
                self._stop(worker)
