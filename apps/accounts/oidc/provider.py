"""Every call to the provider. Authlib checks the state, the nonce, signatures, issuer and audience."""

import logging
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import msgspec
import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.django_client import OAuth
from authlib.integrations.requests_client import OAuth2Session
from django.conf import settings
from django.http import HttpRequest
from joserfc.errors import JoseError

from apps.accounts.oidc.config import Config

logger = logging.getLogger(__name__)

TIMEOUT_SECONDS = 5
KEPT_CLAIMS = ("iss", "sub", "aud", "nonce", "auth_time")  # a refreshed ID token must repeat them

# A provider that hangs may hold this many of a process's threads, and the rest serve everyone else.
_calls = threading.BoundedSemaphore(4)


class ProviderError(Exception):
    """The provider gave no answer that can be used. The text is fit for a page."""


class Revoked(ProviderError):
    """The provider no longer honours this person's sign-in."""


class Tokens(msgspec.Struct):
    """What it takes to ask about a person again."""

    access: str
    refresh: str
    first_claims: dict[str, Any]
    groups_in_id_token: bool


class Person(NamedTuple):
    subject: str
    names: list[str]  # the best first
    groups: list[str]
    tokens: Tokens


def configured() -> Config:
    if settings.OIDC is None:
        raise ProviderError("This server has no provider.")
    return settings.OIDC


def authorization_url(request: HttpRequest, *, callback: str, next_url: str, ask_again: bool) -> str:
    """Where to send the browser. With `ask_again`, the provider is not to reuse its own session."""
    with _calling() as client:
        made = client.create_authorization_url(callback, **({"prompt": "login"} if ask_again else {}))
    client.save_authorize_data(request, redirect_uri=callback, next=next_url, **made)
    return str(made["url"])


def next_url_of(request: HttpRequest) -> str | None:
    """None unless this browser began the sign-in that the request ends."""
    begun = _client(configured()).framework.get_state_data(request.session, request.GET.get("state"))
    return begun["next"] if begun else None


def person_signing_in(request: HttpRequest) -> Person:
    config = configured()
    with _calling() as client:
        reply = client.authorize_access_token(request)
        if "id_token" not in reply:
            raise ProviderError("The provider sent no ID token.")
        claims = reply["userinfo"]
        tokens = Tokens(
            access=reply["access_token"],
            refresh=reply.get("refresh_token") or "",
            first_claims={name: claims[name] for name in KEPT_CLAIMS if name in claims},
            groups_in_id_token=_groups_in(claims) is not None,
        )
        if not (tokens.groups_in_id_token and config.name_claim in claims):
            claims = _userinfo(client, tokens) | claims
    names = [claims.get(name) for name in (config.name_claim, "email", "sub")]
    usable = [name for name in names if isinstance(name, str)]
    return Person(str(claims["sub"]), usable, _groups_in(claims) or [], tokens)


def present_groups(tokens: Tokens) -> list[str]:
    """Renews `tokens` in place. Store them even if this raises, as a refresh token may work only once."""
    with _calling() as client:
        if not tokens.refresh and "userinfo_endpoint" not in client.load_server_metadata():
            raise ProviderError("The provider gives neither a refresh token nor userinfo.")
        claims = _refresh(client, tokens) if tokens.refresh else None
        groups = _groups_in(claims or {})
        if groups is None:
            groups = _groups_in(_userinfo(client, tokens))
    if groups is None and claims is None and tokens.groups_in_id_token:
        raise ProviderError("The provider names groups only in an ID token, and gives no new one.")
    return groups or []  # many providers leave an empty claim out


def _refresh(client: Any, tokens: Tokens) -> Mapping[str, Any] | None:
    """The claims of the new ID token, if there is one."""
    reply = client.fetch_access_token(grant_type="refresh_token", refresh_token=tokens.refresh)
    tokens.access, tokens.refresh = reply["access_token"], reply.get("refresh_token") or tokens.refresh
    claims: Mapping[str, Any] | None = client.parse_refreshed_id_token(reply, tokens.first_claims)
    return claims


def _userinfo(client: Any, tokens: Tokens) -> dict[str, Any]:
    if "userinfo_endpoint" not in client.load_server_metadata():
        return {}
    token = {"access_token": tokens.access, "token_type": "Bearer", "userinfo": tokens.first_claims}
    try:
        return dict(client.userinfo(token=token))
    except requests.HTTPError as error:
        if error.response is not None and error.response.status_code == 401:
            raise Revoked("The provider refused the access token.") from None
        raise


def _groups_in(claims: Mapping[str, Any]) -> list[str] | None:
    """The claim's name may be a path, such as `realm_access.roles`, or itself hold dots, as a URL does."""
    name: str = configured().groups_claim
    found: Any = claims
    for key in [name] if name in claims else name.split("."):
        found = found.get(key) if isinstance(found, Mapping) else None
    if found is None:
        return None
    return [str(group) for group in (found if isinstance(found, list) else [found])]


@contextmanager
def _calling() -> Iterator[Any]:
    if not _calls.acquire(timeout=1):
        raise ProviderError("The provider is not answering.")
    try:
        yield _client(configured())
    except (OSError, AuthlibBaseError, JoseError, ValueError, KeyError, TypeError, RuntimeError) as error:
        logger.warning("OpenID Connect: %s: %r", type(error).__name__, str(error)[:500])
        raise _explained(error) from None
    finally:
        _calls.release()


def _explained(error: Exception) -> ProviderError:
    if isinstance(error, requests.exceptions.SSLError):
        return ProviderError("The provider’s certificate is not trusted.")
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return ProviderError("The provider is not answering.")
    if isinstance(error, AuthlibBaseError):
        kind = Revoked if error.error == "invalid_grant" else ProviderError
        return kind(f"The exchange with the provider failed ({str(error.error)[:60]}).")
    return ProviderError("The provider’s answer could not be used. The server’s log has the cause.")


class _Session(OAuth2Session):
    def request(self, *args: Any, **options: Any) -> Any:
        # requests lets REQUESTS_CA_BUNDLE override a session's CA, but not a request's.
        options["verify"] = configured().ca_file or True
        return super().request(*args, **options)


@cache
def _client(config: Config) -> Any:
    """It reads the provider's metadata and keys when it first needs them, and keeps them."""
    client = OAuth().register(
        "provider",
        client_id=config.client_id,
        client_secret=config.client_secret or None,
        server_metadata_url=f"{config.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_kwargs={
            "scope": config.scopes,
            "code_challenge_method": "S256",
            "default_timeout": TIMEOUT_SECONDS,
        },
    )
    client.client_cls = _Session
    return client
