import sqlite3
from contextlib import closing

import pytest

from benchmarks.rig import services
from benchmarks.rig.product import Product, one_process
from tests.support.builders import document

pytestmark = pytest.mark.system
DUMP = """
import hashlib, json
from django.apps import apps
for model in apps.get_models(include_auto_created=True):
    if model.__module__.startswith("apps."):
        rows = json.dumps(list(model.objects.order_by("pk").values_list()), default=str, sort_keys=True)
        print(model.__name__, model.objects.count(), hashlib.sha256(rows.encode()).hexdigest())
"""


def contents(product):
    return product.manage("shell", "--verbosity=0", "-c", DUMP).splitlines()


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """The demo, with a backup taken while it ran."""
    with one_process(tmp_path_factory.mktemp("original")) as product:
        product.api.post("clusters/", json=document()).raise_for_status()
        product.manage("account", "cy", "--cluster", "east")
        product.manage("backup", "running.backup")
    return product


@pytest.mark.usefixtures("_servers")
def test_every_row_survives_a_move_to_postgresql_and_back(original, tmp_path):
    original.manage("backup", tmp_path / "sqlite.backup")
    with services.postgres(durable=False) as server:
        moved = Product(tmp_path / "moved", {"DATABASE_URL": server.url})
        moved.manage("restore", tmp_path / "sqlite.backup")
        moved.manage("backup", tmp_path / "postgres.backup")
        assert moved.token  # a new row, so the sequences are past the restored ones
    back = Product(tmp_path / "back", {})
    back.manage("restore", tmp_path / "postgres.backup")
    assert contents(back) == contents(original)
    assert any(line.startswith("Cluster 2 ") for line in contents(back))
    assert any(line.startswith("Account_limited_to 1 ") for line in contents(back))


def test_a_restored_backup_serves_the_same_clusters_to_the_same_token(original, tmp_path):
    Product(tmp_path, {}).manage("restore", original.folder / "running.backup")
    with one_process(tmp_path) as restored:
        restored.token = original.token
        assert restored.wait_for_round("east")["totals"]["supervisors"] == 2


def test_files_that_hold_credentials_are_private(original):
    files = [*original.folder.rglob("db.sqlite3*"), original.folder / "running.backup"]
    assert len(files) > 1
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


def test_nothing_is_overwritten(original):
    with pytest.raises(RuntimeError, match=r"exited 2: .*not empty"):
        original.manage("restore", "running.backup")
    with pytest.raises(RuntimeError, match=r"exited 2: .*exists"):
        original.manage("backup", "running.backup")


def test_a_file_that_is_no_backup_or_is_from_a_later_release_is_refused(original, tmp_path):
    empty, file = Product(tmp_path, {}), tmp_path / "file"
    file.write_text("notes " * 1000)
    with pytest.raises(RuntimeError, match="not a Fairweather backup"):
        empty.manage("restore", file)
    file.write_bytes((original.folder / "running.backup").read_bytes())
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(
            "INSERT INTO django_migrations (app, name, applied) VALUES ('clusters', '9999_x', '2030-01-01')"
        )
    with pytest.raises(RuntimeError, match="later release"):
        empty.manage("restore", file)


def test_a_damaged_backup_is_refused(original, tmp_path):
    whole, file = (original.folder / "running.backup").read_bytes(), tmp_path / "file"
    middle = len(whole) // 2
    file.write_bytes(whole[:middle] + bytes(16384) + whole[middle + 16384 :])
    with pytest.raises(RuntimeError, match=r"exited 2: .*damaged"):
        Product(tmp_path, {}).manage("restore", file)
