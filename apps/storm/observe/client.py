"""Reads Storm's UI over HTTP, and turns each way of failing into a sentence that is safe to show."""

import base64
import ssl
import time
from dataclasses import dataclass, field
from typing import Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from apps.storm.observe.text import plain

T = TypeVar("T")

CONNECT_SECONDS = 5
REPLY_SECONDS = 30
MAX_REPLY_BYTES = 64 * 1024 * 1024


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

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode()).decode() if self.username else ""


class _StormError(msgspec.Struct, rename="camel"):
    error_message: str


class StormUi:
    """Redirects are never followed: they would carry the credentials to another server."""

    def __init__(self, access: Access) -> None:
        self._access = access
        headers = {"Accept": "application/json"}
        if access.basic:
            headers["Authorization"] = f"Basic {access.basic}"
        if access.header_name:
            headers[access.header_name] = access.header_value
        secure = access.url.startswith("https:")
        self._http = httpx.Client(
            base_url=f"{access.url}/api/v1/",
            headers=headers,
            # Loading the system's authorities takes longer than a small poll.
            verify=trust(access.ca_certificate) if secure else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
            timeout=httpx.Timeout(REPLY_SECONDS, connect=CONNECT_SECONDS),
            trust_env=False,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def get(self, shape: type[T], *segments: str, window: int | None = None) -> T:
        """`window` is the seconds that counts cover; by default, all time."""
        route = "/".join(segments)[:120]
        response, body = self._fetch("/".join(quote(segment, safe="") for segment in segments), window)
        if response.status_code != httpx.codes.OK:
            raise self._refusal(response, body, route)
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
            cause = self._safe(str(error) or type(error).__name__)
            hint = " For a private CA, add its certificate." if "CERTIFICATE_VERIFY_FAILED" in cause else ""
            raise UiUnavailable(f"Storm's UI cannot be reached: {cause}.{hint}") from None
        return response, bytes(body)

    def _refusal(self, response: httpx.Response, body: bytes, route: str) -> UiError:
        status = response.status_code
        if httpx.codes.is_redirect(status):
            return UiUnavailable(
                f"Storm's UI redirected the request ({status}), perhaps to a sign-in page."
                " Check the address and the credentials."
            )
        if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            return UiError(f"Storm's UI refused to show {route} ({status}). Check the credentials.")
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
        access = self._access
        for secret in (access.basic, access.header_value, *access.header_value.split()[-1:], access.password):
            if secret:
                text = text.replace(secret, "…")
        return plain(text.partition("\n")[0], 200)


def trust(ca_certificate: str) -> ssl.SSLContext:
    """Trusts only the given authority or, with none given, the system's."""
    return ssl.create_default_context(cadata=ca_certificate or None)
