"""A lease gives a row's work to one process at a time, and to another if that process dies.

Each step is one conditional UPDATE, so the database settles every race.
"""

import uuid
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.apps import apps
from django.db import models
from django.db.models import Q, QuerySet
from django.utils import timezone


class Leased(models.Model):
    lease = models.UUIDField(null=True)
    lease_expires = models.DateTimeField(null=True)

    class Meta:
        abstract = True


Row = TypeVar("Row", bound=Leased)


def is_free(now: datetime) -> Q:
    """An expired lease may be claimed. Until it is, its holder may still renew or release it."""
    return Q(lease=None) | Q(lease_expires__lte=now)


def claim(row: QuerySet[Row], length: timedelta, now: datetime, **values: Any) -> QuerySet[Row] | None:
    """None unless the row is free. Otherwise a query that finds it for as long as this lease is on it.

    `row` must have no join: PostgreSQL rechecks a waiting UPDATE's conditions only on the table it changes.
    """
    lease = uuid.uuid4()
    if not row.filter(is_free(now)).update(lease=lease, lease_expires=now + length, **values):
        return None
    return row.model._default_manager.filter(lease=lease)


def renew(held: QuerySet[Row], length: timedelta, **values: Any) -> bool:
    """Whether the lease was still held. If it was not, `values` are not written either."""
    return bool(held.update(lease_expires=timezone.now() + length, **values))


def release(held: QuerySet[Row], **values: Any) -> bool:
    """Answers as `renew` does. Given any other query, it takes the rows from whoever holds them."""
    return bool(held.update(lease=None, lease_expires=None, **values))


def release_every_lease() -> None:
    """For a process that knows that no other is running."""
    for model in apps.get_models():
        if issubclass(model, Leased):
            release(model._default_manager.all())
