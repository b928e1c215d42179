"""Refuses a write to what a cluster's snapshot is made from, unless it is inside `writing` for that cluster.

Such a write would leave the derived columns, the history and every process's cached rows behind.
Migrations and the cascade from a deleted cluster do not pass through here.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from django.db import models

Row = TypeVar("Row", bound=models.Model)
_writable: ContextVar[int | None] = ContextVar("writable", default=None)  # a cluster's primary key


class OutsideWriting(RuntimeError):
    def __init__(self, model: type[models.Model]) -> None:
        super().__init__(f"This write to {model.__name__} must be inside `writing` for its cluster.")


@contextmanager
def writable(cluster_id: int) -> Iterator[None]:
    """Only `writing` may call this."""
    token = _writable.set(cluster_id)
    try:
        yield
    finally:
        _writable.reset(token)


def check_write(model: type[models.Model], cluster_ids: Iterable[int]) -> None:
    if any(cluster_id != _writable.get() for cluster_id in cluster_ids):
        raise OutsideWriting(model)


class GuardedRows(models.QuerySet[Row]):
    def bulk_create(self, objs: Iterable[Any], *args: Any, **options: Any) -> list[Row]:
        objs = list(objs)
        check_write(self.model, (row.cluster_id for row in objs))
        return super().bulk_create(objs, *args, **options)

    def update(self, **values: Any) -> int:
        if values.keys() & {"cluster", "cluster_id"}:  # it would change two clusters at once
            raise OutsideWriting(self.model)
        check_write(self.model, self.values_list("cluster_id", flat=True))
        return super().update(**values)

    def delete(self) -> tuple[int, dict[str, int]]:
        check_write(self.model, self.values_list("cluster_id", flat=True))
        return super().delete()

    delete.queryset_only = True  # type: ignore[attr-defined]


class Guarded(models.Model):
    """A row of facts, of policy, or derived from them. A subclass has the field `cluster`."""

    cluster_id: int
    objects = GuardedRows.as_manager()

    class Meta:
        abstract = True
        base_manager_name = "objects"  # which a related manager's `add` uses

    def save(self, *args: Any, **options: Any) -> None:
        check_write(type(self), [self.cluster_id])
        super().save(*args, **options)

    def delete(self, *args: Any, **options: Any) -> tuple[int, dict[str, int]]:
        check_write(type(self), [self.cluster_id])
        return super().delete(*args, **options)
