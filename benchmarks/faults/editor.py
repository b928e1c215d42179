import random
import threading
from dataclasses import dataclass
from typing import Any

import httpx

from benchmarks.rig.product import Product

Json = dict[str, Any]
CLUSTER = "clusters/faults/"
TENANTS = [f"tenant-{n}" for n in range(5)]
HOSTS = [f"host-{n}" for n in range(120)]
MOST_TOPOLOGIES = 30
MOST_EDITS = 50_000


@dataclass
class Edit:
    note: str
    changes: list[Json]
    status: int | None  # None if no answer came


def starting_snapshot() -> Json:
    """Too small for all that is submitted, so that rounds evict."""
    shape = {"ports": list(range(6700, 6708)), "cpu": 800, "memory": 16384}
    supervisors = [{"id": host, "host": host, "rack": f"r{n % 3}", **shape} for n, host in enumerate(HOSTS)]
    return {"format": 1, "name": "faults", "supervisors": supervisors}


class Editor(threading.Thread):
    """Sends one edit after another. Each sets a guarantee to a new value, so each must leave an audit row."""

    def __init__(self, product: Product, seed: int) -> None:
        super().__init__(daemon=True)
        self.api, self.random = product.api, random.Random(seed)
        self.edits: list[Edit] = []
        self.live: list[str] = []
        self.stopping = threading.Event()

    def run(self) -> None:
        for number in range(MOST_EDITS):
            if self.stopping.wait(self.random.uniform(0.05, 0.25)):
                return
            cpu = self.random.randrange(40_000) + number / 1000
            guarantee = {
                "op": "set_guarantee",
                "tenant": self.random.choice(TENANTS),
                "cpu": cpu,
                "memory": number,
            }
            edit = Edit(f"edit {number}", [guarantee, self._change(number)], None)
            self.edits.append(edit)
            try:
                edit.status = self.api.post(
                    CLUSTER + "changes/", json={"changes": edit.changes, "note": edit.note}
                ).status_code
            except httpx.TransportError:
                continue
            if edit.changes[1]["op"] == "submit" and edit.status < 300:
                self.live.append(f"t{number}")

    def _change(self, number: int) -> Json:
        choose, kind = self.random.choice, self.random.random()
        if kind < 0.2:
            return choose([{"op": "close_host", "as": "blacklist"}, {"op": "open_host"}]) | {
                "host": choose(HOSTS[:10])
            }
        if kind < 0.4 and self.live:
            return {"op": "edit_topology", "id": choose(self.live), "priority": self.random.randrange(30)}
        if len(self.live) >= MOST_TOPOLOGIES:
            return {"op": "kill", "id": self.live.pop(self.random.randrange(len(self.live)))}
        components = [
            {"id": "read", "executors": self.random.randint(1, 20), "cpu": 50},
            {
                "id": "work",
                "executors": self.random.randint(5, 70),
                "cpu": choose([50, 100, 200]),
                "inputs": ["read"],
            },
        ]
        return {
            "op": "submit",
            "topology": {"id": f"t{number}", "owner": choose(TENANTS), "components": components},
        }
