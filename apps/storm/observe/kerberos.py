"""Signs requests with SPNEGO, from a keytab or a ticket cache. It needs the extra `fairweather[kerberos]`.

A call into Kerberos cannot be interrupted, and may wait long for a KDC. So each runs in a thread that
the poll can leave behind. Its tickets still reach the cache, where the next poll finds them.
"""

import hashlib
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import httpx
from django.conf import settings

from apps.engine.validation import InputError
from apps.storm.observe.credential_files import check_file
from apps.storm.observe.text import plain

SPNEGO = "1.3.6.1.5.5.2"
KDC_SECONDS = 3.0
SLOW_KDC_SECONDS = 0.2  # once a call has overrun, and until one does not
NOT_INSTALLED = (
    "the optional extra [kerberos] is not installed. In Fairweather's Python environment, run:"
    " pip install httpx-gssapi. It needs a C compiler and Kerberos's headers (libkrb5-dev in Debian)"
)
KDC_SILENT = "the KDC did not answer in time"
NOT_IN_KEYTAB = "the keytab has no key for this principal"
NOT_IN_CACHE = "the ticket cache holds no ticket for this principal"
WRONG_KEY = "the KDC refused the keytab's key, which may have been replaced since"
EXPIRED = "the ticket has expired. Renew the cache with kinit, or give a keytab"
# By RFC 4120's number, or MIT's after those. The library's own words may quote names from the file.
FIRST_CODE = 0x96C73A00
CAUSES = {
    1: "the principal has expired",
    6: "the KDC does not know this principal",
    7: "the KDC does not know the UI as HTTP/{host}. Give the address by the name in the UI's own principal",
    18: "the principal is locked or disabled",
    23: "the principal's password has expired",
    24: WRONG_KEY,
    31: WRONG_KEY,
    32: EXPIRED,
    37: "this server's clock is too far from the KDC's",
    134: "the principal is not a valid name",
    141: NOT_IN_CACHE,
    154: "krb5.conf names no KDC for the realm",
    156: "the KDC cannot be reached",
    181: NOT_IN_KEYTAB,
    39756032 - FIRST_CODE: NOT_IN_CACHE,  # KG_CCACHE_NOMATCH, from GSSAPI's own table
}
NO_CACHE = 195  # with a keytab, it means that no key was found to fill one


class KerberosError(Exception):
    """Its message is a clause that is safe to show."""


@dataclass(frozen=True)
class Identity:
    keytab: str
    ticket_cache: str
    principal: str  # by default the keytab's first, or the cache's own
    ui_url: str  # each UI has its own tickets and turns, so that its faults cost no other UI anything

    def check(self) -> None:
        """Raises InputError. It asks no KDC."""
        name = "kerberos_keytab" if self.keytab else "kerberos_cache"
        try:
            import_module("httpx_gssapi")
        except ImportError:
            raise InputError(name, NOT_INSTALLED) from None
        check_file(name, self.keytab or self.ticket_cache)

    def sign(self, request: httpx.Request) -> httpx.Request:
        """An `auth` for httpx. Raises KerberosError."""
        _calls_of(self).run(lambda: self._add_header(request))
        return request

    def forget_tickets(self) -> None:
        """A ticket from before the UI's key was replaced would be refused until it expired."""
        with suppress(OSError):
            self._own_cache.unlink()

    @property
    def _own_cache(self) -> Path:
        """Where the tickets got with a keytab are kept, for every process to use."""
        name = hashlib.sha256(f"{self.keytab}\n{self.principal}\n{self.ui_url}".encode()).hexdigest()[:32]
        return Path(settings.DATA_DIR, "tickets", name)

    def _store(self) -> dict[str, str]:
        if not self.keytab:  # an empty keytab, so that the machine's default one is not used
            return {"ccache": f"FILE:{self.ticket_cache}", "client_keytab": "MEMORY:none"}
        try:
            self._own_cache.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise KerberosError(f"tickets cannot be kept in the data folder: {error.strerror}") from None
        return {"ccache": f"FILE:{self._own_cache}", "client_keytab": f"FILE:{self.keytab}"}

    def _add_header(self, request: httpx.Request) -> None:
        # By name, so that type checks come out the same with and without the extra.
        gssapi: Any = import_module("gssapi")
        spnego: Any = import_module("httpx_gssapi")
        try:
            kind = gssapi.NameType.kerberos_principal
            name = gssapi.Name(self.principal, kind) if self.principal else None
            mechs = [gssapi.MechType.kerberos]
            # With a keytab, this gets a new ticket once half of the last one's life is over.
            creds = gssapi.Credentials(name=name, usage="initiate", store=self._store(), mechs=mechs)
            # SPNEGO hides why a ticket cannot be had, so plain Kerberos fetches it first.
            service = gssapi.Name(f"HTTP@{request.url.host}", gssapi.NameType.hostbased_service)
            gssapi.SecurityContext(name=service, creds=creds, usage="initiate").step()
            # Given Kerberos's credentials, SPNEGO would use the machine's default ones in their place.
            mech = gssapi.OID.from_int_seq(SPNEGO)
            creds = gssapi.Credentials(name=creds.name, usage="initiate", store=self._store(), mechs=[mech])
            spnego.HTTPSPNEGOAuth(creds=creds, target_name=service, mech=mech).set_auth_header(request)
        except (gssapi.exceptions.GSSError, httpx.RequestError) as error:
            self.forget_tickets()  # or the library would not ask the KDC again for half a minute
            raise KerberosError(self._cause(error, request.url.host)) from None

    def _cause(self, error: Exception, host: str) -> str:
        code = getattr(error, "min_code", 0) - FIRST_CODE
        if code == NO_CACHE and self.keytab:
            return NOT_IN_KEYTAB
        return CAUSES[code].format(host=host) if code in CAUSES else plain(str(error), 300)


@dataclass
class _Calls:
    """One identity's calls in this process. They take turns, so a hanging KDC holds one thread."""

    turn: threading.Lock = field(default_factory=threading.Lock)
    slow: bool = False

    def run(self, call: Callable[[], None]) -> None:
        patience = SLOW_KDC_SECONDS if self.slow else KDC_SECONDS
        if not self.turn.acquire(timeout=patience):
            raise KerberosError(KDC_SILENT)
        done: Future[None] = Future()
        threading.Thread(target=self._finish, args=(call, done), name="kerberos", daemon=True).start()
        try:
            done.result(patience)
        except TimeoutError:
            self.slow = True
            raise KerberosError(KDC_SILENT) from None

    def _finish(self, call: Callable[[], None], done: Future[None]) -> None:
        began = time.monotonic()
        try:
            call()
            done.set_result(None)
        except Exception as error:
            done.set_exception(error)
        finally:
            self.slow = time.monotonic() - began > KDC_SECONDS
            self.turn.release()


@cache
def _calls_of(identity: Identity) -> _Calls:
    return _Calls()
