"""What a smaller request is worth. It is an estimate: bills go by requests, never by measurements."""

from decimal import Decimal

from django.utils import timezone
from msgspec import Struct, structs

from apps.clusters.models import Cluster, Topology
from apps.engine.accounting import Amounts
from apps.reports.models import Price
from apps.reports.selectors.prices import price_at
from apps.scheduling.analysis.effects import Effect
from apps.scheduling.analysis.savings import Savings, TopologySaving

MONTH_HOURS = 730
RANKINGS = ("cpu", "memory", "money")
CENT = Decimal("0.01")


class Money(Struct):
    currency: str
    monthly: Decimal  # for 730 hours


class PricedSaving(TopologySaving, kw_only=True):
    money: Money | None  # null if no price is in effect


class PricedSavings(Struct, kw_only=True):
    """`saving`, `money` and `started` are what all the counted advice together would bring."""

    saving: Amounts
    money: Money | None
    started: list[Effect]
    evicted: list[Effect]
    running: int
    unmeasured: int
    results: list[PricedSaving]


def priced(cluster: Cluster, savings: Savings, *, by: str) -> PricedSavings:
    """The largest first, `by` one of RANKINGS."""
    price, topologies = price_now(cluster), {row.key: row for row in cluster.topologies.defer("spec")}
    rows = [
        PricedSaving(**structs.asdict(row), money=money_saved(price, topologies[row.topology], row.saving))
        for row in savings.topologies
        if row.topology in topologies
    ]
    rows.sort(key=lambda row: (_size(row, by), row.saving.cpu), reverse=True)
    monthly = sum((row.money.monthly for row in rows if row.money and row.counted), Decimal("0.00"))
    return PricedSavings(
        saving=savings.total,
        money=Money(price.currency, monthly) if price else None,
        started=savings.started,
        evicted=savings.evicted,
        running=savings.running,
        unmeasured=savings.unmeasured,
        results=rows,
    )


def _size(row: PricedSaving, by: str) -> float:
    if by == "money":
        return float(row.money.monthly) if row.money else 0
    return row.saving.cpu if by == "cpu" else row.saving.memory


def price_now(cluster: Cluster) -> Price | None:
    return price_at(cluster, timezone.now())


def money_saved(price: Price | None, topology: Topology, saving: Amounts) -> Money | None:
    """At the rates of the classes of capacity that the topology uses now, each in proportion."""
    if price is None:
        return None
    hourly = Decimal(0)
    for resource, unit, size in (("cpu", "core", 100), ("memory", "gib", 1024)):
        used = {name: Decimal(getattr(amounts, resource)) for name, amounts in topology.classes.items()}
        if not any(used.values()):
            used = {"revocable" if topology.best_effort else "guaranteed": Decimal(1)}
        rate = sum(price.rate(f"{name}_{unit}_hour") * part for name, part in used.items()) / sum(
            used.values()
        )
        hourly += Decimal(rate) * Decimal(getattr(saving, resource)) / size
    return Money(price.currency, (hourly * MONTH_HOURS).quantize(CENT))
