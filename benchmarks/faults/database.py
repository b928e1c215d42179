"""What the harness reads from the product's database, beside the API."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import psycopg

from benchmarks.faults.clusters import SANDBOX
from benchmarks.rig.product import Product

_WHEN_EMPTIED = """CREATE TRIGGER emptied AFTER UPDATE ON clusters_topology FOR EACH ROW
    WHEN (old.worker_count > 0 AND new.worker_count = 0)"""
_NOTE_IT = "INSERT INTO emptied VALUES (new.cluster_id, new.key);"
_SANDBOX_ROW = f"FROM clusters_cluster WHERE name = '{SANDBOX}'"


@contextmanager
def connected(product: Product) -> Iterator[Any]:
    connection: Any
    if url := product.environment.get("DATABASE_URL"):
        connection = psycopg.connect(url, autocommit=True)
    else:
        connection = sqlite3.connect(product.folder / "data/db.sqlite3", timeout=120, isolation_level=None)
    with closing(connection):
        yield connection


def sandbox_lease(database: Any) -> Any:
    return database.execute(f"SELECT lease {_SANDBOX_ROW}").fetchall()[0][0]


def revisions(database: Any, cluster: str) -> tuple[int, int]:
    """The cluster's, and the last that was planned."""
    query = f"SELECT revision, planned_revision FROM clusters_cluster WHERE name = '{cluster}'"
    revision, planned = database.execute(query).fetchall()[0]
    return revision, planned


def count_evictions_from_now(database: Any) -> None:
    """A sandbox has no Nimbus to ask, so a trigger notes each topology that loses all of its workers.

    No edit of the trial takes a worker from a topology that stays, so each of these is an eviction.
    """
    database.execute("CREATE TABLE emptied (cluster_id bigint, topology text)")
    if isinstance(database, sqlite3.Connection):
        database.execute(f"{_WHEN_EMPTIED} BEGIN {_NOTE_IT} END")
    else:
        body = f"BEGIN {_NOTE_IT} RETURN NULL; END"
        database.execute(f"CREATE FUNCTION note_emptied() RETURNS trigger LANGUAGE plpgsql AS $${body}$$")
        database.execute(f"{_WHEN_EMPTIED} EXECUTE FUNCTION note_emptied()")


def sandbox_evictions(database: Any) -> Counter[str]:
    rows = database.execute(f"SELECT topology FROM emptied WHERE cluster_id = (SELECT id {_SANDBOX_ROW})")
    return Counter(topology for (topology,) in rows.fetchall())


def unfinished_work(database: Any) -> dict[str, int]:
    """What tasks have still to do. Asking the API for all of it would cost more than doing it."""
    queries = {
        "samples to roll up": "measurements_arrival",
        "reservations to end": "clusters_reservation WHERE state IN ('upcoming', 'active')",
    }
    counts = {
        what: database.execute(f"SELECT count(*) FROM {rows}").fetchall()[0][0]
        for what, rows in queries.items()
    }
    return {what: count for what, count in counts.items() if count}
