"""The whole product as a process on loopback, with a data folder of its own."""

import os
import re
import subprocess
import sys
import time

import httpx
import msgspec

from tests.support.needs import ROOT


class Site:
    def __init__(self, folder, *arguments):
        self.folder, self.arguments = folder, arguments
        own = {name: value for name, value in os.environ.items() if name not in ("DATABASE_URL", "REDIS_URL")}
        self.environment = own | {"FAIRWEATHER_DATA": str(folder)}
        self.passwords = {}

    def __enter__(self):
        log = self.folder / "serve.log"
        command = [sys.executable, ROOT / "manage.py", "serve", "--port", "0", *self.arguments]
        with log.open("w") as output:
            self.process = subprocess.Popen(command, env=self.environment, stdout=output, stderr=output)
        try:
            self.url = self._await_address(log)
            self.passwords["admin"] = re.search(r"password: (\S+)", log.read_text())[1]
            token = self.manage("token", "tests", "--role", "admin")
        except BaseException:
            self.process.kill()
            raise
        headers = {"Authorization": f"Bearer {token}"}
        self.api = httpx.Client(base_url=f"{self.url}/api/v1/", headers=headers, timeout=60, trust_env=False)
        return self

    def __exit__(self, *_):
        self.api.close()
        self.process.kill()
        self.process.wait()

    def _await_address(self, log):
        deadline = time.monotonic() + 300
        while not (found := re.search(r"is at (http://\S+)/", log.read_text())):
            assert self.process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        return found[1]

    def manage(self, *arguments):
        command = [sys.executable, ROOT / "manage.py", *arguments]
        return subprocess.check_output(command, env=self.environment, text=True).strip()

    def create_cluster(self, snapshot):
        """From a Snapshot or its JSON values. Returns once its first round has run."""
        document = msgspec.to_builtins(snapshot)
        made = self.api.post("clusters/", json=document)
        assert made.status_code == 201, made.text
        deadline = time.monotonic() + 120
        while not self.api.get(f"clusters/{document['name']}/rounds/").json()["results"]:
            assert time.monotonic() < deadline, "no round ran"
            time.sleep(0.1)

    def sign_in(self, page, role="admin"):
        if role not in self.passwords:
            self.passwords[role] = self.manage("account", role, "--role", role)
        page.goto("/sign-in/?next=/clusters/")
        page.get_by_label("Username").fill(role)
        page.get_by_label("Password").fill(self.passwords[role])
        page.get_by_role("button", name="Sign in").click()
        page.wait_for_url(f"{self.url}/clusters/")
