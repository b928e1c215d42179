"""`serve`, while the disk under SQLite is full."""

import subprocess

import pytest

from benchmarks.rig.disks import SmallDisk
from benchmarks.rig.product import MANAGE, one_process
from tests.support import needs
from tests.support.infrastructure import check_a_full_disk

pytestmark = pytest.mark.system


def test_the_disk_of_sqlite_fills(tmp_path):
    needs.mounts()
    (tmp_path / "east.json").write_text('{"format": 1, "name": "east"}')
    with (
        SmallDisk(tmp_path / "data", megabytes=16) as disk,
        one_process(tmp_path, "--load", tmp_path / "east.json", command=[*disk.prefix, *MANAGE]) as product,
    ):
        product.get("clusters/")
        # Empties the log, whose room later writes would use again.
        checkpoint = (
            "import sqlite3, sys; sqlite3.connect(sys.argv[1]).execute('PRAGMA wal_checkpoint(TRUNCATE)')"
        )
        subprocess.run([*disk.prefix, MANAGE[0], "-c", checkpoint, disk.folder / "db.sqlite3"], check=True)
        check_a_full_disk(product, disk)
        for folder, cause in (("data", "the disk is full"), ("none", "No such file or directory")):
            said = f"exited 2: CommandError: Cannot write {tmp_path}/{folder}/new: {cause}\n$"
            with disk.full(), pytest.raises(RuntimeError, match=said):
                product.manage("backup", tmp_path / folder / "new")
