"""The faults. Each starts again only what it killed, as a process supervisor would."""

import random
import signal
import sqlite3
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from typing import Any

import psycopg

from benchmarks.rig.processes import wait_for
from benchmarks.rig.product import Product

LEASE_SECONDS = 2
WORKERS = ("rounds-1", "rounds-2")


class Injuries:
    def __init__(self, product: Product, seed: int) -> None:
        self.product, self.processes, self.random = product, product.processes, random.Random(seed)
        self.leases_orphaned: Counter[str] = Counter()  # faults that did catch a round in flight

    def kinds(self) -> dict[str, Callable[[], None]]:
        if "serve" in self.processes:
            return {
                "kill serve in mid-round": lambda: self._kill_in_mid_round("serve"),
                "kill serve": lambda: self._restart("serve"),
            }
        return {
            "kill workers in mid-round": lambda: self._kill_in_mid_round(*WORKERS),
            "pause a worker past its lease": self._pause,
            "kill beat": lambda: self._restart("beat"),
            "kill web": lambda: self._restart("web"),
            "restart Redis empty": lambda: self._restart("redis"),
            "crash PostgreSQL": lambda: self._restart("postgres"),
        }

    def _restart(self, name: str) -> None:
        time.sleep(self.random.uniform(0, 0.3))
        self.processes[name].kill()
        time.sleep(self.random.uniform(0, 0.5))
        self.processes[name].start()

    def _kill_in_mid_round(self, *names: str) -> None:
        lease = self._wait_for_round()
        for name in names:
            self.processes[name].kill()
        self.leases_orphaned["killed"] += self._lease() == lease
        for name in names:
            self.processes[name].start()

    def _pause(self) -> None:
        """If the frozen worker held the lease, the other must take over, and the first then apply nothing."""
        sleeper = self.processes[self.random.choice(WORKERS)]
        lease = self._wait_for_round()
        sleeper.signal(signal.SIGSTOP)
        time.sleep(LEASE_SECONDS / 2)
        self.leases_orphaned["paused"] += self._lease() == lease
        time.sleep(LEASE_SECONDS * 1.5)
        sleeper.signal(signal.SIGCONT)

    def _wait_for_round(self) -> Any:
        with closing(self._connect()) as database:
            stale = _lease(database)
            lease = wait_for(lambda: (found := _lease(database)) != stale and found, "a round", pause=0.002)
        time.sleep(self.random.uniform(0, 0.03))
        return lease

    def _lease(self) -> Any:
        with closing(self._connect()) as database:
            return _lease(database)

    def _connect(self) -> Any:
        if url := self.product.environment.get("DATABASE_URL"):
            return psycopg.connect(url, autocommit=True)
        return sqlite3.connect(self.product.folder / "data/db.sqlite3", timeout=60)


def _lease(database: Any) -> Any:
    return database.execute("SELECT lease FROM clusters_cluster WHERE name = 'faults'").fetchall()[0][0]
