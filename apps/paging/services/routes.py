"""Making, changing, testing and deleting routes."""

import uuid
from typing import Any

from django.db import IntegrityError, transaction
from django.utils import timezone

from apps.clusters.database import batches
from apps.clusters.errors import Conflict
from apps.clusters.models import Cluster
from apps.clusters.services.audit import audit_entry
from apps.engine.validation import InputError
from apps.paging import sending
from apps.paging.addresses import PAGERDUTY, SERVICE_OF, service_name
from apps.paging.messages import FOR_TENANTS, Message, kind_label
from apps.paging.models import Route
from apps.paging.selectors.matching import Matcher
from apps.paging.services.delivery import record

MOST_ROUTES = 200
FILTERS = ("cluster_name", "kinds", "tenant", "sandboxes")


def save_route(*, route: Route | None, actor: str, address: str = "", **values: Any) -> Route:
    """`values` are its name and FILTERS. What is left out stays as it is, and so does an empty address."""
    service = service_name(address) if address or not route else ""
    try:
        with transaction.atomic():
            saved = _locked(route) if route else Route()
            before = _audited(saved) if route else None
            moved = bool(address) and address != saved.address
            for name, value in values.items():
                setattr(saved, name, sorted(set(value)) if name == "kinds" else value)
            _check(saved, before)
            if moved:
                saved.address, saved.service, saved.retry_at = address, service, None
            if moved or _audited(saved) != before:
                saved.changed_at = timezone.now()
                saved.save()
                _drop_unheard(saved, moved=moved)
                note = "The address was changed." if moved and route else ""
                _audit(saved, "save_route", actor, before=before, after=_audited(saved), note=note)
            return saved
    except IntegrityError:
        raise InputError("name", "another route has this name") from None


def delete_route(*, route: Route, actor: str) -> None:
    with transaction.atomic():
        route = _locked(route)
        _audit(route, "delete_route", actor, before=_audited(route))
        route.delete()


def send_test(*, route: Route, actor: str) -> str:
    """Waits for the service. Returns why it failed, or nothing."""
    _audit(route, "test_route", actor)
    body = f"{actor} is testing the route {route.name}. Nothing is wrong."
    message = Message("[Fairweather] Test", body, uuid.uuid4().hex)
    outcome = sending.send(route.address, message)
    if outcome.sent and route.service == SERVICE_OF[PAGERDUTY]:
        outcome = sending.send(route.address, message._replace(is_ending=True))
    record(Route.objects.filter(pk=route.pk, changed_at=route.changed_at), route, outcome)
    return outcome.failure


def _locked(route: Route) -> Route:
    if found := Route.objects.select_for_update().filter(pk=route.pk).first():
        return found
    raise Conflict("This route has been deleted.")


def _check(route: Route, before: dict[str, Any] | None) -> None:
    if not before and Route.objects.count() >= MOST_ROUTES:
        raise Conflict(f"There are already {MOST_ROUTES} routes, which is the limit.")
    for field in ("name", "tenant"):
        if not getattr(route, field).isprintable():
            raise InputError(field, "must be printable")
    cluster = Cluster.objects.filter(name=route.cluster_name).first()
    if not cluster and route.cluster_name not in ("", before and before["cluster"]):
        raise InputError("cluster", "there is no such cluster")
    if cluster and not cluster.traits.live and not route.sandboxes:
        raise InputError("sandboxes", f"{cluster.name} is a sandbox, so this route would hear nothing of it")
    if route.tenant and (others := [kind_label(kind) for kind in route.kinds if kind not in FOR_TENANTS]):
        raise InputError("tenant", f"a tenant's route cannot hear of: {', '.join(others)}")


def _drop_unheard(route: Route, *, moved: bool) -> None:
    """Whoever was told that an alert started is still told of its end, unless another may be listening."""
    under_way = route.deliveries.filter(done=False).select_related("alert")
    matcher = Matcher(route.changed_at)
    if not (moved or route.tenant):
        under_way = under_way.exclude(incident__announced=True)
    unheard = [delivery.pk for delivery in under_way if not matcher.hears(route, delivery.alert)]
    for batch in batches(unheard):
        route.deliveries.filter(pk__in=batch).delete()


def _audited(route: Route) -> dict[str, Any]:
    shown = {name: getattr(route, name) for name in ("name", "service", *FILTERS)}
    shown["cluster"] = shown.pop("cluster_name")
    return shown


def _audit(route: Route, action: str, actor: str, **values: Any) -> None:
    audit_entry(cluster=None, actor=actor, action=action, target=route.name, **values).save()
