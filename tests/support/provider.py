"""npm's oidc-provider, with a private CA and people whom a test can change."""

import json
import os
import ssl
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import trustme

from benchmarks.rig.processes import Process, free_port, wait_for
from tests.support import needs

MODULES = needs.ROOT / ".cache/oidc/node_modules"
SECRET = "the-client's s3cret+"
GROUPS = {
    "admins": {"role": "admin"},
    "east-ops": {"role": "operator", "clusters": ["east"]},
    "growth": {"tenant": "growth", "manages": "eng"},
    "staff": {},
}


class Provider:
    def __init__(self, folder, callback):
        if not (MODULES / "oidc-provider").is_dir():
            pytest.skip("needs npm's oidc-provider; .ci/run has the command that installs it")
        self.folder, self.people, port = folder, {}, free_port()
        self.url, authority = f"https://localhost:{port}", trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        authority.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        command = (needs.program("node"), Path(__file__).with_suffix(".cjs"), folder, port, callback)
        self.process = Process(command, folder / "provider.log", env=os.environ | {"NODE_PATH": str(MODULES)})
        self.settings = {
            "FAIRWEATHER_OIDC_ISSUER": self.url,
            "FAIRWEATHER_OIDC_CLIENT_ID": "fairweather",
            "FAIRWEATHER_OIDC_CLIENT_SECRET": SECRET,
            "FAIRWEATHER_OIDC_SCOPES": "profile groups",
            "FAIRWEATHER_OIDC_CA_FILE": str(folder / "ca.pem"),
            "FAIRWEATHER_OIDC_GROUPS": json.dumps(GROUPS),
        }

    def put(self, subject, *groups, name=None, groups_in="id_token"):
        self.people[subject] = {"name": name or subject, "groups": groups, "groups_in": groups_in}
        self._write()

    def remove(self, subject):
        del self.people[subject]
        self._write()

    def _write(self):
        (self.folder / "people.new").write_text(json.dumps(self.people))
        (self.folder / "people.new").replace(self.folder / "people.json")

    def visit(self, address, subject):
        """Signs in as a new browser would, and returns the address that it is sent back to."""
        trusted = ssl.create_default_context(cafile=self.folder / "ca.pem")
        with httpx.Client(verify=trusted, trust_env=False, timeout=60) as browser:
            form = browser.get(address).next_request.url
            resume = browser.post(form, data={"subject": subject}).next_request.url
            return browser.get(resume).headers["Location"]


@contextmanager
def running_provider(folder, callback):
    provider = Provider(folder, callback)
    with provider.process as process:
        wait_for(lambda: "listening" in process.log.read_text(), "the provider")
        yield provider
