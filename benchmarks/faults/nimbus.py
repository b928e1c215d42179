"""Nimbus and its plug-in, simulated. It shares no code with the server, and speaks to it over HTTP."""

import time
from collections import Counter

import httpx

from benchmarks.checker.layout import Layout
from benchmarks.faults.client import Client
from benchmarks.faults.clusters import (
    HOST_CPU,
    MANAGED,
    MOST_TOPOLOGIES,
    PORTS,
    Json,
    random_topology,
    starting_snapshot,
)
from benchmarks.rig.product import Product

TIMEOUT_SECONDS = 3  # the plug-in's
REBOOT_SECONDS = 3


class Nimbus(Client):
    """It calls in each round, though the last one failed."""

    pause = (3.0, 10.0)

    def __init__(self, product: Product, token: str, seed: int) -> None:
        super().__init__(product, MANAGED, seed)
        # A new connection for each call, so that any web process may take it.
        self.api = product.client(
            "/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            limits=httpx.Limits(max_keepalive_connections=0),
        )
        self.api.timeout = httpx.Timeout(TIMEOUT_SECONDS)
        self.topologies: list[Json] = []
        self.workers: list[Json] = []
        self.evictions: Counter[str] = Counter()  # by topology, counted from the workers that it stopped
        self.plans_applied = self.fallbacks = 0
        self.busy = True  # whether topologies are submitted and killed
        self.wants_eviction = False
        self._submitted_at: dict[str, float] = {}
        self._back_at: dict[str, float] = {}  # by host
        self._closed_hosts: list[str] = []
        self._query: Json = {}

    def reboot(self, host: str) -> None:
        self._back_at[host] = time.monotonic() + REBOOT_SECONDS

    def step(self) -> None:
        if self.plans_applied:  # workers in the server's first snapshot have no recorded start
            self._submit_and_kill()
        snapshot = self._snapshot()
        reply = self.ask("POST", f"exchange/?{httpx.QueryParams(self._query)}", snapshot)
        if reply:
            self._closed_hosts = reply["policy"]["closed_hosts"]
            self._apply(snapshot, reply["plan"]["workers"])
            self._query = {"applied": reply["digest"]} if reply.get("digest") else {}
        else:
            self._fall_back(snapshot)
            rounds = self._query.get("fallback_rounds", 0) + 1
            self._query |= {"fallback": "the server did not answer", "fallback_rounds": rounds}

    def _submit_and_kill(self) -> None:
        """A killed topology stays for a round or so, and then goes with its workers."""
        gone = {t["id"] for t in self.topologies if t.get("status") and self.random.random() < 0.7}
        self.topologies = [t for t in self.topologies if t["id"] not in gone]
        self.workers = [w for w in self.workers if w["topology"] not in gone]
        alive = [t for t in self.topologies if not t.get("status")]
        if not self.busy or not (self.wants_eviction or self.random.random() < 0.5):
            return
        if len(alive) >= MOST_TOPOLOGIES and not self.wants_eviction:
            for topology in self.random.sample(alive, len(alive) - MOST_TOPOLOGIES + 1):
                topology["status"] = "killed"
            return
        topology = random_topology(self.random, f"t{len(self._submitted_at)}")
        if self.wants_eviction:
            topology["priority"], topology["components"][1]["executors"] = 0, 12
        self._submitted_at[topology["id"]] = time.monotonic()
        self.topologies.append(topology)
        self.wants_eviction = False

    def _snapshot(self) -> Json:
        snapshot, now = starting_snapshot(MANAGED), time.monotonic()
        return snapshot | {
            "supervisors": [s for s in snapshot["supervisors"] if self._back_at.get(s["host"], 0) <= now],
            "topologies": [t | {"uptime": int(now - self._submitted_at[t["id"]])} for t in self.topologies],
            "workers": self.workers,
        }

    def _apply(self, snapshot: Json, workers: list[Json]) -> None:
        before, after = Layout(snapshot, self.workers), Layout(snapshot, workers)
        self.failures += [
            f"Nimbus got a plan that puts {host} over its {resource}"
            for host, own in after.on.items()
            for resource in after.overdrawn(host, own)
        ]
        killed = {topology["id"] for topology in self.topologies if topology.get("status")}
        self.evictions.update(before.running() - after.running() - killed)
        self.workers = workers
        self.plans_applied += 1

    def _fall_back(self, snapshot: Json) -> None:
        """Starts whole topologies in the free room of open hosts, and evicts nobody."""
        hosts = [s["id"] for s in snapshot["supervisors"] if s["host"] not in self._closed_hosts]
        for topology in self.topologies:
            if not (topology.get("status") or any(w["topology"] == topology["id"] for w in self.workers)):
                self.workers = self._with_started(topology, hosts) or self.workers
        self.fallbacks += 1

    def _with_started(self, topology: Json, hosts: list[str]) -> list[Json] | None:
        """All workers, with one more for each of its executors. None if it does not fit."""
        cpu = {(t["id"], c["id"]): c["cpu"] for t in self.topologies for c in t["components"]}
        workers = list(self.workers)

        def free_port(host: str, needed: float) -> int | None:
            own = [w for w in workers if w["supervisor"] == host]
            used = sum(cpu[w["topology"], name] * n for w in own for name, n in w["executors"].items())
            free = set(PORTS) - {w["port"] for w in own}
            return min(free) if free and used + needed <= HOST_CPU else None

        for part in (c for c in topology["components"] for _ in range(c["executors"])):
            slots = ({"supervisor": h, "port": port} for h in hosts if (port := free_port(h, part["cpu"])))
            if not (slot := next(slots, None)):
                return None
            workers.append({"topology": topology["id"], **slot, "executors": {part["id"]: 1}})
        return workers
