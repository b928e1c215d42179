"""Fairweather as a user runs it: `manage.py serve` in a process of its own."""

import os
import subprocess
import sys
from contextlib import contextmanager

import httpx

from tests.support.needs import ROOT

PORT = 8000  # free, as the network is the tests' own


@contextmanager
def serving(data, *options):
    """Yields an admin's client for /api/v1/. The server's output is in `data`/server.log."""
    data.mkdir(parents=True, exist_ok=True)
    manage = [sys.executable, ROOT / "manage.py"]
    env = os.environ | {"FAIRWEATHER_DATA": str(data)}
    token = subprocess.check_output([*manage, "token", "live", "--role", "admin"], env=env, text=True).strip()
    with (
        (data / "server.log").open("ab") as log,
        subprocess.Popen(
            [*manage, "serve", "--port", str(PORT), *options], env=env, stdout=log, stderr=log
        ) as server,
        httpx.Client(
            base_url=f"http://127.0.0.1:{PORT}/api/v1/",
            headers={"Authorization": f"Bearer {token}"},
            timeout=120,
            trust_env=False,
        ) as client,
    ):
        try:
            yield client
        finally:
            server.kill()
