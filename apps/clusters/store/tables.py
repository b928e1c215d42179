"""Reads a table as tuples, and writes only the rows that differ."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any, Generic, TypeVar

import msgspec
from django.db import models
from django.db.models.functions import Cast

from apps.clusters.database import batches
from apps.clusters.models import Supervisor, Tenant, Topology, Worker
from apps.clusters.store.rows import SupervisorRow, TenantRow, TopologyRow, WorkerRow

Row = TypeVar("Row", SupervisorRow, TopologyRow, WorkerRow, TenantRow)
BATCH = 2000


@dataclass(frozen=True)
class Table(Generic[Row]):
    model: type[models.Model]
    row: type[Row]
    key: tuple[str, ...]  # the columns that tell one of a cluster's rows from another

    def read(self, cluster_id: int) -> dict[int, Row]:
        # Thousands of rows hold the same JSON, so it comes as text and each text is decoded once.
        decode = cache(msgspec.json.decode)
        json_columns = [f.name for f in self.model._meta.fields if isinstance(f, models.JSONField)]
        as_text = {f"{name}_text": Cast(name, models.TextField()) for name in json_columns}
        plain = [name for name in self.row._fields if name not in json_columns]
        rows = {}
        for values in self.model._default_manager.filter(cluster_id=cluster_id).values(
            "pk", *plain, **as_text
        ):
            pk = values.pop("pk")
            for name in json_columns:
                values[name] = decode(values.pop(f"{name}_text") or "null")
            rows[pk] = self.row(**values)
        return rows

    def sync(self, cluster_id: int, stored: dict[int, Row], wanted: Iterable[Row]) -> dict[int, Row]:
        """Makes the table hold `wanted`. Returns its rows: `stored` itself if nothing differed."""
        key_of = attrgetter(*self.key)
        unseen = {key_of(row): pk for pk, row in stored.items()}
        rows: dict[int, Row] = {}
        changed: dict[int, Row] = {}
        new: list[Row] = []
        for row in wanted:
            pk = unseen.pop(key_of(row), None)
            if pk is None:
                new.append(row)
            else:
                (rows if stored[pk] == row else changed)[pk] = row
        if not (unseen or changed or new):
            return stored
        self._delete(list(unseen.values()))
        self._update(cluster_id, changed)
        return rows | changed | self._insert(cluster_id, new)

    def _delete(self, pks: list[int]) -> None:
        for batch in batches(pks, BATCH):
            self.model._default_manager.filter(pk__in=batch).delete()

    def _update(self, cluster_id: int, rows: dict[int, Row]) -> None:
        # An upsert, since `bulk_update` builds a CASE for each column and is ten times slower.
        self.model._default_manager.bulk_create(
            [self._instance(cluster_id, row, pk) for pk, row in rows.items()],
            batch_size=BATCH,
            update_conflicts=True,
            unique_fields=["pk"],
            update_fields=[name for name in self.row._fields if name not in self.key],
        )

    def _insert(self, cluster_id: int, rows: list[Row]) -> dict[int, Row]:
        instances = [self._instance(cluster_id, row) for row in rows]
        self.model._default_manager.bulk_create(instances, batch_size=BATCH)
        return {instance.pk: row for instance, row in zip(instances, rows, strict=True)}

    def _instance(self, cluster_id: int, row: Row, pk: int | None = None) -> Any:
        return self.model(id=pk, cluster_id=cluster_id, **row._asdict())


SUPERVISORS = Table(Supervisor, SupervisorRow, ("key",))
TOPOLOGIES = Table(Topology, TopologyRow, ("key",))
WORKERS = Table(Worker, WorkerRow, ("supervisor_id", "port"))
TENANTS = Table(Tenant, TenantRow, ("name",))
