from datetime import UTC, datetime

from benchmarks.faults.client import Client
from benchmarks.faults.clusters import HOSTS, MANAGED, SANDBOX, Json
from benchmarks.faults.nimbus import Nimbus
from benchmarks.rig.product import Product

MAX_HOSTS = 2
OUT = ("draining", "ready", "returning")


class Patcher(Client):
    """Drives one maintenance after another, as the playbook does. Without a Nimbus, in the sandbox."""

    def __init__(self, product: Product, nimbus: Nimbus | None, seed: int) -> None:
        super().__init__(product, MANAGED if nimbus else SANDBOX, seed)
        self.nimbus = nimbus
        self.finished: dict[int, set[str]] = {}  # by maintenance: the hosts whose report was acknowledged
        self._job: int | None = None

    def step(self) -> None:
        if self._job is None:
            self._begin()
        elif progress := self.ask("GET", f"maintenances/{self._job}/"):
            self._follow(progress)

    def _begin(self) -> None:
        request = {"hosts": HOSTS, "max_hosts": MAX_HOSTS, "max_restarting": 0.5}
        job = self.ask("POST", "maintenances/", request)
        if not job and (page := self.ask("GET", "maintenances/")):  # an unanswered request may have begun it
            job = next((job for job in page["results"] if not job["ended_at"]), None)
        if job:
            self._job = job["id"]
            self.finished[job["id"]] = set()

    def _follow(self, progress: Json) -> None:
        if sum(progress["counts"][state] for state in OUT) > MAX_HOSTS:
            self.failures.append(f"{self.name} saw too many hosts out: {progress['counts']}")
        if progress["ended_at"]:
            self._job = None
        if workers := progress["restarting"]:
            self._report_as_working(workers)
        if hosts := progress["ready"]:
            self._reboot(hosts)
            if self.ask("POST", f"maintenances/{progress['id']}/finished/", {"hosts": hosts}):
                self.finished[progress["id"]].update(hosts)

    def _reboot(self, hosts: list[str]) -> None:
        if not self.nimbus:
            return
        for host in hosts:
            if any(worker["supervisor"] == host for worker in self.nimbus.workers):
                self.failures.append(f"{host} was offered as ready while Nimbus had workers on it")
            else:
                self.nimbus.reboot(host)

    def _report_as_working(self, workers: list[Json]) -> None:
        """As the reporter in each of them would."""
        now = datetime.now(UTC).isoformat()
        report = {"at": now, "started_at": now, "seconds": 1, "ready": True}
        samples = [report | {key: w[key] for key in ("topology", "supervisor", "port")} for w in workers]
        self.send("POST", "measurements/", {"samples": samples})
