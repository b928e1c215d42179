"""What a smaller request is worth. It is an estimate: bills go by requests, never by measurements."""

from decimal import Decimal

from django.utils import timezone
from msgspec import Struct

from apps.clusters.models import Cluster, Topology
from apps.engine.accounting import Amounts
from apps.reports.models import Price
from apps.reports.selectors.prices import price_at

MONTH_HOURS = 730
CENT = Decimal("0.01")


class Money(Struct):
    currency: str
    monthly: Decimal  # for 730 hours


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
