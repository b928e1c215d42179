"""All of a trial's clients, and what they saw."""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from benchmarks import plugin
from benchmarks.faults import checks, database
from benchmarks.faults.client import Client
from benchmarks.faults.clusters import CLUSTERS, MANAGED, SANDBOX, Json, starting_snapshot
from benchmarks.faults.editor import Edit, Editor
from benchmarks.faults.nimbus import Nimbus
from benchmarks.faults.patcher import Patcher
from benchmarks.faults.record import Record, read_record
from benchmarks.faults.sampler import SAMPLES_IN_A_BATCH, Batch, Sampler
from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import Product

# Longer than the longest lease that a fault can orphan, which is a roll-up's two minutes.
PATIENCE_SECONDS = 240


@dataclass
class Evidence:
    """Of one cluster: what was seen to happen, and the product's record of it."""

    edits: list[Edit]
    evictions: Counter[str]
    workers: list[Json]
    finished: dict[int, set[str]]
    batches: list[Batch]
    record: Record

    def failures(self) -> Iterator[str]:
        yield from checks.edit_failures(self.edits, self.record)
        yield from checks.reservation_failures(self.edits, self.record)
        yield from checks.eviction_failures(self.evictions, self.record)
        yield from checks.sample_failures(self.batches, self.record)
        yield from checks.maintenance_failures(self.finished, self.record)
        yield from checks.layout_failures(self.record)
        yield from checks.round_failures(self.workers, self.record)

    def counts(self) -> dict[str, int]:
        return {
            "edits sent": len(self.edits),
            "edits acknowledged": sum(edit.acknowledged for edit in self.edits),
            "evictions": self.evictions.total(),
            "reservations begun and ended": len(self.record.reservations),
            "hosts patched": sum(map(len, self.finished.values())),
            "samples acknowledged": SAMPLES_IN_A_BATCH * sum(batch.acknowledged for batch in self.batches),
        }


class Workload:
    def __init__(self, product: Product, seed: int) -> None:
        self.product, self.random = product, random.Random(seed)
        product.api.post("clusters/", json=starting_snapshot(SANDBOX)).raise_for_status()
        self.nimbus = Nimbus(product, plugin.manage(product, MANAGED, {}).read_text(), seed)
        with database.connected(product) as connection:
            database.count_evictions_from_now(connection)
        self.editors = {name: Editor(product, name, seed) for name in CLUSTERS}
        self.patchers = {SANDBOX: Patcher(product, None, seed), MANAGED: Patcher(product, self.nimbus, seed)}
        self.sampler = Sampler(product, seed)
        self.people: list[Client] = [*self.editors.values(), *self.patchers.values(), self.sampler]
        self.clients = [*self.people, self.nimbus]

    def start(self) -> None:
        for client in self.clients:
            client.start()
        self.wait_for_recovery()

    def stop(self) -> None:
        for client in self.clients:
            client.stop()

    def hurry(self) -> None:
        """So that Nimbus and two others are at work when a fault comes. A fault times its own edit."""
        others = [client for client in self.people if client is not self.editors[SANDBOX]]
        for client in (self.nimbus, *self.random.sample(others, 2)):
            client.hurry()

    def wait_for_recovery(self) -> None:
        """Until one more edit has been acknowledged and planned, and Nimbus has had a new plan."""
        editor = self.editors[SANDBOX]
        answered, applied = len(editor.edits) - editor.sending.is_set(), self.nimbus.plans_applied
        self._urge(editor, lambda: any(e.acknowledged for e in editor.edits[answered:]), "an edit")
        self._urge(self.nimbus, lambda: self.nimbus.plans_applied > applied, "a plan for Nimbus")
        self._wait_for_round(SANDBOX)

    def settle(self) -> None:
        """Ends the work, and waits until the product has done and recorded all that it owes."""
        self.nimbus.busy, self.nimbus.pause = False, (1, 2)
        for client in self.people:
            client.stop()
        for name in CLUSTERS:
            self._end_maintenance(name)
        with database.connected(self.product) as connection:
            self._wait(lambda: not database.unfinished_work(connection), "roll-ups and reservations to end")
        self._wait_for_round(SANDBOX)
        self._wait(self._nimbus_is_at_rest, "Nimbus's last rounds to be recorded")
        self.product.wait_until_healthy()

    def evidence(self) -> dict[str, Evidence]:
        with database.connected(self.product) as connection:
            evictions = {SANDBOX: database.sandbox_evictions(connection), MANAGED: self.nimbus.evictions}
        evidence = {}
        for name in CLUSTERS:
            batches = self.sampler.batches if name == MANAGED else []
            record = read_record(self.product, name, {str(batch.start.date()) for batch in batches})
            workers = self.nimbus.workers if name == MANAGED else record.snapshot["workers"]
            edits, finished = self.editors[name].edits, self.patchers[name].finished
            evidence[name] = Evidence(edits, evictions[name], workers, finished, batches, record)
        return evidence

    def _end_maintenance(self, name: str) -> None:
        for job in self.product.get(f"clusters/{name}/maintenances/")["results"]:
            if not job["ended_at"]:
                url = job["url"]
                self._wait(
                    lambda url=url: not self.product.get(url)["counts"]["returning"], "hosts to reopen"
                )
                if not self.product.get(url)["ended_at"]:
                    self.product.api.post(f"{url}cancel/").raise_for_status()

    def _nimbus_is_at_rest(self) -> bool:
        """A round that began after every edit was recorded, and it and the next changed nothing."""
        self._wait_for_round(MANAGED)
        state, applied = (self.nimbus.workers, self.nimbus.topologies), self.nimbus.plans_applied
        self.product.api.post(f"clusters/{MANAGED}/rounds/").raise_for_status()
        self._wait_for_round(MANAGED)
        self._urge(self.nimbus, lambda: self.nimbus.plans_applied > applied, "a plan for Nimbus")
        is_leaving = any(topology.get("status") for topology in state[1])
        return state == (self.nimbus.workers, self.nimbus.topologies) and not is_leaving

    def _wait_for_round(self, name: str) -> None:
        with database.connected(self.product) as connection:
            revision, _ = database.revisions(connection, name)
            self._wait(lambda: database.revisions(connection, name)[1] >= revision, f"a round of {name}")

    def _urge(self, client: Client, probe: Callable[[], bool], what: str) -> None:
        def done() -> bool:
            if not (found := probe()) and client.resting.is_set():
                client.hurry()
            return found

        self._wait(done, what)

    def _wait(self, probe: Callable[[], Any], what: str) -> Any:
        return wait_for(probe, what, seconds=PATIENCE_SECONDS, pause=0.3)
