"""Reads Storm's UI over HTTP, and turns each way of failing into a sentence that is safe to show."""

import base64
import re
import ssl
import time
from dataclasses import dataclass, field, fields
from typing import Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from apps.clusters.credentials import CANNOT_READ, unreadable
from apps.engine.validation import InputError
from apps.storm.observe.credential_files import load_client_certificate
from apps.storm.observe.kerberos import Identity, KerberosError
from apps.storm.observe.text import plain

T = TypeVar("T")

CONNECT_SECONDS = 5
REPLY_SECONDS = 30
MAX_REPLY_BYTES = 64 * 1024 * 1024
# OpenSSL's names for the alerts by which a server turns down a client's certificate, or the lack of one.
CERTIFICATE_ALERT = re.compile(r"_ALERT_(\w*CERTIFICATE\w*|UNKNOWN_CA|ACCESS_DENIED)")
# How that looks when the server hangs up before its alert is read, or sends a vaguer one.
HUNG_UP = re.compile(r"reset by peer|Broken pipe|EOF occurred|Server disconnected|ALERT_HANDSHAKE_FAILURE")


class UiError(Exception):
    """The UI did not give what was asked. The message holds no credential."""


class UiUnavailable(UiError):
    """Asking it for something else would fail too."""


class UiTimeout(UiUnavailable):
    """Unless it is only this route that is slow."""


class NoSuchRoute(UiError):
    """An older Storm, or a proxy that passes on only some routes."""


class ServerFault(UiError):
    """The UI failed on this route, as it does when Nimbus throws an exception."""


@dataclass(frozen=True)
class Access:
    url: str
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)
    header_name: str = ""
    header_value: str = field(default="", repr=False)
    ca_certificate: str = field(default="", repr=False)
    kerberos_keytab: str = ""
    kerberos_cache: str = ""
    kerberos_principal: str = ""
    client_certificate: str = ""
    client_key: str = ""
    client_key_password: str = field(default="", repr=False)

    @property
    def kerberos(self) -> Identity | None:
        identity = Identity(self.kerberos_keytab, self.kerberos_cache, self.kerberos_principal, self.url)
        return identity if identity.keytab or identity.ticket_cache else None

    @property
    def is_unreadable(self) -> bool:
        return unreadable(*(getattr(self, name) for name in CREDENTIALS))

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode()).decode() if self.username else ""


CREDENTIALS = tuple(each.name for each in fields(Access) if each.name != "url")


class _StormError(msgspec.Struct, rename="camel"):
    error_message: str


class StormUi:
    """Redirects are never followed: they would carry the credentials to another server."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._http: httpx.Client | None = None
        self._let_in = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._http:
            self._http.close()

    def get(self, shape: type[T], *segments: str, window: int | None = None) -> T:
        """`window` is the seconds that counts cover; by default, all time."""
        route = "/".join(segments)[:120]
        response, body = self._fetch("/".join(quote(segment, safe="") for segment in segments), window)
        if response.status_code != httpx.codes.OK:
            raise self._refusal(response, body, route)
        self._let_in = True
        if body.lstrip()[:1] == b"<":
            raise UiUnavailable(
                "Storm's UI sent a web page in place of JSON, perhaps to sign in. Check the credentials."
            )
        try:
            return msgspec.json.decode(body, type=shape, strict=False)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise UiError(
                f"The reply to {route} is not what Storm sends: {self._safe(str(error))}."
            ) from None

    def _fetch(self, path: str, window: int | None) -> tuple[httpx.Response, bytes]:
        self._http = self._http or _open(self._access)
        deadline = time.monotonic() + REPLY_SECONDS
        body = bytearray()
        query = {"sys": "true"} | ({"window": str(window)} if window else {})
        try:
            with self._http.stream("GET", path, params=query) as response:
                for chunk in response.iter_bytes():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise UiError("Storm's UI sent a reply larger than the limit of 64 MB.")
                    if time.monotonic() > deadline:
                        raise httpx.ReadTimeout("")
        except httpx.TimeoutException:
            raise UiTimeout("Storm's UI did not answer in time. It may be waiting for Nimbus.") from None
        except httpx.HTTPError as error:
            raise UiUnavailable(self._unreachable(self._safe(str(error) or type(error).__name__))) from None
        except KerberosError as error:
            raise UiUnavailable(f"Cannot sign in to Storm's UI with Kerberos: {error}.") from None
        return response, bytes(body)

    def _unreachable(self, cause: str) -> str:
        given, hint = self._access.client_certificate, ""
        if alert := CERTIFICATE_ALERT.search(cause):
            if not given:
                return "Storm's UI wants a client certificate. Give one with the credentials."
            return f"Storm's UI refused the client certificate: {alert[1].lower().replace('_', ' ')}."
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            hint = " For a private CA, add its certificate."
        elif HUNG_UP.search(cause) and self._access.url.startswith("https:") and not self._let_in:
            hint = (
                " It may have refused the client certificate."
                if given
                else " It may want a client certificate."
            )
        return f"Storm's UI cannot be reached: {cause.rstrip('.')}.{hint}"

    def _denied(self, response: httpx.Response) -> str:
        """What to do about a 401 or a 403."""
        kerberos = self._access.kerberos
        if not kerberos:
            if "negotiate" in response.headers.get("WWW-Authenticate", "").lower():
                return "It asks for Kerberos: give a keytab or a ticket cache."
            return "Check the credentials."
        if not self._let_in:
            kerberos.forget_tickets()
        if response.status_code == httpx.codes.UNAUTHORIZED:
            return "It did not accept our Kerberos ticket. Check its own keytab, and both clocks."
        return "Check that it allows our Kerberos principal."

    def _refusal(self, response: httpx.Response, body: bytes, route: str) -> UiError:
        status = response.status_code
        if httpx.codes.is_redirect(status):
            return UiUnavailable(
                f"Storm's UI redirected the request ({status}), perhaps to a sign-in page."
                " Check the address and the credentials."
            )
        if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            return UiError(f"Storm's UI refused to show {route} ({status}). {self._denied(response)}")
        if status == httpx.codes.NOT_FOUND:
            return NoSuchRoute(f"There is no /api/v1/{route} at this address (404). Is it Storm's UI?")
        failure = ServerFault if status == httpx.codes.INTERNAL_SERVER_ERROR else UiError
        try:
            said = msgspec.json.decode(body, type=_StormError).error_message
        except (msgspec.DecodeError, UnicodeError, RecursionError):
            return failure(f"Storm's UI answered {status} for {route}.")
        if "Could not find leader nimbus" in said:
            return UiUnavailable("Storm's UI is up, but cannot reach Nimbus.")
        return failure(f"Storm's UI answered {status} for {route}: {self._safe(said)}")

    def _safe(self, text: str) -> str:
        """The first line of another program's words. A proxy may echo what it was sent."""
        text = re.sub(r"Negotiate [A-Za-z0-9+/=]{40,}", "Negotiate …", text)
        access = self._access
        for secret in (access.basic, access.header_value, *access.header_value.split()[-1:], access.password):
            if secret:
                text = text.replace(secret, "…")
        return plain(text.partition("\n")[0], 200)


def trust(ca_certificate: str) -> ssl.SSLContext:
    """Trusts only the given authority or, with none given, the system's."""
    return ssl.create_default_context(cadata=ca_certificate or None)


def tls_context(access: Access) -> ssl.SSLContext:
    """Raises InputError."""
    if not access.url.startswith("https:"):  # loading the system's authorities takes longer than a small poll
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = trust(access.ca_certificate)
    if access.client_certificate:
        load_client_certificate(
            context, access.client_certificate, access.client_key, access.client_key_password
        )
    return context


def _open(access: Access) -> httpx.Client:
    """Files are read afresh each time, so one that has been renewed takes effect with the next poll."""
    if access.is_unreadable:
        raise UiUnavailable(CANNOT_READ)
    headers = {"Accept": "application/json"}
    if access.basic:
        headers["Authorization"] = f"Basic {access.basic}"
    if access.header_name:
        headers[access.header_name] = access.header_value
    try:
        context = tls_context(access)
        if access.kerberos:
            access.kerberos.check()
    except InputError as error:
        raise UiUnavailable(f"Cannot sign in to Storm's UI: {error.cause}.") from None
    return httpx.Client(
        base_url=f"{access.url}/api/v1/",
        headers=headers,
        auth=access.kerberos.sign if access.kerberos else None,
        verify=context,
        timeout=httpx.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS),
        trust_env=False,
    )
