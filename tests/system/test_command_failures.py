"""A command that cannot work says why in one line."""

import socket
import subprocess

import pytest

from benchmarks.rig.processes import free_port
from benchmarks.rig.product import Product
from tests.support import needs

pytestmark = pytest.mark.system


def last_words(product, *arguments, prefix=()):
    command = [*prefix, *product.command, *arguments]
    done = subprocess.run(
        command, env=product.environment, cwd=product.folder, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    assert "hunter2" not in done.stderr
    return done.stderr


@pytest.mark.parametrize("command", ["migrate", "serve --port 0", "backup new", "token ana"])
def test_the_database_is_down(tmp_path, command):
    product = Product(tmp_path, {"DATABASE_URL": f"postgres://ana:hunter2@127.0.0.1:{free_port()}/db"})
    assert "Connection refused" in last_words(product, *command.split())


def test_the_database_takes_the_connection_and_never_answers(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgres://ana:hunter2@127.0.0.1:{silent.getsockname()[1]}/db?connect_timeout=2"
        assert "timeout" in last_words(Product(tmp_path, {"DATABASE_URL": url}), "rebuild")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("DATABASE_URL", "postgress://ana:hunter2@127.0.0.1/db", "DATABASE_URL must look like"),
        ("DATABASE_URL", "postgres://ana:hunter2/x@127.0.0.1/db", "DATABASE_URL must look like"),
        ("REDIS_URL", "redis://:hunter2/x@127.0.0.1", "REDIS_URL must look like"),
        ("FAIRWEATHER_LEASE_SECONDS", "soon", "FAIRWEATHER_LEASE_SECONDS must be a number"),
        ("FAIRWEATHER_DATA", "/dev/null/data", "/dev/null/data: Not a directory"),
    ],
)
def test_a_setting_is_wrong(tmp_path, name, value, cause):
    assert cause in last_words(Product(tmp_path, {name: value}), "migrate")


@pytest.mark.parametrize(
    ("files", "cause"),
    [([], "Read-only file system"), (["secret-key", "db.sqlite3"], "db.sqlite3): ")],
)
def test_the_data_folder_is_read_only(tmp_path, files, cause):
    needs.mounts()
    (tmp_path / "data").mkdir()
    for name in files:
        (tmp_path / "data" / name).write_text("key" if name == "secret-key" else "")
    read_only = ["unshare", "--mount", "sh", "-c", 'mount --bind -o ro data data && exec "$@"', "sh"]
    assert cause in last_words(Product(tmp_path, {}), "serve", "--port", "0", prefix=read_only)
