"""The two ways to run the product: one process on SQLite, or many on PostgreSQL and Redis."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import httpx

from benchmarks.rig import services
from benchmarks.rig.processes import ROOT, Process, free_port, wait_for

MANAGE = (sys.executable, str(ROOT / "manage.py"))


class Product:
    def __init__(self, folder: Path, settings: dict[str, str], command: Sequence[str] = MANAGE) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        ours = ("FAIRWEATHER_", "DATABASE_URL", "REDIS_URL", "DJANGO_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.environment = inherited | {"FAIRWEATHER_DATA": str(folder / "data")} | settings
        self.folder, self.command, self.port = folder, command, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.processes: dict[str, Process] = {}

    def process(self, name: str, *command: object, cwd: Path = ROOT) -> Process:
        self.processes[name] = Process(command, self.folder / f"{name}.log", env=self.environment, cwd=cwd)
        return self.processes[name]

    def manage(self, *arguments: object) -> str:
        command = [*self.command, *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{command} exited {done.returncode}: {done.stderr}")
        return done.stdout.strip()

    @cached_property
    def token(self) -> str:
        return self.manage("token", "rig", "--role", "admin")

    @cached_property
    def password(self) -> str:
        """Of the admin account `rig`."""
        return self.manage("account", "rig", "--role", "admin")

    @cached_property
    def api(self) -> httpx.Client:
        return self.client("/api/v1/", headers={"Authorization": f"Bearer {self.token}"})

    def client(self, prefix: str = "", **options: Any) -> httpx.Client:
        return httpx.Client(base_url=self.url + prefix, timeout=120, trust_env=False, **options)

    def signed_in(self) -> httpx.Client:
        client = self.client(follow_redirects=True)
        page = client.get("/")
        form = dict(re.findall(r'name="(csrfmiddlewaretoken)" value="(\w+)"', page.text))
        client.post(page.url, data=form | {"username": "rig", "password": self.password}).raise_for_status()
        assert "sessionid" in client.cookies
        return client

    def get(self, route: str) -> Any:
        return self.api.get(route).raise_for_status().json()

    def wait_until_healthy(self) -> None:
        def healthy() -> bool:
            for name, process in self.processes.items():
                if process.child and process.child.poll() is not None:
                    raise RuntimeError(f"{name} has exited:\n{process.log.read_text()[-3000:]}")
            try:
                return client.get("/healthz").is_success
            except httpx.TransportError:
                return False

        with self.client() as client:
            wait_for(healthy, "/healthz")

    def wait_for_round(self, cluster: str, *, pause: float = 0.05) -> Any:
        """The cluster, once a round has planned every edit made so far."""
        revision = self.get(f"clusters/{cluster}/")["revision"]

        def planned() -> Any:
            found = self.get(f"clusters/{cluster}/")
            return found if found["planned_revision"] >= revision else None

        return wait_for(planned, f"a round of {cluster}", pause=pause)


@contextmanager
def one_process(
    folder: Path, *arguments: object, command: Sequence[str] = MANAGE, **settings: str
) -> Iterator[Product]:
    """`serve`, with these arguments and environment variables."""
    product = Product(folder, settings, command)
    with product.process("serve", *command, "serve", "--port", product.port, *arguments, cwd=folder):
        product.wait_until_healthy()
        yield product


@contextmanager
def many_processes(folder: Path, **settings: str) -> Iterator[Product]:
    """As docs/deployment.md has it, with two workers for rounds."""
    with ExitStack() as stack:
        database, broker = (
            stack.enter_context(services.postgres()),
            stack.enter_context(services.redis_server()),
        )
        product = Product(folder, {"DATABASE_URL": database.url, "REDIS_URL": broker.url} | settings)
        product.processes |= {"postgres": database, "redis": broker}
        product.manage("migrate")
        celery = (sys.executable, "-m", "celery", "-A", "scheduler_site")
        worker = (*celery, "worker", "--without-mingle", "--without-gossip", "--without-heartbeat")
        web = (sys.executable, "-m", "gunicorn", "-c", "python:scheduler_site.gunicorn_conf")
        for name, command in {
            "web": (*web, "--bind", f"127.0.0.1:{product.port}"),
            "rounds-1": (*worker, "-Q", "rounds", "-c", 1, "-n", "rounds-1"),
            "rounds-2": (*worker, "-Q", "rounds", "-c", 1, "-n", "rounds-2"),
            "polls": (*worker, "-Q", "polls", "-c", 2, "-n", "polls"),
            "analysis": (*worker, "-Q", "analysis", "-c", 2, "-n", "analysis"),
            "beat": (*celery, "beat"),
        }.items():
            stack.enter_context(product.process(name, *command))
        product.wait_until_healthy()
        yield product


SETUPS: dict[str, Callable[..., AbstractContextManager[Product]]] = {
    "sqlite": one_process,
    "postgres": many_processes,
}
