"""The faults. Each starts again only what it killed, as a process supervisor would."""

import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from typing import NamedTuple

import psutil

from benchmarks.faults.database import connected, sandbox_lease
from benchmarks.faults.editor import Editor
from benchmarks.faults.nimbus import Nimbus
from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import Product

LEASE_SECONDS = 2
WORKERS = ("rounds-1", "rounds-2")
AIMING_SECONDS = 4  # after these, a fault that waits for its moment goes ahead without it


class Kind(NamedTuple):
    weight: int  # a Python process costs the most to start, so those are killed least often
    inject: Callable[[], None]


class Injuries:
    def __init__(
        self, product: Product, editor: Editor, nimbus: Nimbus, seed: int, longest_freeze: float
    ) -> None:
        self.product, self.processes, self.random = product, product.processes, random.Random(seed)
        self.editor, self.nimbus, self.longest_freeze = editor, nimbus, longest_freeze
        self.caught: Counter[str] = Counter()  # what was in flight when a fault came
        self.kinds = self._of_one_process() if "serve" in self.processes else self._of_many_processes()

    def schedule(self, faults: int) -> list[str]:
        """Each kind in turn, and then those of more weight again, in a random order."""
        heaviest = max(kind.weight for kind in self.kinds.values())
        cycle = [name for turn in range(heaviest) for name, kind in self.kinds.items() if kind.weight > turn]
        schedule = [cycle[number % len(cycle)] for number in range(faults)]
        self.random.shuffle(schedule)
        return schedule

    def _of_one_process(self) -> dict[str, Kind]:
        return {
            "kill serve": Kind(1, partial(self._restart, "serve")),
            "kill serve in mid-round": Kind(1, partial(self._kill_in_mid_round, "serve")),
            "kill serve while SQLite is locked": Kind(1, partial(self._kill_during, self._locked, "serve")),
            "freeze serve": Kind(9, partial(self._freeze, self.processes["serve"].frozen)),
            "lock SQLite": Kind(4, partial(self._freeze, self._locked)),
        }

    def _of_many_processes(self) -> dict[str, Kind]:
        frozen = {name: process.frozen for name, process in self.processes.items()}
        return {
            "kill web": Kind(1, partial(self._restart, "web")),
            "kill web while PostgreSQL is frozen": Kind(
                1, partial(self._kill_during, frozen["postgres"], "web")
            ),
            "kill workers in mid-round": Kind(1, partial(self._kill_in_mid_round, *WORKERS)),
            "kill beat": Kind(1, partial(self._restart, "beat")),
            "restart Redis empty": Kind(5, partial(self._restart, "redis")),
            "crash PostgreSQL": Kind(6, partial(self._restart, "postgres")),
            "freeze web": Kind(3, partial(self._freeze, frozen["web"])),
            "freeze one web process": Kind(3, partial(self._freeze, self._one_web_process_frozen)),
            "freeze a worker past its lease": Kind(3, self._freeze_worker),
            "freeze beat": Kind(1, partial(self._freeze, frozen["beat"])),
            "freeze Redis": Kind(4, partial(self._freeze, frozen["redis"])),
            "freeze PostgreSQL": Kind(5, partial(self._freeze, frozen["postgres"])),
        }

    def _restart(self, name: str) -> None:
        self._wait_for_edit()
        self.processes[name].kill()
        time.sleep(self.random.uniform(0, 0.5))
        self.processes[name].start()

    def _freeze(self, frozen: Callable[[], AbstractContextManager[None]]) -> None:
        self._wait_for_edit()
        with frozen():
            time.sleep(self._freeze_seconds(at_least=0.5))

    def _kill_during(self, outage: Callable[[], AbstractContextManager[None]], name: str) -> None:
        """Just after Nimbus has evicted by a plan that the database could not be told of."""
        self.nimbus.wants_eviction = True
        with outage():
            earlier = self.nimbus.evictions.total()
            self.nimbus.hurry()
            with suppress(TimeoutError):
                wait_for(
                    lambda: self.nimbus.evictions.total() > earlier, "an eviction", seconds=AIMING_SECONDS
                )
            self.processes[name].kill()
            self.caught["evictions not yet stored"] += self.nimbus.evictions.total() - earlier
        self.processes[name].start()

    def _kill_in_mid_round(self, *names: str) -> None:
        with connected(self.product) as database:
            lease = self._wait_for_round(database)
            for name in names:
                self.processes[name].kill()
            self.caught["rounds"] += bool(lease) and sandbox_lease(database) == lease
        for name in names:
            self.processes[name].start()

    def _freeze_worker(self) -> None:
        """If it held the lease, the other must take over, and this one then apply nothing."""
        with connected(self.product) as database:
            lease = self._wait_for_round(database)
            with self.processes[self.random.choice(WORKERS)].frozen():
                time.sleep(LEASE_SECONDS / 2)
                self.caught["rounds"] += bool(lease) and sandbox_lease(database) == lease
                time.sleep(self._freeze_seconds(at_least=LEASE_SECONDS))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with connected(self.product) as database:
            database.execute("BEGIN EXCLUSIVE")
            yield

    @contextmanager
    def _one_web_process_frozen(self) -> Iterator[None]:
        web = self.processes["web"].child
        assert web
        process = self.random.choice(psutil.Process(web.pid).children())
        process.suspend()
        try:
            yield
        finally:
            process.resume()

    def _freeze_seconds(self, *, at_least: float) -> float:
        """One in ten may outlast the limits on a policy's age and on an idle transaction."""
        longest = self.longest_freeze if self.random.random() < 0.1 else min(3, self.longest_freeze)
        return self.random.uniform(at_least, max(at_least, longest))

    def _wait_for_edit(self) -> None:
        self.editor.hurry()
        self.editor.sending.wait(AIMING_SECONDS)
        time.sleep(self.random.uniform(0, 0.15))
        self.caught["edits"] += self.editor.sending.is_set()

    def _wait_for_round(self, database: object) -> object:
        """Its lease, or None."""
        stale = sandbox_lease(database)
        self.editor.hurry()

        def claimed() -> object:
            return (lease := sandbox_lease(database)) != stale and lease

        with suppress(TimeoutError):
            lease = wait_for(claimed, "a round", seconds=AIMING_SECONDS, pause=0.005)
            time.sleep(self.random.uniform(0, 0.03))
            return lease
        return None
