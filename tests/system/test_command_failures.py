"""A command that cannot work says why in one line."""

import socket
import subprocess
import sys

import pytest
from cryptography.fernet import Fernet
from django.core.management import get_commands

from benchmarks.rig.processes import ROOT, free_port
from benchmarks.rig.product import Product
from tests.support import needs

pytestmark = pytest.mark.system
READ_ONLY = "mount --bind -o ro data data"
ARGUMENTS = {
    "account": "ana",
    "backup": "new",
    "credentials": "encrypt",
    "load": "east.json",
    "restore": "east.json",
    "serve": "--port 0",
    "token": "ana",
}
RUN_EACH = """
import sys
from scheduler_site.cli import main
for line in sys.argv[1:]:
    sys.argv = ["fairweather", *line.split()]
    try:
        main()
    except SystemExit as end:
        assert end.code, line
        if isinstance(end.code, str):
            print(end.code, file=sys.stderr)
    else:
        raise AssertionError(line)
"""


def last_words(product, *arguments):
    command = [*product.command, *arguments]
    done = subprocess.run(
        command, env=product.environment, cwd=product.folder, capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    assert "hunter2" not in done.stderr
    return done.stderr


def last_words_of_each(product, lines, prefix=()):
    """One process runs them all, since starting it takes longer than any of them."""
    (product.folder / "east.json").write_text('{"format": 1, "name": "east"}')
    key = {"FAIRWEATHER_CREDENTIAL_KEYS": Fernet.generate_key().decode(), "PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [*prefix, sys.executable, "-c", RUN_EACH, *lines],
        env=product.environment | key,
        cwd=product.folder,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (0, "", len(lines)), done.stderr
    assert "hunter2" not in done.stderr
    return done.stderr.splitlines()


def every_command():
    """But `plan`, which needs no database."""
    ours = {name for name, app in get_commands().items() if app.startswith("apps.")}
    return [f"{name} {ARGUMENTS.get(name, '')}" for name in sorted(ours - {"plan"} | {"migrate"})]


def after_mounting(script):
    needs.mounts()
    return ["unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', "sh"]


def test_the_database_is_down(tmp_path):
    product = Product(tmp_path, {"DATABASE_URL": f"postgres://ana:hunter2@127.0.0.1:{free_port()}/db"})
    for line in last_words_of_each(product, every_command()):
        assert "Connection refused" in line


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


def test_a_new_data_folder_is_read_only(tmp_path):
    (tmp_path / "data").mkdir()
    for line in last_words_of_each(Product(tmp_path, {}), every_command(), after_mounting(READ_ONLY)):
        assert "Read-only file system" in line


def test_the_folder_of_the_database_is_read_only(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/secret-key").write_text("key")
    (tmp_path / "data/db.sqlite3").touch()
    for line in last_words_of_each(Product(tmp_path, {}), every_command(), after_mounting(READ_ONLY)):
        assert f"Database error ({tmp_path}/data/db.sqlite3): " in line
