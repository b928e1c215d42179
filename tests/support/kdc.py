"""MIT's KDC, run from a folder on loopback, and a UI that takes only its tickets."""

import os
import shutil
import socket
import subprocess
import time
from base64 import b64decode
from contextlib import suppress

import pytest

from tests.support.storm_ui import FakeUi, Raw

REALM = "FAIRWEATHER.TEST"
UI_PRINCIPAL = "HTTP/127.0.0.1"
CHALLENGE = Raw(401, b"", (("WWW-Authenticate", "Negotiate"),))


def _program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    return path or pytest.skip(f"needs {name}, from krb5-kdc, krb5-admin-server and krb5-user")


def client_conf(port):
    """A krb5.conf that asks only this port, and never DNS."""
    return f"""
[libdefaults]
default_realm = {REALM}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
qualify_shortname = ""
rdns = false
[realms]
{REALM} = {{
kdc = 127.0.0.1:{port}
}}
"""


class Kdc:
    """Use it in a `with` block. A client needs `environment`."""

    def __init__(self, folder):
        self.folder, self.conf = folder, folder / "krb5.conf"
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.environment = {
            "KRB5_CONFIG": str(self.conf),
            "KRB5_KDC_PROFILE": str(folder / "kdc.conf"),
            "KRB5CCNAME": f"FILE:{folder}/default-cache",
            "KRB5RCACHEDIR": str(folder),
        }

    def __enter__(self):
        self.folder.mkdir(exist_ok=True)
        self.conf.write_text(client_conf(self.port))
        (self.folder / "kdc.conf").write_text(f"""
[kdcdefaults]
kdc_listen = 127.0.0.1:{self.port}
kdc_tcp_listen = 127.0.0.1:{self.port}
[realms]
{REALM} = {{
database_name = {self.folder}/principals
key_stash_file = {self.folder}/stash
default_principal_flags = +preauth
}}
[logging]
kdc = FILE:{self.folder}/kdc.log
""")
        self._run("kdb5_util", "create", "-s", "-P", "master")
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        self.process = subprocess.Popen(
            [_program("krb5kdc"), "-n"], env=os.environ | self.environment, stderr=subprocess.DEVNULL
        )
        while self.process.poll() is None:
            with suppress(ConnectionError), socket.create_connection(("127.0.0.1", self.port)):
                return
            time.sleep(0.02)
        pytest.fail(f"The KDC did not start:\n{self.log()}")

    def stop(self):
        self.process.kill()
        self.process.wait()

    def add(self, principal, *options):
        """Makes a principal, with `addprinc`'s options, and returns its keytab."""
        self.admin("addprinc", "-randkey", *options, principal)
        return self.new_key(principal, self.folder / f"{principal.replace('/', '_')}.keytab")

    def new_key(self, principal, keytab):
        """The principal's earlier keys stop working."""
        keytab.unlink(missing_ok=True)
        self.admin("ktadd", "-k", keytab, principal)
        return keytab

    def admin(self, *words):
        self._run("kadmin.local", "-p", "admin", *words)

    def kinit(self, principal, keytab, cache, *options):
        self._run("kinit", "-k", "-t", keytab, "-c", cache, *options, principal)

    def log(self):
        return (self.folder / "kdc.log").read_text()

    def sign_ins(self, principal):
        """How many ticket-granting tickets it has been given."""
        lines = self.log().splitlines()
        return sum("AS_REQ" in line and "ISSUE" in line and f" {principal}@" in line for line in lines)

    def _run(self, program, *arguments):
        command, environment = [_program(program), *arguments], os.environ | self.environment
        result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        assert result.returncode == 0, result.stderr


class KerberosUi(FakeUi):
    """Checks each request's SPNEGO token with its keytab. `principals` lists who was let in."""

    def __init__(self, keytab):
        super().__init__()
        self.keytab, self.principals = keytab, []

    def refusal(self, headers):
        gssapi = pytest.importorskip("gssapi")
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        if scheme != "Negotiate":
            return CHALLENGE
        creds = gssapi.Credentials(usage="accept", store={"keytab": str(self.keytab)})
        context = gssapi.SecurityContext(creds=creds, usage="accept")
        try:
            context.step(b64decode(token))
            if not context.complete:  # `step` keeps back an error that has a token for the client
                return CHALLENGE
            self.principals.append(str(context.initiator_name))
        except gssapi.exceptions.GSSError:
            return CHALLENGE
        return None
