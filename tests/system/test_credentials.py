"""What the files of a database and of a backup hold, once a key is set."""

import pytest
from cryptography.fernet import Fernet

from benchmarks.rig.product import Product

pytestmark = pytest.mark.system
KEY = {"FAIRWEATHER_CREDENTIAL_KEYS": Fernet.generate_key().decode()}
# A long value that was replaced leaves free pages, which some builds of SQLite do not wipe.
FILL = """
from django.db import connection
from apps.clusters.database import migrate_if_needed
from apps.storm.observe.connections import configure, connect
migrate_if_needed()
connection.cursor().execute("PRAGMA secure_delete=OFF")
east = connect(name="east", ui_url="http://127.0.0.1:9", actor="test")
configure(cluster=east, username="ops", password="s3cret" * 1300, actor="test")
configure(cluster=east, password="s3cret", actor="test")
"""
SHOW = "from apps.storm.models import Connection as C; c = C.objects.get(); print(c.ui_url, c.password)"


def test_no_plain_text_is_left_and_a_restore_with_no_key_loses_only_the_credentials(tmp_path):
    def holds_the_secret(pattern):
        return any(b"s3cret" in file.read_bytes() for file in tmp_path.rglob(pattern))

    Product(tmp_path / "old", {}).manage("shell", "-c", FILL)
    keyed = Product(tmp_path / "old", KEY)
    keyed.manage("backup", tmp_path / "backup")
    assert (holds_the_secret("db.sqlite3*"), holds_the_secret("backup")) == (True, False)
    keyed.manage("credentials", "encrypt")
    assert not holds_the_secret("db.sqlite3*")

    said = Product(tmp_path / "new", {}).manage("restore", tmp_path / "backup")
    assert "Everything else is restored. These credentials cannot be read" in said
    assert said.strip().endswith("Storm UI of cluster east: username, password")
    found = Product(tmp_path / "new", KEY).manage("shell", "--verbosity=0", "-c", SHOW)
    assert found.split() == ["http://127.0.0.1:9", "s3cret"]
