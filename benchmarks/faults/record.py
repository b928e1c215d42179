"""What the product says, through its API, of a cluster after a trial."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from benchmarks.faults.clusters import Json
from benchmarks.rig.product import Product


@dataclass
class Record:
    snapshot: Json
    audit: list[Json]  # oldest first, as are the rounds
    rounds: list[Json]
    reservations: list[Json]
    maintenances: list[Json]  # each with its hosts
    delivery: list[Json]
    measured: dict[datetime, tuple[float, float]]  # by five minutes: the workers that reported, and their CPU

    @property
    def events(self) -> list[Json]:
        return [event for record in self.rounds for event in record["events"]]

    def audited(self, action: str) -> list[Json]:
        return [entry for entry in self.audit if entry["action"] == action]


def read_record(product: Product, cluster: str, measured_days: set[str]) -> Record:
    route = f"clusters/{cluster}/"
    yesterday = datetime.now(UTC).date() - timedelta(days=1)
    return Record(
        snapshot=product.get(f"{route}snapshot/"),
        audit=_rows(product, f"{route}audit/?ordering=id"),
        rounds=_rows(product, f"{route}rounds/?ordering=id"),
        reservations=_rows(product, f"{route}reservations/?"),
        maintenances=[product.get(job["url"]) for job in _rows(product, f"{route}maintenances/?")],
        delivery=_rows(product, f"{route}reports/delivery/?from={yesterday}"),
        measured={at: found for day in measured_days for at, found in _measured(product, route, day).items()},
    )


def _rows(product: Product, route: str) -> list[Json]:
    rows, url = [], f"{route}&page_size=1000"
    while url:
        page = product.get(url)
        rows += page["results"]
        url = page["next"]
    return rows


def _measured(product: Product, route: str, day: str) -> dict[datetime, tuple[float, float]]:
    """A day at a time, since a longer range has longer intervals."""
    history = product.get(f"{route}measurements/?from={day}&to={day}T23:59")["history"]
    figures = (history["figures"].get(name, []) for name in ("workers", "cpu"))
    steps = zip(history["at"], *figures, strict=True)
    return {datetime.fromisoformat(at): (workers, cpu) for at, workers, cpu in steps if workers}
