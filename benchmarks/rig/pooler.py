"""A private PgBouncer in transaction mode."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from benchmarks.rig.processes import Process, free_port, wait_for

# Each transaction gets another session, and a clean one, so that nothing works by luck.
CONFIGURATION = """
[databases]
* = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = users
pool_mode = transaction
server_round_robin = 1
server_reset_query_always = 1
"""


def pgbouncer_program() -> str | None:
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


class PgBouncer(Process):
    def __init__(self, folder: Path, server_url: str) -> None:
        port, server = free_port(), urlsplit(server_url)
        (folder / "users").write_text(f'"{server.username}" ""\n')
        (folder / "pgbouncer.ini").write_text(CONFIGURATION.format(server_port=server.port, port=port))
        folder.chmod(0o755)
        user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        super().__init__([pgbouncer_program(), "pgbouncer.ini"], folder / "log", cwd=folder, user=user)
        self.url = server_url.replace(f":{server.port}/", f":{port}/")

    def start(self) -> None:
        super().start()
        wait_for(self._answers, "PgBouncer")

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


@contextmanager
def pgbouncer(server_url: str) -> Iterator[PgBouncer]:
    with tempfile.TemporaryDirectory() as folder, PgBouncer(Path(folder), server_url) as pooler:
        yield pooler
