from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from benchmarks.faults.client import Client
from benchmarks.faults.clusters import HOSTS, MANAGED, PORTS
from benchmarks.rig.product import Product

STEP = timedelta(minutes=5)  # of the measured history
SAMPLES_IN_A_BATCH = 4
MOST_CPU = 100  # the history keeps 13 bits of a sum, so up to this it must be exact


@dataclass
class Batch:
    start: datetime
    cpu: int  # of each sample
    acknowledged: bool = False


class Sampler(Client):
    """Each batch has five minutes of the past to itself, so the history shows how often it was counted.

    A third of the requests repeat the last batch, whether or not that was acknowledged.
    """

    def __init__(self, product: Product, seed: int) -> None:
        super().__init__(product, MANAGED, seed)
        self.batches: list[Batch] = []
        self._first = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0) - timedelta(
            days=300
        )

    def step(self) -> None:
        if not self.batches or self.random.random() > 1 / 3:
            self.batches.append(
                Batch(self._first + STEP * len(self.batches), self.random.randint(1, MOST_CPU))
            )
        batch = self.batches[-1]
        sample = {"at": (batch.start + STEP).isoformat(), "seconds": STEP.seconds, "cpu": batch.cpu}
        samples = [
            sample | {"topology": f"measured-{n % 2}", "supervisor": HOSTS[n], "port": PORTS[0]}
            for n in range(SAMPLES_IN_A_BATCH)
        ]
        if self.ask("POST", "measurements/", {"samples": samples}):
            batch.acknowledged = True
