"""Renews `Cluster.stamp`, which tells open pages to draw themselves again."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from django.db import connection

from apps.clusters.models import Cluster

_shown = ContextVar("shown", default=True)


@contextmanager
def shown_on(*clusters: Cluster) -> Iterator[None]:
    """If the block writes any row, these clusters get a new stamp when it ends. `locked` does this."""
    wrote = False

    def watch(execute: Callable[..., Any], sql: str, params: Any, many: bool, context: dict[str, Any]) -> Any:
        nonlocal wrote
        result = execute(sql, params, many, context)
        # SQLite does not count an INSERT's rows until they are fetched.
        if sql.startswith("INSERT") or (sql.startswith(("UPDATE", "DELETE")) and context["cursor"].rowcount):
            wrote |= _shown.get()
        return result

    with connection.execute_wrapper(watch):
        yield
    if wrote:
        for cluster in clusters:
            cluster.stamp = uuid.uuid4()
            Cluster.objects.filter(pk=cluster.pk).update(stamp=cluster.stamp)


@contextmanager
def unshown(*, unless: bool = False) -> Iterator[None]:
    """For writes that are repeated while nothing happens, and change nothing that a page shows."""
    token = _shown.set(unless)
    try:
        yield
    finally:
        _shown.reset(token)
