"""What a release stored opens whole, and a program that used it then sees the same now."""

import json
import re
import shutil
import sqlite3
import uuid
from contextlib import ExitStack, closing, contextmanager
from types import SimpleNamespace
from urllib.parse import quote, urlencode

import psycopg
import pytest
from django.db import connection

from tests.release.checkouts import Installation
from tests.release.comparing import lost_values, unexcused
from tests.support.needs import ROOT
from tests.support.webhook import Webhook

FRAMEWORK_TABLES = ("auth_", "axes_", "django_", "sqlite_")


@contextmanager
def empty_database():
    """The settings for a new database of the kind that the tests run on."""
    if connection.vendor == "sqlite":
        yield {}
        return
    server = {key.lower(): connection.settings_dict[key] for key in ("HOST", "PORT", "USER", "PASSWORD")}
    server, name = {key: value for key, value in server.items() if value}, f"release_{uuid.uuid4().hex}"
    with psycopg.connect(dbname="postgres", autocommit=True, **server) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield {"DATABASE_URL": f"postgres:///{name}?{urlencode(server, quote_via=quote)}"}
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def rows_of(backup):
    """Table -> primary key -> column -> value. JSON is parsed, so that it too may gain fields."""

    def parsed(value):
        return json.loads(value) if isinstance(value, str) and re.match(r'\{"|\[[\[{"\d]', value) else value

    with closing(sqlite3.connect(backup)) as database:
        database.row_factory = sqlite3.Row
        tables = {}
        for [name] in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if not name.startswith(FRAMEWORK_TABLES):
                [key] = database.execute("SELECT name FROM pragma_table_info(?) WHERE pk", [name]).fetchone()
                rows = map(dict, database.execute(f"SELECT * FROM {name}"))
                tables[name] = {str(row[key]): {k: parsed(v) for k, v in row.items()} for row in rows}
        return tables


def as_moved(tables, moved):
    return {
        moved.get(table, table): {
            key: {moved.get(f"{table}.{column}", column): value for column, value in row.items()}
            for key, row in rows.items()
        }
        for table, rows in tables.items()
    }


def use(installation, filled):
    with Webhook() as webhook:
        installation.environment["FAIRWEATHER_ALERT_WEBHOOK"] = webhook.url
        return installation.run("use", filled) | {"webhook": webhook.messages}


@pytest.fixture(scope="module")
def old(release, released_tree, tmp_path_factory):
    """The release's backup and database, and what a program then saw."""
    folder = tmp_path_factory.mktemp("old")
    with ExitStack() as stack:
        installation = Installation(released_tree, folder, **stack.enter_context(empty_database()))
        filled = installation.run(release.filler)
        installation.manage("backup", "backup")
        shutil.copytree(folder / "data", folder / "untouched")
        seen = use(installation, filled)
    return SimpleNamespace(folder=folder, backup=folder / "backup", filled=filled, seen=seen)


@pytest.fixture(scope="module", params=["migrated", "restored"])
def new(request, old, released_tree, tmp_path_factory):
    """Today's backup of the release's data, and what the same program sees now."""
    folder = tmp_path_factory.mktemp(request.param)
    with empty_database() as database:
        installation = Installation(ROOT, folder, **database)
        if request.param == "restored":
            installation.manage("restore", old.backup)
        else:
            shutil.copytree(old.folder / "untouched", folder / "data")
            if database:
                Installation(released_tree, folder, **database).manage("restore", old.backup)
            installation.manage("migrate")
        installation.manage("backup", "backup")
        return SimpleNamespace(folder=folder, backup=folder / "backup", seen=use(installation, old.filled))


def test_the_release_has_filled_every_table_and_left_work_undone(old):
    tables = rows_of(old.backup)
    assert [name for name, rows in tables.items() if not rows] == []
    modes = {row["mode"] for row in tables["clusters_cluster"].values()}
    assert modes == {"sandbox", "observed", "shadow", "managed"}
    assert {row["recorded"] for row in tables["storm_exchange"].values()} == {False, True}


def test_the_program_reaches_all_of_the_release(old):
    answered = [route for route, reply in old.seen["replies"].items() if reply["status"] == 200]
    patterns = [re.sub(r"\{\w+\}", "[^/]+", path) for path in old.filled["gets"]]
    assert [path for path in patterns if not any(re.fullmatch(path, route) for route in answered)] == []
    assert old.seen["events"]["full"] == {"second": "evicted", "owed": "started"}
    assert old.seen["access"] == {
        "token": [200, 200],
        "tenant_token": [200, 403],
        "revoked_token": [401, 401],
        "plugin_token": [403, 200],
    }


def test_no_row_or_value_is_lost(release, old, new):
    before, after = as_moved(rows_of(old.backup), release.moved), rows_of(new.backup)
    assert unexcused(lost_values(before, after, "rows"), release) == []


@pytest.mark.parametrize(
    "part", ["access", "replies", "metrics", "preview", "exchange", "events", "afterwards"]
)
def test_a_program_sees_the_same(release, old, new, part):
    assert old.seen[part]
    assert unexcused(lost_values(old.seen[part], new.seen[part], part), release) == []


def test_the_webhook_gets_the_same_of_the_kinds_that_the_release_had(release, released_tree, old, new):
    manual = (released_tree / "docs/monitoring.md").read_text()
    messages = [message for message in new.seen["webhook"] if f"| `{message['kind']}` |" in manual]
    assert old.seen["webhook"]
    assert unexcused(lost_values(old.seen["webhook"], messages, "webhook"), release) == []


def test_a_slot_freed_before_the_upgrade_is_freed_after_it(old, new):
    freed, *others = old.filled["facts"]["workers"]
    planned = new.seen["exchange"]["plan"]["workers"]
    assert freed not in planned
    assert [worker for worker in planned if worker["topology"] != freed["topology"]] == others


def test_every_page_is_at_its_address(old, new):
    found = {page: status for page, status in old.seen["pages"].items() if status != 404}
    assert len(found) > 70
    assert list(lost_values(found, new.seen["pages"])) == []


def test_an_exported_snapshot_gives_the_same_plan(old, released_tree, tmp_path):
    file = tmp_path / "snapshot.json"
    file.write_text(json.dumps(old.seen["replies"]["/api/v1/clusters/full/snapshot/"]["body"]))
    before, after = (
        json.loads(Installation(tree, tmp_path).manage("plan", file, "--json")) | {"seconds": 0}
        for tree in (released_tree, ROOT)
    )
    assert before["evictions"]
    assert list(lost_values(before, after)) == []
