"""Private PostgreSQL and Redis servers, each in a temporary folder."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psycopg
import redis

from benchmarks.rig.disks import SmallDisk
from benchmarks.rig.processes import Process, free_port, wait_for


def postgres_program(name: str) -> str | None:
    """Debian keeps the server's programs off PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    return shutil.which(name) or (str(found[-1]) if found else None)


class Postgres(Process):
    def __init__(self, folder: Path, *, durable: bool, disk: SmallDisk | None = None) -> None:
        # PostgreSQL refuses to run as root.
        options: dict[str, Any] = {"cwd": folder}
        prefix = []
        if os.environ.get("FAIRWEATHER_STORM_ISOLATED"):  # scripts/test-storm's namespace has no other user
            prefix = ["unshare", "--map-user=1000", "--map-group=1000"]
        elif disk:
            nobody = pwd.getpwnam("nobody")
            prefix = [*disk.prefix, f"--setuid={nobody.pw_uid}", f"--setgid={nobody.pw_gid}"]
            shutil.chown(folder, "nobody")
        elif os.geteuid() == 0:
            options["user"] = "nobody"
            shutil.chown(folder, "nobody")
        port, data = free_port(), (disk.folder if disk else folder) / "data"
        initdb = [str(postgres_program("initdb")), "-Ufairweather", "-Atrust", "-EUTF8", "-N", str(data)]
        subprocess.run([*prefix, *initdb], check=True, capture_output=True, **options)
        flags = ["-D", data, "-h", "127.0.0.1", "-p", port, "-k", folder, "-c", f"fsync={durable}"]
        super().__init__([*prefix, postgres_program("postgres"), *flags], folder / "log", **options)
        self.url = f"postgres://fairweather@127.0.0.1:{port}/postgres"

    def start(self) -> None:
        super().start()
        wait_for(self._answers, "PostgreSQL")

    def kill(self) -> None:
        """An immediate shutdown: every backend dies, and the next start recovers as from a crash."""
        if self.child:
            self.child.send_signal(signal.SIGQUIT)
            self.child.wait()
        self.child = None

    def _answers(self) -> bool:
        try:
            psycopg.connect(self.url).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(Process):
    """It saves nothing, so it always starts empty."""

    def __init__(self, folder: Path) -> None:
        port = free_port()
        super().__init__(
            ["redis-server", "--bind", "127.0.0.1", "--port", port, "--save", ""], folder / "log", cwd=folder
        )
        self.url = f"redis://127.0.0.1:{port}/0"

    def start(self) -> None:
        super().start()
        wait_for(self._answers, "Redis")

    def _answers(self) -> bool:
        try:
            with redis.Redis.from_url(self.url) as client:
                return bool(client.ping())
        except redis.ConnectionError:
            return False


@contextmanager
def postgres(*, durable: bool = True) -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder), durable=durable) as server:
        yield server


@contextmanager
def redis_server() -> Iterator[Redis]:
    with tempfile.TemporaryDirectory() as folder, Redis(Path(folder)) as server:
        yield server
