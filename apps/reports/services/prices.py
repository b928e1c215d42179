"""A price never changes time that another has covered, so a cost that was billed stays what it was."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

from django.utils import timezone

from apps.clusters.errors import Conflict
from apps.clusters.history.steps import milliseconds, moment_of
from apps.clusters.models import Cluster
from apps.clusters.services.audit import audit_entry
from apps.clusters.store.locking import locked
from apps.clusters.times import is_date, parse_moment
from apps.engine.validation import InputError
from apps.reports.models import RATES, Price
from apps.reports.periods import DAY, QUARTER, local, midnight
from apps.reports.services.upkeep import EXACT_DAYS

UTC = ZoneInfo("UTC")


def set_price(
    *,
    cluster: Cluster,
    currency: str,
    rates: Mapping[str, Decimal | None],
    actor: str,
    effective_from: str = "",
    zone: ZoneInfo = UTC,
    now: datetime | None = None,
) -> Price:
    """Replaces any price for the same moment. No date, or today's, means now."""
    with locked(cluster):
        at = milliseconds(now or timezone.now())
        given = {name: rate for name, rate in rates.items() if rate is not None}
        price = Price(
            cluster=cluster,
            effective_from=start_of_price(cluster, effective_from, zone, moment_of(at)),
            currency=currency.upper(),
            author=actor,
            **given,
        )
        replaced = cluster.prices.filter(effective_from=price.effective_from).first()
        price.pk = replaced.pk if replaced else None
        price.save()
        _audit(price, "set_price", actor, at, before=replaced, after=price)
        return price


def start_of_price(cluster: Cluster, text: str, zone: ZoneInfo, now: datetime) -> datetime:
    """When a price that is asked for from `text` would take effect. Raises InputError."""
    at = milliseconds(now)
    asked = parse_moment(text, zone, "effective_from") if text else at
    if asked >= at:
        return moment_of(asked)
    first = cluster.prices.order_by("effective_from").first()
    priced = first and first.effective_from <= moment_of(asked)
    if asked == midnight(local(at, zone).date(), zone) and (priced or is_date(text)):
        return moment_of(at)
    if first and priced:
        since = f"{first.effective_from.astimezone(zone):%Y-%m-%d %H:%M} {zone}"
        raise InputError(
            "effective_from",
            f"must not be in the past that has a price, which began on {since}; leave it out for now",
        )
    # Older history has exact totals only at quarter-hours.
    return moment_of(asked - asked % QUARTER if asked < at - EXACT_DAYS * DAY else asked)


def withdraw_price(*, cluster: Cluster, price: Price, actor: str) -> None:
    with locked(cluster):
        now = timezone.now()
        if price.effective_from <= now:
            raise Conflict(
                "This price has taken effect, so it stays. Set a new one to replace it from now on."
            )
        _audit(price, "withdraw_price", actor, milliseconds(now), before=price, after=None)
        price.delete()


def _audit(
    price: Price, action: str, actor: str, at: int, *, before: Price | None, after: Price | None
) -> None:
    old, new = (
        side and {name: getattr(side, name) for name in ("currency", *RATES)} for side in (before, after)
    )
    target = price.effective_from.isoformat(timespec="seconds")
    entry = audit_entry(
        cluster=price.cluster, actor=actor, action=action, target=target, before=old, after=new
    )
    entry.at = moment_of(at)
    entry.save()
