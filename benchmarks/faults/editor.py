import threading
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from benchmarks.faults.client import Client
from benchmarks.faults.clusters import HOSTS, MOST_TOPOLOGIES, SANDBOX, TENANTS, Json, random_topology
from benchmarks.rig.product import Product


@dataclass
class Edit:
    note: str
    changes: list[Json]
    status: int | None = None  # None if no answer came

    @property
    def acknowledged(self) -> bool:
        return self.status == 200

    @property
    def refused(self) -> bool:
        return self.status is not None and 400 <= self.status < 500


class Editor(Client):
    """Each edit sets a guarantee to a new value, so it must leave an audit row, and does one thing more."""

    def __init__(self, product: Product, cluster: str, seed: int) -> None:
        super().__init__(product, cluster, seed)
        self.submits = cluster == SANDBOX
        self.edits: list[Edit] = []
        self.sending = threading.Event()
        self._topologies: list[str] | None = []  # None after an edit whose outcome is unknown

    def step(self) -> None:
        if self._topologies is None and (page := self.ask("GET", "topologies/")):
            self._topologies = [topology["id"] for topology in page["results"]]
        number = len(self.edits)
        guarantee = {
            "op": "set_guarantee",
            "tenant": self.random.choice(TENANTS),
            "cpu": self.random.randrange(2500),
            "memory": 30_000 + number,
        }
        edit = Edit(f"edit {number}", [guarantee, self._change(number)])
        self.edits.append(edit)
        self.sending.set()
        if response := self.send("POST", "changes/", {"changes": edit.changes, "note": edit.note}):
            edit.status = response.status_code
        self.sending.clear()
        if self.submits and not edit.acknowledged:
            self._topologies = None

    def _change(self, number: int) -> Json:
        choose, kind, topologies = self.random.choice, self.random.random(), self._topologies
        if kind < (0.15 if self.submits else 0.5):
            return self._reservation()
        if kind < 0.25 or not self.submits or topologies is None:
            change = choose([{"op": "close_host", "as": "blacklist"}, {"op": "open_host"}])
            return change | {"host": choose(HOSTS[:2])}
        if kind < 0.35 and topologies:
            return {"op": "edit_topology", "id": choose(topologies), "priority": self.random.randrange(30)}
        if len(topologies) >= MOST_TOPOLOGIES:
            return {"op": "kill", "id": topologies.pop(self.random.randrange(len(topologies)))}
        topologies.append(f"t{number}")
        return {"op": "submit", "topology": random_topology(self.random, f"t{number}")}

    def _reservation(self) -> Json:
        starts = datetime.now(UTC) + timedelta(seconds=self.random.uniform(1, 4))
        ends = starts + timedelta(seconds=self.random.uniform(1, 6))
        terms = {"tenant": self.random.choice(TENANTS), "cpu": 1500, "memory": 8192}
        return {"op": "add_reservation", **terms, "starts": starts.isoformat(), "ends": ends.isoformat()}
