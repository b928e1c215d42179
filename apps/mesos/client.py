"""The v1 operator API, within limits of address, time and size. It only ever reads."""

import asyncio
import socket
import ssl
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cache, partial
from ipaddress import ip_address
from typing import Any, Self, TypeVar

import httpx
import msgspec

from apps.clusters.addresses import is_web_address
from apps.clusters.credentials import CANNOT_READ, unreadable
from apps.mesos.messages import Response
from apps.mesos.networks import AllowedNetworks

LARGEST_AGENT_RESPONSE = 16 * 2**20
LARGEST_MASTER_RESPONSE = 128 * 2**20
MOST_REDIRECTS = 3

# Mesos compares Content-Type as a whole string. Compression is refused so that size means size.
_HEADERS = {"Content-Type": "application/json", "Accept": "application/json", "Accept-Encoding": "identity"}
_STATUSES = {
    401: "The credentials are missing or wrong",
    403: "An ACL denies it",
    404: "There is no Mesos v1 API at this address",
    503: "Mesos is recovering, or has no leader",
}
_decoder = msgspec.json.Decoder(Response)

T = TypeVar("T")


class CallError(Exception):
    """Its message is safe to store: it never quotes a response or a credential."""


class RefusedCallError(CallError):
    """The server is alive, but denies this call or does not know it."""


@dataclass(frozen=True)
class Access:
    networks: AllowedNetworks
    resolver: Executor
    credentials: tuple[str, str] | None = field(default=None, repr=False)


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


class Client:
    """Calls to one master or agent, over one connection. The caller sets the deadline."""

    def __init__(self, url: str, access: Access, *, largest: int = LARGEST_AGENT_RESPONSE) -> None:
        self._url, self._access, self._largest = httpx.URL(f"{url}/api/v1"), access, largest
        self._addresses: dict[str, list[str]] = {}
        # A bare transport heeds no proxy setting, follows no redirect and logs no request.
        self._transport = httpx.AsyncHTTPTransport(verify=_tls())
        self._auth = httpx.BasicAuth(*access.credentials) if access.credentials else httpx.Auth()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.aclose()

    async def call(self, name: str, expected: type[T], arguments: dict[str, Any] | None = None) -> T:
        if unreadable(*self._access.credentials or ()):
            raise CallError(CANNOT_READ)
        body = {"type": name} | ({} if arguments is None else {name.lower(): arguments})
        try:
            response = _decoder.decode(await self._post(name, msgspec.json.encode(body)))
        except msgspec.ValidationError as error:
            raise CallError(f"The answer to {name} is not what Mesos sends: {error}.") from None
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            raise CallError(f"The answer to {name} is not valid JSON.") from None
        except httpx.TransportError:
            raise CallError(f"The connection broke during {name}, or does not speak HTTP.") from None
        answer = getattr(response, name.lower())
        if response.type != name or not isinstance(answer, expected):
            raise RefusedCallError(f"The answer to {name} has no `{name.lower()}`.")
        return answer

    async def _post(self, name: str, body: bytes) -> bytearray:
        for _ in range(MOST_REDIRECTS + 1):
            response = await self._send(body)
            try:
                if response.status_code == httpx.codes.OK:
                    return await self._read(name, response)
                if response.status_code != httpx.codes.TEMPORARY_REDIRECT:
                    raise _status_error(name, response.status_code)
                self._follow(response.headers.get("Location", ""))
            finally:
                await response.aclose()
        raise CallError(f"{name} was redirected more than {MOST_REDIRECTS} times.")

    def _follow(self, location: str) -> None:
        """A master that does not lead answers `//host:port/api/v1`."""
        try:
            url = self._url.join(location).copy_with(userinfo=b"")
            valid = location and is_web_address(url) and url.scheme == self._url.scheme
        except (httpx.InvalidURL, ValueError):
            valid = False
        if not valid:
            raise CallError("A redirect names no valid address, or changes the scheme.")
        self._url = url

    async def _send(self, body: bytes) -> httpx.Response:
        """Connects to the address that was checked, so a second look-up cannot change it."""
        host = self._url.raw_host.decode()
        if host not in self._addresses:
            self._addresses[host] = await self._allowed_addresses(host)
        cause = "Cannot connect"
        for address in self._addresses[host]:
            request = httpx.Request(
                "POST",
                self._url.copy_with(host=address),
                content=body,
                headers=_HEADERS | {"Host": self._url.netloc.decode()},
                extensions={"sni_hostname": host},
            )
            try:
                return await self._transport.handle_async_request(next(self._auth.auth_flow(request)))
            except httpx.ConnectError as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    cause = "Cannot verify the TLS certificate when connecting"
        raise CallError(f"{cause} to {self._url.netloc.decode()[:255]}.")

    async def _allowed_addresses(self, host: str) -> list[str]:
        try:
            addresses = [ip_address(host)]
        except ValueError:
            look_up = partial(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
            try:
                found = await asyncio.get_running_loop().run_in_executor(self._access.resolver, look_up)
            except (OSError, UnicodeError):
                raise CallError(f"The name {host[:255]} does not resolve.") from None
            addresses = [ip_address(entry[4][0]) for entry in found]
        allowed = [str(address) for address in addresses if address in self._access.networks]
        if not allowed:
            raise CallError(f"{addresses[0]} is outside the allowed networks, and was not contacted.")
        return allowed

    async def _read(self, name: str, response: httpx.Response) -> bytearray:
        body = bytearray()
        async for chunk in response.aiter_raw():
            body += chunk
            if len(body) > self._largest:
                raise CallError(f"The answer to {name} is larger than {self._largest / 2**20:g} MiB.")
        return body


def _status_error(name: str, status: int) -> CallError:
    message = f"{_STATUSES.get(status, 'The call failed')} ({name}: HTTP {status})."
    return RefusedCallError(message) if status in (400, 403, 404, 405, 501) else CallError(message)
